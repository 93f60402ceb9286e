/* What the two Cortex-M3 boards share. */
#pragma once

#include <stdint.h>

/* Starts the millisecond tick and the cycle counter. */
void fw_core_start(uint32_t clock_hz);
