/* Everything lies in SDRAM. U-Boot loads the image at 0x30008000 and calls its first word. */
ENTRY(fw_entry)
RAM_START = 0x31000000;
fw_page_table = 0x30004000;

SECTIONS
{
    .entry 0x30008000 : { KEEP(*(.entry)) }
}
INCLUDE sections.ld
