/* The holding registers and the commands that they carry (docs/link.md). */
#pragma once

#include "layout.h"

#include <stdbool.h>
#include <stdint.h>

extern uint16_t fw_mailbox[MAILBOX_REGISTERS];

void fw_mailbox_start(void);
bool fw_mailbox_writable(uint32_t first, uint32_t count);

/* Executes the command that the host has started, if there is one. */
void fw_mailbox_serve(void);
