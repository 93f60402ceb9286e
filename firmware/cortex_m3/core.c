#include "core.h"

#include "../common/board.h"

#define SYST_CSR REG32(0xE000E010)
#define SYST_RVR REG32(0xE000E014)
#define SYST_CVR REG32(0xE000E018)
#define SCB_VTOR REG32(0xE000ED08)
#define SCB_DEMCR REG32(0xE000EDFC)
#define DWT_CTRL REG32(0xE0001000)
#define DWT_CYCCNT REG32(0xE0001004)

#define SYST_ENABLE BIT(0)
#define SYST_CORE_CLOCK BIT(2)
#define SYST_WRAPPED BIT(16)
#define DEMCR_TRACE BIT(24)
#define DWT_COUNT_CYCLES BIT(0)

extern const char fw_stack_top[], fw_vector_checksum[];

static uint32_t started_at;

_Noreturn void fw_halt(void)
{
    for (;;) {
    }
}

__attribute__((section(".vectors"), used)) static const uintptr_t vectors[16] = {
    [0] = (uintptr_t)fw_stack_top,
    [1] = (uintptr_t)fw_boot,
    [2 ... 6] = (uintptr_t)fw_halt,
    [7] = (uintptr_t)fw_vector_checksum,
    [8 ... 15] = (uintptr_t)fw_halt,
};

void fw_core_start(uint32_t clock_hz)
{
    SCB_VTOR = (uintptr_t)vectors; /* a ROM loader may leave its own table in force */
    SYST_RVR = clock_hz / 1000 - 1;
    SYST_CVR = 0;
    SYST_CSR = SYST_CORE_CLOCK | SYST_ENABLE;
    SCB_DEMCR |= DEMCR_TRACE;
    DWT_CTRL |= DWT_COUNT_CYCLES;
}

bool fw_millisecond_passed(void)
{
    return SYST_CSR & SYST_WRAPPED;
}

void fw_stopwatch_start(void)
{
    started_at = DWT_CYCCNT;
}

uint32_t fw_stopwatch_cycles(void)
{
    return DWT_CYCCNT - started_at;
}
