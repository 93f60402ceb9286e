/* STM32F103: 72 MHz from an 8 MHz crystal; USART1 on PA9 and PA10. */
#include "../common/board.h"
#include "../cortex_m3/core.h"
#include "layout.h"

#define RCC_CR REG32(0x40021000)
#define RCC_CFGR REG32(0x40021004)
#define RCC_APB2ENR REG32(0x40021018)
#define FLASH_ACR REG32(0x40022000)
#define GPIOA_CRH REG32(0x40010804)
#define GPIOA_BSRR REG32(0x40010810)
#define USART1_SR REG32(0x40013800)
#define USART1_DR REG32(0x40013804)
#define USART1_BRR REG32(0x40013808)
#define USART1_CR1 REG32(0x4001380C)

#define CR_CRYSTAL_ON BIT(16)
#define CR_CRYSTAL_READY BIT(17)
#define CR_PLL_ON BIT(24)
#define CR_PLL_READY BIT(25)
#define CFGR_CRYSTAL_TIMES_9 0x001D8400u /* both: APB1 at half, APB2 at full, ADC at a sixth */
#define CFGR_HALF_INTERNAL_TIMES_16 0x00388400u
#define CFGR_USE_PLL 0x2u
#define CFGR_USING_PLL 0x8u
#define ACR_PREFETCH_TWO_WAITS 0x12u
#define CLOCK_GPIOA BIT(2)
#define CLOCK_USART1 BIT(14)
#define SR_RECEIVED BIT(5)
#define SR_MAY_SEND BIT(7)
#define CR1_ON_8N1 0x200Cu

enum { MHZ = 1000000, READY_POLLS = 100000 /* 50 ms or more at 8 MHz */ };

static bool becomes_ready(uint32_t on, uint32_t ready)
{
    RCC_CR |= on;
    for (int i = 0; i < READY_POLLS; i++) {
        if (RCC_CR & ready) {
            return true;
        }
    }
    RCC_CR &= ~on;
    return false;
}

/* Returns the clock of the core and APB2: 64 MHz without a crystal, and 8 MHz without the PLL. */
static uint32_t start_clock(void)
{
    RCC_CFGR &= ~0x3u; /* the ROM loader leaves the PLL in use */
    while (RCC_CFGR & CFGR_USING_PLL) {
    }
    RCC_CR &= ~CR_PLL_ON;

    bool crystal = becomes_ready(CR_CRYSTAL_ON, CR_CRYSTAL_READY);
    FLASH_ACR = ACR_PREFETCH_TWO_WAITS;
    RCC_CFGR = crystal ? CFGR_CRYSTAL_TIMES_9 : CFGR_HALF_INTERNAL_TIMES_16;
    if (!becomes_ready(CR_PLL_ON, CR_PLL_READY)) {
        return 8 * MHZ;
    }
    RCC_CFGR |= CFGR_USE_PLL;
    while (!(RCC_CFGR & CFGR_USING_PLL)) {
    }
    return crystal ? 72 * MHZ : 64 * MHZ;
}

static void start_uart(uint32_t clock_hz)
{
    RCC_APB2ENR |= CLOCK_GPIOA | CLOCK_USART1;
    GPIOA_BSRR = BIT(10); /* pulled up, an unplugged RX stays silent */
    GPIOA_CRH = (GPIOA_CRH & ~0xFF0u) | 0x8B0;
    USART1_BRR = (clock_hz + LINK_BAUD / 2) / LINK_BAUD;
    USART1_CR1 = CR1_ON_8N1;
}

void fw_board_start(void)
{
    uint32_t clock_hz = start_clock();
    start_uart(clock_hz);
    fw_core_start(clock_hz);
}

bool fw_uart_receive(uint8_t *byte)
{
    if (!(USART1_SR & SR_RECEIVED)) {
        return false;
    }
    *byte = (uint8_t)USART1_DR; /* this pair of reads also clears an overrun */
    return true;
}

void fw_uart_send(uint8_t byte)
{
    while (!(USART1_SR & SR_MAY_SEND)) {
    }
    USART1_DR = byte;
}
