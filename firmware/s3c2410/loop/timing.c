/* The S3C2410's interrupts, timer 4 and watchdog. */
#include "../../loop/drivers.h"
#include "registers.h"
#include "wiring.h"

#define SOURCE_TIMER4 BIT(14)
#define SOURCE_UART0 BIT(28)
#define SUBSOURCE_RXD0 BIT(0)
#define UCON_LEVEL_AND_TIMEOUT (BIT(8) | BIT(7)) /* so that a few bytes interrupt too */
#define WTCON_RESET_AT_A_32768TH (PUT(BITS(8, 8), 255) | BIT(5) | PUT(BITS(3, 2), 3) | BIT(0))
#define GSTATUS2_WATCHDOG BIT(2)

enum { BY_16 = 3, TIMER_LOAD = 0x2, TIMER_REPEAT = 0x5 };

void fw_vectors_start(void); /* in vectors.S */

static uint32_t watchdog_counts;

void fw_interrupts_start(void)
{
    INT_INTMSK = UINT32_MAX;
    INT_INTMOD = 0;
    INT_SUBSRCPND = INT_SUBSRCPND;
    INT_SRCPND = INT_SRCPND;
    INT_INTPND = INT_INTPND;
    fw_vectors_start();

    UART0_UCON |= UCON_LEVEL_AND_TIMEOUT;
    SET(TIMER_TCFG1, TCFG1_DIVIDER(4), BY_16);
    TIMER_TCNTB4 = fw_divide(fw_bus_khz * TICK_US + 8000, 16000) - 1;
    SET(TIMER_TCON, TCON_TIMER_4, TIMER_LOAD);
    SET(TIMER_TCON, TCON_TIMER_4, TIMER_REPEAT);
    INT_INTSUBMSK = ~SUBSOURCE_RXD0 & 0x7FF;
    INT_INTMSK = ~(SOURCE_TIMER4 | SOURCE_UART0);
    fw_interrupts_release(fw_interrupts_hold() & ~BIT(7));
}

void fw_on_interrupt(void)
{
    uint32_t source = INT_INTPND;

    if (source & SOURCE_UART0) {
        fw_on_uart();
        INT_SUBSRCPND = SUBSOURCE_RXD0;
    }
    INT_SRCPND = source;
    INT_INTPND = source;
    if (source & SOURCE_TIMER4) {
        fw_on_tick();
    }
}

uint32_t fw_interrupts_hold(void)
{
    uint32_t held;
    __asm volatile("mrs %0, cpsr" : "=r"(held));
    fw_interrupts_release(held | BIT(7));
    return held;
}

void fw_interrupts_release(uint32_t held)
{
    __asm volatile("msr cpsr_c, %0" : : "r"(held) : "memory");
}

void fw_idle(void)
{
    (void)TIMER_TCNTO4;
}

bool fw_watchdog_fired(void)
{
    bool fired = GPIO_GSTATUS2 & GSTATUS2_WATCHDOG;
    GPIO_GSTATUS2 = GSTATUS2_WATCHDOG;
    return fired;
}

void fw_watchdog_start(void)
{
    watchdog_counts = fw_bus_khz * WATCHDOG_MS >> 15;
    WATCHDOG_WTDAT = watchdog_counts;
    fw_watchdog_feed();
    WATCHDOG_WTCON = WTCON_RESET_AT_A_32768TH;
}

void fw_watchdog_feed(void)
{
    WATCHDOG_WTCNT = watchdog_counts;
}
