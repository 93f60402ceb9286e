/* A Modbus RTU server over the mailbox: functions 3, 6 and 16. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SILENCE_MS = 20 };

/* The serial line, from bare/ or loop/. */
bool fw_line_receive(uint8_t *byte); /* never waits */
void fw_line_send(uint8_t byte);
bool fw_line_is_silent(void); /* for SILENCE_MS since the last byte */

/* Takes at most one byte from the line, and answers the request that it completes. False if there
 * was nothing to do. */
bool fw_modbus_poll(void);
