/* mbed LPC1768: 96 MHz from the 12 MHz crystal; UART0 on P0.2 and P0.3, the USB serial port. */
#include "../common/board.h"
#include "../cortex_m3/core.h"
#include "layout.h"
#include "registers.h"

enum { CORE_HZ = 96000000, PERIPHERAL_HZ = CORE_HZ / 4, FLASH_CLOCKS = 5, EIGHT_BITS = 3 };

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
    SET(SYSCON_FLASHCFG, SYSCON_FLASHCFG_FLASHTIM, FLASH_CLOCKS - 1);
    if (SYSCON_PLL0STAT & SYSCON_PLL0STAT_PLLC0_STAT) { /* left running by the ROM loader */
        control_pll(SYSCON_PLL0CON_PLLE0);
    }
    control_pll(0);

    SYSCON_SCS = SYSCON_SCS_OSCEN;
    while (!(SYSCON_SCS & SYSCON_SCS_OSCSTAT)) {
    }
    SYSCON_CCLKCFG = PUT(SYSCON_CCLKCFG_CCLKSEL, 3 - 1);
    SYSCON_PCLKSEL0 = 0; /* a quarter of the core clock; an erratum wants this before the PLL */
    SYSCON_PCLKSEL1 = 0;
    SYSCON_CLKSRCSEL = PUT(SYSCON_CLKSRCSEL_CLKSRC, 1); /* the crystal */
    SYSCON_PLL0CFG = PUT(SYSCON_PLL0CFG_MSEL0, 12 - 1); /* 2 x 12 x 12 MHz = 288 MHz */
    feed_pll();
    control_pll(SYSCON_PLL0CON_PLLE0);
    while (!(SYSCON_PLL0STAT & SYSCON_PLL0STAT_PLOCK0)) {
    }
    control_pll(SYSCON_PLL0CON_PLLE0 | SYSCON_PLL0CON_PLLC0);
    while (!(SYSCON_PLL0STAT & SYSCON_PLL0STAT_PLLC0_STAT)) {
    }
}

static void start_uart(void)
{
    const uint32_t divisor = (PERIPHERAL_HZ + 8 * LINK_BAUD) / (16 * LINK_BAUD);

    SYSCON_PCONP |= SYSCON_PCONP_PCUART0;
    SET(PINCONNECT_PINSELn(0), PINCONNECT_PINSEL0_P0_k(2), 1);
    SET(PINCONNECT_PINSELn(0), PINCONNECT_PINSEL0_P0_k(3), 1);
    UART0_LCR = UART0_LCR_DLAB;
    UART0_DLL = divisor & 0xFF;
    UART0_DLM = divisor >> 8;
    UART0_FDR = PUT(UART0_FDR_MULVAL, 1); /* no fraction */
    UART0_LCR = PUT(UART0_LCR_WLS, EIGHT_BITS);
    UART0_FCR = UART0_FCR_FIFOEN | UART0_FCR_RXFIFORES | UART0_FCR_TXFIFORES;
}

void fw_board_start(void)
{
    start_clock();
    start_uart();
    fw_core_start(CORE_HZ);
}

bool fw_uart_receive(uint8_t *byte)
{
    if (!(UART0_LSR & UART0_LSR_RDR)) {
        return false;
    }
    *byte = (uint8_t)UART0_RBR;
    return true;
}

bool fw_uart_has_room(void)
{
    return UART0_LSR & UART0_LSR_THRE;
}

void fw_uart_send(uint8_t byte)
{
    while (!fw_uart_has_room()) {
    }
    UART0_THR = byte;
}
