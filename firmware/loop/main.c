/* An image with bindings: start-up in a safe order, the run switch and the main loop. */
#include "board.h"
#include "drivers.h"
#include "loop.h"
#include "mailbox.h"
#include "modbus.h"
#include "program.h"
#include "signals.h"

enum { DEBOUNCE_US = 20000 };

static bool switch_closed;

/* Only a change acts, so neither a fault nor a host's disarming is undone by a closed switch. */
static void poll_run_switch(void)
{
    static uint32_t agreed_at;
    uint32_t now = fw_microseconds;
    int32_t level;

    fw_gpio_read(RUN_SWITCH, &level);
    if (switch_closed == !level) {
        agreed_at = now;
    } else if (now - agreed_at >= DEBOUNCE_US) {
        agreed_at = now;
        switch_closed = !level;
        if (!switch_closed) {
            fw_loop_disarm();
        } else if (HOST_INPUTS == 0 && !fw_loop_is_armed()) {
            fw_program_reset();
            fw_loop_arm(MODE_RUNNING, 0);
        }
    }
}

_Noreturn void fw_main(void)
{
    fw_outputs_open();
    fw_board_start();
    fw_sensors_open();
    if (HAS_RUN_SWITCH) {
        fw_gpio_open_input(RUN_SWITCH);
    }
    fw_user_setup();

    bool after_watchdog = fw_watchdog_fired();
    switch_closed = after_watchdog; /* then it must be opened before it starts anything */
    fw_loop_start(after_watchdog);
    fw_mailbox_start();
    fw_loop_take_snapshot();
    fw_watchdog_start();
    fw_interrupts_start();

    for (uint32_t looked_at = 0;;) {
        if (HAS_RUN_SWITCH && looked_at != fw_microseconds) {
            looked_at = fw_microseconds;
            poll_run_switch();
        }
        if (!fw_loop_poll() && !fw_line_flush() && !fw_modbus_poll()) {
            fw_idle();
        }
    }
}
