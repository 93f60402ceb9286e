/* S3C2410 with a 12 MHz crystal; UART0 on GPH2 and GPH3. The clocks stay as U-Boot set them,
 * since SDRAM timing depends on them; the divisors are worked out from its registers. */
#include "../common/board.h"
#include "layout.h"
#include "registers.h"

#define CLKCON_TIMERS_UART0_GPIO (BIT(8) | BIT(10) | BIT(13))
#define UFSTAT_RECEIVED (BIT(8) | 0xFu) /* the count reads 0 when the FIFO is full */
#define UFSTAT_SEND_FULL BIT(9)
#define TCON_LOAD_1_AND_3 (BIT(9) | BIT(17))
#define TCON_REPEAT_1_AND_3 (BIT(8) | BIT(11) | BIT(16) | BIT(19))

/* The core has no cycle counter. Timer 3 counts at PCLK / 2 but wraps in 2.6 ms, so timer 1, 256
 * times slower, tells how often it wrapped. Both count down. */
#define FINE TIMER_TCNTO3
#define COARSE TIMER_TCNTO1
enum { CRYSTAL_KHZ = 12000, FINE_PER_COARSE = 256 };

uint32_t fw_bus_khz;
static uint32_t cycles_per_fine, coarse_per_ms;
static uint16_t fine_at_start, coarse_at_start, coarse_at_tick;

/* The core cannot divide, and no library is linked. Both arguments are below 2^31. */
uint32_t fw_divide(uint32_t dividend, uint32_t divisor)
{
    uint32_t quotient = 0;
    for (int bit = 30; bit >= 0; bit--) {
        if (dividend >> bit >= divisor) {
            dividend -= divisor << bit;
            quotient |= BIT(bit);
        }
    }
    return quotient;
}

static uint32_t core_khz(void)
{
    uint32_t pll = CLOCK_MPLLCON;
    return fw_divide(CRYSTAL_KHZ * ((pll >> 12 & 0xFF) + 8), ((pll >> 4 & 0x3F) + 2) << (pll & 3));
}

static void start_uart(uint32_t bus_khz)
{
    GPIO_GPHCON = (GPIO_GPHCON & ~0xF0u) | 0xA0;
    UART0_ULCON = 0x03; /* 8N1 */
    UART0_UCON = 0x245; /* polled, from PCLK */
    UART0_UFCON = 0x07; /* both FIFOs on and empty */
    UART0_UMCON = 0;
    UART0_UBRDIV = fw_divide(bus_khz * 1000 + 8 * LINK_BAUD, 16 * LINK_BAUD) - 1;
}

static void start_timers(uint32_t bus_khz)
{
    TIMER_TCON &= TCON_TIMER_2; /* which may already hold an output at its safe value */
    TIMER_TCFG0 = FINE_PER_COARSE - 1;
    TIMER_TCFG1 &= TCFG1_DIVIDER(2);
    TIMER_TCNTB1 = 0xFFFF;
    TIMER_TCNTB3 = 0xFFFF;
    TIMER_TCON |= TCON_LOAD_1_AND_3;
    TIMER_TCON ^= TCON_LOAD_1_AND_3 | TCON_REPEAT_1_AND_3;
    coarse_per_ms = bus_khz / (2 * FINE_PER_COARSE);
}

void fw_board_start(void)
{
    uint32_t dividers = CLOCK_CLKDIVN;
    uint32_t halvings = (dividers & 1) + (dividers >> 1 & 1);
    uint32_t bus_khz = core_khz() >> halvings;

    WATCHDOG_WTCON = 0;
    CLOCK_CLKCON |= CLKCON_TIMERS_UART0_GPIO;
    start_uart(bus_khz);
    start_timers(bus_khz);
    fw_bus_khz = bus_khz;
    cycles_per_fine = 2u << halvings;
}

bool fw_uart_receive(uint8_t *byte)
{
    if (!(UART0_UFSTAT & UFSTAT_RECEIVED)) {
        return false;
    }
    *byte = UART0_URXH;
    return true;
}

bool fw_uart_has_room(void)
{
    return !(UART0_UFSTAT & UFSTAT_SEND_FULL);
}

void fw_uart_send(uint8_t byte)
{
    while (!fw_uart_has_room()) {
    }
    UART0_UTXH = byte;
}

bool fw_millisecond_passed(void)
{
    uint16_t now = (uint16_t)COARSE;
    if ((uint16_t)(coarse_at_tick - now) < coarse_per_ms) {
        return false;
    }
    coarse_at_tick = now;
    return true;
}

void fw_stopwatch_start(void)
{
    coarse_at_start = (uint16_t)COARSE;
    fine_at_start = (uint16_t)FINE;
}

uint32_t fw_stopwatch_cycles(void)
{
    uint32_t fine = (uint16_t)(fine_at_start - FINE);
    uint32_t roughly = (uint16_t)(coarse_at_start - COARSE) * (uint32_t)FINE_PER_COARSE;
    uint32_t wraps = (roughly - fine + 0x8000) >> 16;
    return ((wraps << 16) + fine) * cycles_per_fine;
}
