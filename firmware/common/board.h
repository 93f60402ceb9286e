/* What each board provides to the common code.
 *
 * Global names in the firmware begin with fw_ and never end as a program's names do (_init, _step,
 * _state), so a program may have any name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REG32(address) (*(volatile uint32_t *)(address))
#define REG8(address) (*(volatile uint8_t *)(address))
#define BIT(n) (UINT32_C(1) << (n))

/* A field is its mask. GET is for constant masks only: the ARM9 cannot divide. */
#define BITS(lowest, width) ((BIT(width) - 1) << (lowest))
#define PUT(field, value) ((uint32_t)(value) * ((field) & -(field)))
#define GET(field, word) (((word) & (field)) / ((field) & -(field)))
#define SET(reg, field, value) ((reg) = ((reg) & ~(field)) | PUT(field, value))

/* Clock, UART and timers. No pin but the UART's two is touched. */
void fw_board_start(void);

bool fw_uart_receive(uint8_t *byte); /* never waits */
bool fw_uart_has_room(void);
void fw_uart_send(uint8_t byte);

/* True once per millisecond, to a caller that asks at least that often. */
bool fw_millisecond_passed(void);

void fw_stopwatch_start(void);
uint32_t fw_stopwatch_cycles(void);

/* Called by the board's entry code once there is a stack. */
_Noreturn void fw_boot(void);

/* In bare/ or in loop/, whichever the image is built with. */
_Noreturn void fw_main(void);
