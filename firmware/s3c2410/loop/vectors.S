/* The core's vectors lie at 0, which is flash, or at 0xFFFF0000. So the top MiB is mapped, uncached,
 * to SDRAM above the variables, and the vectors are written there. */
        .syntax unified
        .arm
        .text
        .global fw_vectors_start
        .type   fw_vectors_start, %function
fw_vectors_start:
        ldr     r0, =fw_page_table + 4 * 0xFFF
        ldr     r1, =0x31800C12
        str     r1, [r0]
        bic     r0, r0, #31
        mcr     p15, 0, r0, c7, c10, 1  /* the MMU reads the table past the data cache */
        mov     r0, #0
        mcr     p15, 0, r0, c7, c10, 4
        mcr     p15, 0, r0, c8, c7, 0

        ldr     r0, =0xFFFF0000
        ldr     r1, =0xEAFFFFFE         /* "b .": any other exception waits for the watchdog */
        mov     r2, #28
1:      str     r1, [r0, r2]
        subs    r2, r2, #4
        bpl     1b
        ldr     r1, =0xE59FF000         /* "ldr pc, [pc]", which loads the word at 0x20 */
        str     r1, [r0, #0x18]
        ldr     r1, =interrupt
        str     r1, [r0, #0x20]
        mrc     p15, 0, r0, c1, c0, 0
        orr     r0, r0, #1 << 13
        mcr     p15, 0, r0, c1, c0, 0

        mrs     r0, cpsr
        msr     cpsr_c, #0xD2           /* IRQ mode has a stack of its own */
        ldr     sp, =stack_top
        msr     cpsr_c, r0
        bx      lr
        .ltorg
        .size   fw_vectors_start, . - fw_vectors_start

        .type   interrupt, %function
interrupt:
        sub     lr, lr, #4
        push    {r0-r3, r12, lr}
        bl      fw_on_interrupt
        ldm     sp!, {r0-r3, r12, pc}^
        .size   interrupt, . - interrupt

        .bss
        .balign 8
        .space  8192
stack_top:
