/* mbed LPC1768: 96 MHz from the 12 MHz crystal; UART0 on P0.2 and P0.3, the USB serial port. */
#include "../common/board.h"
#include "../cortex_m3/core.h"
#include "layout.h"

#define SYSCON_FLASHCFG REG32(0x400FC000)
#define SYSCON_PLL0CON REG32(0x400FC080)
#define SYSCON_PLL0CFG REG32(0x400FC084)
#define SYSCON_PLL0STAT REG32(0x400FC088)
#define SYSCON_PLL0FEED REG32(0x400FC08C)
#define SYSCON_PCONP REG32(0x400FC0C4)
#define SYSCON_CCLKCFG REG32(0x400FC104)
#define SYSCON_CLKSRCSEL REG32(0x400FC10C)
#define SYSCON_SCS REG32(0x400FC1A0)
#define SYSCON_PCLKSEL0 REG32(0x400FC1A8)
#define SYSCON_PCLKSEL1 REG32(0x400FC1AC)
#define PINCONNECT_PINSEL0 REG32(0x4002C000)
#define UART0_RBR REG32(0x4000C000)
#define UART0_THR REG32(0x4000C000)
#define UART0_DLL REG32(0x4000C000)
#define UART0_DLM REG32(0x4000C004)
#define UART0_FCR REG32(0x4000C008)
#define UART0_LCR REG32(0x4000C00C)
#define UART0_LSR REG32(0x4000C014)
#define UART0_FDR REG32(0x4000C028)

#define FLASH_TIME(clocks) (((clocks) - 1u) << 12)
#define SCS_OSCILLATOR_ON BIT(5)
#define SCS_OSCILLATOR_READY BIT(6)
#define PLL_ENABLE BIT(0)
#define PLL_CONNECT BIT(1)
#define PLL_CONNECTED BIT(25)
#define PLL_LOCKED BIT(26)
#define POWER_UART0 BIT(3)
#define LCR_8N1 0x03u
#define LCR_DIVISOR_ACCESS BIT(7)
#define LSR_RECEIVED BIT(0)
#define LSR_MAY_SEND BIT(5)

enum { CORE_HZ = 96000000, PERIPHERAL_HZ = CORE_HZ / 4 };

static void feed_pll(void)
{
    SYSCON_PLL0FEED = 0xAA;
    SYSCON_PLL0FEED = 0x55;
}

static void control_pll(uint32_t bits)
{
    SYSCON_PLL0CON = bits;
    feed_pll();
}

static void start_clock(void)
{
    SYSCON_FLASHCFG = (SYSCON_FLASHCFG & ~FLASH_TIME(16)) | FLASH_TIME(5);
    if (SYSCON_PLL0STAT & PLL_CONNECTED) { /* left running by the ROM loader */
        control_pll(PLL_ENABLE);
    }
    control_pll(0);

    SYSCON_SCS = SCS_OSCILLATOR_ON;
    while (!(SYSCON_SCS & SCS_OSCILLATOR_READY)) {
    }
    SYSCON_CCLKCFG = 3 - 1;
    SYSCON_PCLKSEL0 = 0; /* a quarter of the core clock; an erratum wants this before the PLL */
    SYSCON_PCLKSEL1 = 0;
    SYSCON_CLKSRCSEL = 1;    /* the crystal */
    SYSCON_PLL0CFG = 12 - 1; /* 2 x 12 x 12 MHz = 288 MHz */
    feed_pll();
    control_pll(PLL_ENABLE);
    while (!(SYSCON_PLL0STAT & PLL_LOCKED)) {
    }
    control_pll(PLL_ENABLE | PLL_CONNECT);
    while (!(SYSCON_PLL0STAT & PLL_CONNECTED)) {
    }
}

static void start_uart(void)
{
    const uint32_t divisor = (PERIPHERAL_HZ + 8 * LINK_BAUD) / (16 * LINK_BAUD);

    SYSCON_PCONP |= POWER_UART0;
    PINCONNECT_PINSEL0 = (PINCONNECT_PINSEL0 & ~0xF0u) | 0x50;
    UART0_LCR = LCR_DIVISOR_ACCESS | LCR_8N1;
    UART0_DLL = divisor & 0xFF;
    UART0_DLM = divisor >> 8;
    UART0_FDR = 0x10; /* no fraction */
    UART0_LCR = LCR_8N1;
    UART0_FCR = 0x07; /* both FIFOs on and empty */
}

void fw_board_start(void)
{
    start_clock();
    start_uart();
    fw_core_start(CORE_HZ);
}

bool fw_uart_receive(uint8_t *byte)
{
    if (!(UART0_LSR & LSR_RECEIVED)) {
        return false;
    }
    *byte = (uint8_t)UART0_RBR;
    return true;
}

void fw_uart_send(uint8_t byte)
{
    while (!(UART0_LSR & LSR_MAY_SEND)) {
    }
    UART0_THR = byte;
}
