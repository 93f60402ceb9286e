/* The STM32F103's interrupts and independent watchdog. */
#include "../../cortex_m3/core.h"
#include "../../loop/drivers.h"
#include "registers.h"
#include "wiring.h"

enum { KEY_START = 0xCCCC, KEY_UNLOCK = 0x5555, KEY_FEED = 0xAAAA, UPDATE_POLLS = 100000 };

/* The watchdog's oscillator runs at 30 to 60 kHz. It is set to be on time at its slowest. */
enum { SLOWEST_KHZ = 30 };

void fw_interrupts_start(void)
{
    USART1_CR1 |= USART1_CR1_RXNEIE;
    fw_core_start_interrupts();
}

bool fw_watchdog_fired(void)
{
    bool fired = RCC_CSR & RCC_CSR_IWDGRSTF;
    RCC_CSR |= RCC_CSR_RMVF;
    return fired;
}

void fw_watchdog_start(void)
{
    uint32_t counts = WATCHDOG_MS * SLOWEST_KHZ / 4, halvings = 0;

    for (; counts > IWDG_RLR_RL; counts /= 2) {
        halvings++;
    }
    IWDG_KR = KEY_START;
    IWDG_KR = KEY_UNLOCK;
    IWDG_PR = halvings;
    IWDG_RLR = counts - 1;
    for (int i = 0; i < UPDATE_POLLS && IWDG_SR & (IWDG_SR_PVU | IWDG_SR_RVU); i++) {
    }
    fw_watchdog_feed();
}

void fw_watchdog_feed(void)
{
    IWDG_KR = KEY_FEED;
}
