/* What each board provides to the common code. Nothing uses interrupts.
 *
 * Global names in the firmware begin with fw_ and never end as a program's names do (_init, _step,
 * _state), so a program may have any name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REG32(address) (*(volatile uint32_t *)(address))
#define REG8(address) (*(volatile uint8_t *)(address))
#define BIT(n) (UINT32_C(1) << (n))

/* Clock, UART and timers. No pin but the UART's two is touched. */
void fw_board_start(void);

bool fw_uart_receive(uint8_t *byte); /* never waits */
void fw_uart_send(uint8_t byte);

/* True once per millisecond, to a caller that asks at least that often. */
bool fw_millisecond_passed(void);

void fw_stopwatch_start(void);
uint32_t fw_stopwatch_cycles(void);

/* Called by the board's entry code once there is a stack. */
_Noreturn void fw_boot(void);
