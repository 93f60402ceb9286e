/* The serial line beside a running loop: no byte is lost during a step, and no step waits for an
 * answer to go out. Each queue holds a whole frame, and its indices wrap by themselves. */
#include "board.h"
#include "drivers.h"
#include "loop.h"
#include "modbus.h"

typedef struct {
    uint8_t bytes[256], first, end;
} queue;

static volatile queue received, unsent;
static volatile uint32_t heard_at;

static void push(volatile queue *to, uint8_t byte)
{
    if ((uint8_t)(to->end + 1) != to->first) {
        to->bytes[to->end] = byte;
        to->end++;
    }
}

static uint8_t pop(volatile queue *from)
{
    uint8_t byte = from->bytes[from->first];
    from->first++;
    return byte;
}

void fw_on_uart(void)
{
    uint8_t byte;

    while (fw_uart_receive(&byte)) {
        push(&received, byte);
        heard_at = fw_microseconds;
    }
}

bool fw_line_receive(uint8_t *byte)
{
    if (received.first == received.end) {
        return false;
    }
    *byte = pop(&received);
    return true;
}

uint32_t fw_line_silent_us(void)
{
    uint32_t heard = heard_at; /* first, so that the difference is never negative */
    return fw_microseconds - heard;
}

bool fw_line_is_silent(void)
{
    return fw_line_silent_us() >= 1000u * SILENCE_MS + TICK_US;
}

void fw_line_send(uint8_t byte)
{
    push(&unsent, byte);
}

bool fw_line_flush(void)
{
    if (unsent.first == unsent.end) {
        return false;
    }
    if (fw_uart_has_room()) {
        fw_uart_send(pop(&unsent));
    }
    return true;
}
