/* The LPC1768's interrupts and watchdog. */
#include "../../cortex_m3/core.h"
#include "../../loop/drivers.h"
#include "registers.h"
#include "wiring.h"

void fw_interrupts_start(void)
{
    UART0_IER = UART0_IER_RBRIE;
    fw_core_start_interrupts();
}

bool fw_watchdog_fired(void)
{
    bool fired = SYSCON_RSID & SYSCON_RSID_WDTR;
    SYSCON_RSID = SYSCON_RSID_WDTR;
    return fired;
}

void fw_watchdog_start(void)
{
    WDT_CLKSEL = 0; /* the 4 MHz oscillator: microseconds */
    WDT_TC = WATCHDOG_MS * 1000;
    WDT_MOD = WDT_MOD_WDEN | WDT_MOD_WDRESET;
    fw_watchdog_feed();
}

void fw_watchdog_feed(void)
{
    uint32_t interrupts = fw_interrupts_hold(); /* a broken sequence resets the part */
    WDT_FEED = 0xAA;
    WDT_FEED = 0x55;
    fw_interrupts_release(interrupts);
}
