/* What each board provides to the control loop, in its own loop/ folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A driver's `where` is a pin, and for an ADC or a PWM its channel too. */
#define PORT_OF(where) ((where) >> 5 & 7)
#define BIT_OF(where) ((where) & 31)
#define CHANNEL_OF(where) ((where) >> 8)

/* An input has its pull-up on. Reading gives false where there is no value. */
void fw_gpio_open_input(uint32_t where);
bool fw_gpio_read(uint32_t where, int32_t *raw);
void fw_adc_open(uint32_t where);
bool fw_adc_read(uint32_t where, int32_t *raw);

/* An output opens before the clocks are set up, and at `raw` from the moment that it is driven. */
void fw_gpio_open_output(uint32_t where, int32_t raw);
void fw_gpio_write(uint32_t where, int32_t raw);
void fw_pwm_open(uint32_t where, int32_t raw);
void fw_pwm_write(uint32_t where, int32_t raw); /* 0 to PWM_TOP */
void fw_dac_open(uint32_t where, int32_t raw);
void fw_dac_write(uint32_t where, int32_t raw);

bool fw_watchdog_fired(void); /* was it the cause of this start? Asking clears the answer. */
void fw_watchdog_start(void);
void fw_watchdog_feed(void);

/* From then on the board calls fw_on_tick every TICK_US, and fw_on_uart when bytes arrive. Neither
 * interrupts the other. */
void fw_interrupts_start(void);
void fw_on_tick(void);
void fw_on_uart(void);

uint32_t fw_interrupts_hold(void); /* returns what to give to release */
void fw_interrupts_release(uint32_t held);

/* Reads the tick timer's count, which nothing else does, and returns. A sleeping core would shut
 * out a debug probe; an emulator lets time pass here. */
void fw_idle(void);
