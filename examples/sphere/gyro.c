/* The shell's rate, from an L3GD20 gyro on the S3C2410's SPI1 (GPG5 to GPG7), selected by GPF1.
 * A count is 17.5 millidegrees per second. An emulator stands in for these functions, so they have
 * been compiled but never run. */
#include <stdbool.h>
#include <stdint.h>

#define REGISTER(type, address) (*(volatile type *)(address))
#define CLKCON REGISTER(uint32_t, 0x4C00000C)
#define GPFCON REGISTER(uint32_t, 0x56000050)
#define GPFDAT REGISTER(uint32_t, 0x56000054)
#define GPGCON REGISTER(uint32_t, 0x56000060)
#define SPCON1 REGISTER(uint32_t, 0x59000020)
#define SPSTA1 REGISTER(uint32_t, 0x59000024)
#define SPPRE1 REGISTER(uint32_t, 0x5900002C)
#define SPTDAT1 REGISTER(uint8_t, 0x59000030)
#define SPRDAT1 REGISTER(uint8_t, 0x59000034)

enum { SPI_CLOCK = 1 << 18, SELECT = 1 << 1, POLLED_MASTER_IN_MODE_3 = 0x1E };
enum { WHO_AM_I = 0x0F, CTRL_REG1 = 0x20, CTRL_REG4 = 0x23, OUT_Y_L = 0x2A, OUT_Y_H = 0x2B };
enum { READ = 0x80, L3GD20 = 0xD4, ALL_AXES_ON = 0x0F, WHOLE_SAMPLES_AT_500_DPS = 0x90 };

static uint8_t exchange(uint8_t byte)
{
    SPTDAT1 = byte;
    for (int i = 0; i < 1000 && !(SPSTA1 & 1); i++) {
    }
    return SPRDAT1;
}

static uint8_t transfer(uint8_t address, uint8_t value)
{
    GPFDAT &= ~SELECT;
    exchange(address);
    value = exchange(value);
    GPFDAT |= SELECT;
    return value;
}

void gyro_start(void)
{
    CLKCON |= SPI_CLOCK;
    GPFDAT |= SELECT;
    GPFCON = (GPFCON & ~0xCu) | 0x4; /* GPF1 is an output */
    GPGCON |= 0xFC00;                /* GPG5 to GPG7 are SPI1's */
    SPPRE1 = 12;                     /* 2 MHz */
    SPCON1 = POLLED_MASTER_IN_MODE_3;
    transfer(CTRL_REG4, WHOLE_SAMPLES_AT_500_DPS);
    transfer(CTRL_REG1, ALL_AXES_ON);
}

/* A gyro that is unplugged, or that lost its power and so its settings, is a lost sensor. */
bool gyro_read(int32_t *raw)
{
    uint8_t low = transfer(READ | OUT_Y_L, 0);
    *raw = (int16_t)(transfer(READ | OUT_Y_H, 0) << 8 | low);
    return transfer(READ | WHO_AM_I, 0) == L3GD20 && transfer(READ | CTRL_REG1, 0) == ALL_AXES_ON;
}
