/* A CANopen master for one CiA 402 drive in profile velocity mode (docs/canopen.md). */
#pragma once

#include "wiring.h"

#include <stdbool.h>
#include <stdint.h>

#if HAS_DRIVE
bool fw_drive_poll(void); /* false if there was nothing to do */
void fw_drive_sync(void); /* asks for the values that the next step will read */
void fw_drive_command(void); /* after a step: sends its outputs, and the mode's controlword */
void fw_drive_stop_now(void); /* may be called from the tick's interrupt */
bool fw_drive_is_enabled(void);
#else
static inline bool fw_drive_poll(void) { return false; }
static inline void fw_drive_sync(void) {}
static inline void fw_drive_command(void) {}
static inline void fw_drive_stop_now(void) {}
static inline bool fw_drive_is_enabled(void) { return true; }
#endif

/* An object's place in the process data, as a driver's `where`. */
#define PDO_OF(where) ((where) & 3)
#define OFFSET_OF(where) ((where) >> 4 & 7)
#define SIZE_OF(where) ((where) >> 8 & 7)
#define IS_SIGNED(where) ((where) >> 12 & 1)

bool fw_canopen_read(uint32_t where, int32_t *raw);
void fw_canopen_write(uint32_t where, int32_t raw);

/* One expedited SDO transfer of the set-up. A read must give `value`. */
typedef struct {
    uint8_t command;
    uint16_t index;
    uint8_t sub;
    uint32_t value;
    bool optional; /* the drive may refuse it */
} fw_transfer;

/* Generated. PDO 0 begins with the controlword one way, and the statusword the other. */
extern const fw_transfer fw_drive_setup[];
extern const uint8_t fw_command_lengths[], fw_feedback_lengths[];
