#include "core.h"

#include "../loop/drivers.h"
#include "layout.h"
#include "registers.h"

extern const char fw_stack_top[], fw_vector_checksum[];

uint32_t fw_core_hz;
static uint32_t started_at;

_Noreturn void fw_halt(void)
{
    for (;;) {
    }
}

__attribute__((section(".vectors"), used)) static const uintptr_t vectors[] = {
    [0] = (uintptr_t)fw_stack_top,
    [1] = (uintptr_t)fw_boot,
    [2 ... 6] = (uintptr_t)fw_halt,
    [7] = (uintptr_t)fw_vector_checksum,
    [8 ... 14] = (uintptr_t)fw_halt,
#if MAILBOX_LOOP_START
    [15] = (uintptr_t)fw_on_tick,
    [16 ... 15 + UART_IRQ] = (uintptr_t)fw_halt,
    [16 + UART_IRQ] = (uintptr_t)fw_on_uart,
#else
    [15] = (uintptr_t)fw_halt,
#endif
};

void fw_core_start(uint32_t clock_hz)
{
    fw_core_hz = clock_hz;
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
