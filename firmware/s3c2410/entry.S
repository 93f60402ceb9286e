/* From U-Boot's "go" to C, with a flat memory map and both caches on. The data cache works only
 * with the MMU, and U-Boot may have left the two on or off. */
        .syntax unified
        .arm
        .section .entry, "ax", %progbits
        .global fw_entry
        .type   fw_entry, %function
fw_entry:
        msr     cpsr_c, #0xD3           /* supervisor mode, interrupts masked */
        mrc     p15, 0, r2, c1, c0, 0
        tst     r2, #0x4
        beq     2f
        mov     r0, #0                  /* write back 64 lines in each of 8 segments */
1:      mcr     p15, 0, r0, c7, c14, 2
        adds    r0, r0, #1 << 26
        bcc     1b
        add     r0, r0, #1 << 5
        cmp     r0, #8 << 5
        bne     1b
2:      mov     r0, #0
        mcr     p15, 0, r0, c7, c10, 4  /* drain the write buffer */
        bic     r2, r2, #0x5            /* MMU and data cache off */
        mcr     p15, 0, r2, c1, c0, 0

        ldr     r1, =fw_page_table
        ldr     r0, =0xC12              /* one uncached section per MiB */
3:      and     r3, r0, #0xFC000000
        cmp     r3, #0x30000000
        mov     r3, r0
        orreq   r3, r3, #0xC            /* SDRAM is write-back */
        str     r3, [r1], #4
        adds    r0, r0, #1 << 20
        bcc     3b

        mov     r0, #0
        mcr     p15, 0, r0, c7, c7, 0   /* invalidate both caches */
        mcr     p15, 0, r0, c7, c10, 4
        mcr     p15, 0, r0, c8, c7, 0   /* and both TLBs */
        ldr     r0, =fw_page_table
        mcr     p15, 0, r0, c2, c0, 0
        mvn     r0, #0
        mcr     p15, 0, r0, c3, c0, 0   /* full access in every domain */
        /* MMU, alignment faults and caches, and the asynchronous bus mode, without which the core
         * would run from the slower HCLK. */
        ldr     r0, =0xC0001007
        orr     r2, r2, r0
        mcr     p15, 0, r2, c1, c0, 0

        ldr     sp, =fw_stack_top
        b       fw_boot
        .ltorg
        .size   fw_entry, . - fw_entry
