ENTRY(fw_boot)
RAM_START = 0x10000000;

SECTIONS
{
    /* The ROM reads its code-protection word at 0x2FC, where a stray value can lock the chip for
     * good. So no code may lie there. */
    .vectors 0 :
    {
        KEEP(*(.vectors))
        . = 0x2FC;
        LONG(0xFFFFFFFF)
    }
}
INCLUDE sections.ld

/* The ROM starts an image only if its first eight words add up to 0. */
fw_vector_checksum =
    (0 - ABSOLUTE(fw_stack_top) - (ABSOLUTE(fw_boot) | 1) - 5 * (ABSOLUTE(fw_halt) | 1)) & 0xFFFFFFFF;
