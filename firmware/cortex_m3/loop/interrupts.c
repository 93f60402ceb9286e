/* SysTick times the loop. It and the UART keep their equal priorities from reset. */
#include "../../loop/drivers.h"
#include "../core.h"
#include "registers.h"
#include "wiring.h"

void fw_core_start_interrupts(void)
{
    SYST_CSR = 0;
    SYST_RVR = fw_core_hz / 1000000 * TICK_US - 1;
    SYST_CVR = 0;
    SYST_CSR = SYST_CORE_CLOCK | SYST_INTERRUPT | SYST_ENABLE;
    NVIC_ISER(UART_IRQ / 32) = BIT(UART_IRQ % 32);
    fw_interrupts_release(0); /* a ROM loader may have left them masked */
}

uint32_t fw_interrupts_hold(void)
{
    uint32_t held;
    __asm volatile("mrs %0, primask\n\tcpsid i" : "=r"(held) : : "memory");
    return held;
}

void fw_interrupts_release(uint32_t held)
{
    __asm volatile("msr primask, %0" : : "r"(held) : "memory");
}

void fw_idle(void)
{
    (void)SYST_CVR;
}
