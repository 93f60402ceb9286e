/* What the two Cortex-M3 boards share. */
#pragma once

#include "../common/board.h"

#define SYST_CSR REG32(0xE000E010)
#define SYST_RVR REG32(0xE000E014)
#define SYST_CVR REG32(0xE000E018)
#define NVIC_ISER(n) REG32(0xE000E100 + 4 * (n))
#define SCB_VTOR REG32(0xE000ED08)
#define SCB_DEMCR REG32(0xE000EDFC)
#define DWT_CTRL REG32(0xE0001000)
#define DWT_CYCCNT REG32(0xE0001004)

#define SYST_ENABLE BIT(0)
#define SYST_INTERRUPT BIT(1)
#define SYST_CORE_CLOCK BIT(2)
#define SYST_WRAPPED BIT(16)
#define DEMCR_TRACE BIT(24)
#define DWT_COUNT_CYCLES BIT(0)

extern uint32_t fw_core_hz;

/* Starts the millisecond tick and the cycle counter. */
void fw_core_start(uint32_t clock_hz);

/* With a loop: SysTick's interrupt, and of the part's own only the UART's. */
void fw_core_start_interrupts(void);
