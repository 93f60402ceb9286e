/* An image with no bindings: it serves the link, polled, and touches no other pin. */
#include "board.h"
#include "mailbox.h"
#include "modbus.h"

static uint32_t quiet_ms;

_Noreturn void fw_main(void)
{
    fw_board_start();
    fw_mailbox_start();
    for (;;) {
        fw_modbus_poll();
    }
}

bool fw_line_receive(uint8_t *byte)
{
    if (!fw_uart_receive(byte)) {
        return false;
    }
    quiet_ms = 0;
    return true;
}

void fw_line_send(uint8_t byte)
{
    fw_uart_send(byte);
}

bool fw_line_is_silent(void)
{
    return fw_millisecond_passed() && ++quiet_ms > SILENCE_MS;
}

bool fw_loop_admits(uint16_t command)
{
    (void)command;
    return true;
}

uint16_t fw_loop_execute(uint16_t command, uint16_t count)
{
    (void)command;
    (void)count;
    return RESULT_UNKNOWN_COMMAND;
}

void fw_loop_take_snapshot(void) {}
void fw_loop_take_feed(void) {}
void fw_loop_keep_alive(void) {}
