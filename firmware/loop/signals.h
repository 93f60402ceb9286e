/* The bound signals: sampling, calibration and output. Each build generates the tables. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* y = (x * gain + bias) >> shift, held to low..high. The generator keeps the sum in 63 bits. */
typedef struct {
    int64_t bias;
    int32_t gain, low, high;
    uint8_t shift;
} fw_scale;

typedef struct {
    void (*open)(uint32_t where);
    bool (*read)(uint32_t where, int32_t *raw); /* none where the host supplies the value */
    uint32_t where;
    int32_t valid_low, valid_high;
    fw_scale to_code;
} fw_sensor;

typedef struct {
    void (*open)(uint32_t where, int32_t raw);
    void (*write)(uint32_t where, int32_t raw);
    uint32_t where, output;
    int32_t safe;
    fw_scale to_raw;
} fw_actuator;

typedef struct {
    int32_t low, high, safe;
} fw_range;

extern const fw_sensor fw_sensors[]; /* the inputs, then the readings */
extern const fw_actuator fw_actuators[];
extern const fw_range fw_output_ranges[];

/* The user's functions, by number. They are generated in a file of their own. */
void fw_user_setup(void);
bool fw_user_read(uint32_t number, int32_t *raw);
void fw_user_write(uint32_t number, int32_t raw);

bool fw_constant_read(uint32_t where, int32_t *raw);

void fw_outputs_open(void);
void fw_sensors_open(void);

/* Fills fw_loop.sensed. Returns the number, from 1, of the first input that is lost, or 0. */
uint16_t fw_sensors_sample(const int32_t *from_host);

/* Both fill fw_loop.applied. The first gives way to the safe values once the loop has faulted; the
 * second may also be called from the tick's interrupt. */
void fw_outputs_apply(const int32_t *codes);
void fw_outputs_make_safe(void);
