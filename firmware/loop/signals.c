#include "signals.h"

#include "drivers.h"
#include "loop.h"

enum { SENSORS = MAILBOX_INPUTS + READINGS };

/* The user's functions may share a bus, so an interrupt never calls one inside another. */
static volatile bool in_user_code;

static int32_t held(int64_t value, int32_t low, int32_t high)
{
    return value < low ? low : value > high ? high : (int32_t)value;
}

static int32_t scaled(const fw_scale *scale, int32_t x)
{
    return held(((int64_t)x * scale->gain + scale->bias) >> scale->shift, scale->low, scale->high);
}

bool fw_constant_read(uint32_t where, int32_t *raw)
{
    (void)where;
    *raw = 0;
    return true;
}

void fw_outputs_open(void)
{
    for (const fw_actuator *each = fw_actuators; each < fw_actuators + ACTUATORS; each++) {
        if (each->open) {
            each->open(each->where, each->safe);
        }
    }
}

void fw_sensors_open(void)
{
    for (const fw_sensor *each = fw_sensors; each < fw_sensors + SENSORS; each++) {
        if (each->open) {
            each->open(each->where);
        }
    }
}

uint16_t fw_sensors_sample(const int32_t *from_host)
{
    uint16_t lost = 0;

    for (int i = 0; i < SENSORS; i++) {
        const fw_sensor *sensor = &fw_sensors[i];
        if (!sensor->read) {
            fw_loop.sensed[i] = from_host[i];
            continue;
        }
        int32_t raw = 0;
        in_user_code = sensor->read == fw_user_read;
        bool valid = sensor->read(sensor->where, &raw);
        in_user_code = false;
        valid = valid && raw >= sensor->valid_low && raw <= sensor->valid_high;
        fw_loop.sensed[i] = valid ? scaled(&sensor->to_code, raw) : INVALID_CODE;
        if (!valid && !lost && i < MAILBOX_INPUTS) {
            lost = (uint16_t)(i + 1);
        }
    }
    return lost;
}

/* The mode is tested with the tick held, so nothing overwrites a safe value that it has set. */
static void write(const fw_actuator *actuator, int32_t raw)
{
    if (actuator->write != fw_user_write) {
        uint32_t interrupts = fw_interrupts_hold();
        actuator->write(actuator->where, fw_loop.mode > MODE_STARTING ? raw : actuator->safe);
        fw_interrupts_release(interrupts);
    } else if (!in_user_code) {
        in_user_code = true;
        fw_user_write(actuator->where, fw_loop.mode > MODE_STARTING ? raw : actuator->safe);
        in_user_code = false;
    }
}

void fw_outputs_apply(const int32_t *codes)
{
    for (int i = 0; i < MAILBOX_OUTPUTS; i++) {
        const fw_range *range = &fw_output_ranges[i];
        fw_loop.applied[i] =
            codes[i] == INVALID_CODE ? range->safe : held(codes[i], range->low, range->high);
    }
    for (const fw_actuator *each = fw_actuators; each < fw_actuators + ACTUATORS; each++) {
        write(each, scaled(&each->to_raw, fw_loop.applied[each->output]));
    }
}

void fw_outputs_make_safe(void)
{
    for (int i = 0; i < MAILBOX_OUTPUTS; i++) {
        fw_loop.applied[i] = fw_output_ranges[i].safe;
    }
    for (const fw_actuator *each = fw_actuators; each < fw_actuators + ACTUATORS; each++) {
        write(each, each->safe);
    }
}
