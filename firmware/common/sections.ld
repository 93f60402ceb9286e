/* Follows a board's own entry section. Needs RAM_START and RAM_SIZE.
 *
 * Variables lie at the top of RAM and the stack grows down from them, so an overflow leaves RAM
 * and cannot corrupt the program's state. No region has a length: the build compares the sizes
 * with the part, and can then give the figures. */
SECTIONS
{
    .text : { *(.text .text.*) *(.rodata .rodata.*) . = ALIGN(8); }
    fw_data_image = ADDR(.text) + SIZEOF(.text);

    .data (RAM_START + RAM_SIZE - SIZEOF(.data)) : AT(fw_data_image)
    {
        fw_data_start = .;
        *(.data .data.*)
        . = ALIGN(8);
        fw_data_end = .;
    }
    .bss (RAM_START + RAM_SIZE - SIZEOF(.data) - SIZEOF(.bss)) (NOLOAD) : AT(ADDR(.bss))
    {
        fw_bss_start = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(8);
        fw_bss_end = .;
    }
    fw_stack_top = fw_bss_start;

    /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) *(.comment) }
}
