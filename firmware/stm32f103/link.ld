ENTRY(fw_boot)
RAM_START = 0x20000000;

SECTIONS
{
    .vectors 0x08000000 : { KEEP(*(.vectors)) }
}
INCLUDE sections.ld

fw_vector_checksum = 0; /* this part has none */
