/* From reset to the main loop. */
#include "board.h"

extern const uint32_t fw_data_image[];
extern uint32_t fw_data_start[], fw_data_end[], fw_bss_start[], fw_bss_end[];

_Noreturn void fw_boot(void)
{
    const uint32_t *from = fw_data_image;
    for (uint32_t *to = fw_data_start; to < fw_data_end; to++) {
        *to = *from++;
    }
    for (uint32_t *to = fw_bss_start; to < fw_bss_end; to++) {
        *to = 0;
    }
    fw_main();
}
