/* GPIO, ADC1 and PWM of the STM32F103. A PWM channel is 4 x timer + the timer's channel - 1. */
#include "../../loop/drivers.h"
#include "registers.h"
#include "wiring.h"

enum { ADC_POLLS = 1000, ADC_WAKE_POLLS = 100, ADC_SAMPLE_71_CYCLES = 6, ADC_BY_SOFTWARE = 7 };
enum { PWM_HIGH_UNTIL_MATCH = 6 };

#define TIMER_OF(where) (CHANNEL_OF(where) / 4)
#define COMPARE_OF(where) (CHANNEL_OF(where) % 4 + 1)

static void clock_port(uint32_t pin)
{
    RCC_APB2ENR |= RCC_APB2ENR_IOPkEN(PORT_OF(pin));
}

void fw_pin_select(uint32_t pin, uint32_t setting)
{
    clock_port(pin);
    if (BIT_OF(pin) < 8) {
        SET(GPIOn_CRL(PORT_OF(pin)), PIN_SETTING(BIT_OF(pin)), setting);
    } else {
        SET(GPIOn_CRH(PORT_OF(pin)), PIN_SETTING(BIT_OF(pin)), setting);
    }
}

void fw_gpio_open_input(uint32_t where)
{
    fw_pin_select(where, PIN_PULLED);
    fw_gpio_write(where, 1); /* up */
}

bool fw_gpio_read(uint32_t where, int32_t *raw)
{
    *raw = (GPIOn_IDR(PORT_OF(where)) & GPIOn_IDR_IDRk(BIT_OF(where))) != 0;
    return true;
}

void fw_gpio_open_output(uint32_t where, int32_t raw)
{
    clock_port(where);
    fw_gpio_write(where, raw);
    fw_pin_select(where, PIN_OUTPUT);
}

void fw_gpio_write(uint32_t where, int32_t raw)
{
    GPIOn_BSRR(PORT_OF(where)) = raw ? GPIOn_BSRR_BSk(BIT_OF(where)) : GPIOn_BSRR_BRk(BIT_OF(where));
}

static void adc_do(uint32_t job)
{
    ADC1_CR2 |= job;
    for (int i = 0; i < ADC_POLLS && ADC1_CR2 & job; i++) {
    }
}

void fw_adc_open(uint32_t where)
{
    fw_pin_select(where, PIN_ANALOG);
    RCC_APB2ENR |= RCC_APB2ENR_ADC1EN;
    SET(ADC1_SMPR2, ADC1_SMPR2_SMPk(CHANNEL_OF(where)), ADC_SAMPLE_71_CYCLES);
    if (ADC1_CR2 & ADC1_CR2_ADON) {
        return; /* setting that bit a second time would start a conversion */
    }
    ADC1_CR2 = ADC1_CR2_ADON | ADC1_CR2_EXTTRIG | PUT(ADC1_CR2_EXTSEL, ADC_BY_SOFTWARE);
    for (int i = 0; i < ADC_WAKE_POLLS; i++) {
        (void)ADC1_CR2;
    }
    adc_do(ADC1_CR2_RSTCAL);
    adc_do(ADC1_CR2_CAL);
}

bool fw_adc_read(uint32_t where, int32_t *raw)
{
    ADC1_SQR3 = PUT(ADC1_SQR3_SQ1, CHANNEL_OF(where));
    ADC1_SR = 0;
    ADC1_CR2 |= ADC1_CR2_SWSTART;
    for (int i = 0; i < ADC_POLLS; i++) {
        if (ADC1_SR & ADC1_SR_EOC) {
            *raw = (int32_t)GET(ADC1_DR_DATA, ADC1_DR);
            return true;
        }
    }
    return false;
}

void fw_pwm_open(uint32_t where, int32_t raw)
{
    uint32_t timer = TIMER_OF(where), compare = COMPARE_OF(where);
    uint32_t half = (compare - 1) % 2 + 1; /* CCMR2 is laid out as CCMR1 is */

    RCC_APB1ENR |= RCC_APB1ENR_TIMkEN(timer);
    TIMn_PSC(timer) = PWM_DIVIDER - 1;
    TIMn_ARR(timer) = PWM_TOP - 1;
    TIMn_CCMRk_Output(timer, (compare + 1) / 2) |=
        TIMn_CCMR1_Output_OCkPE(half) | PUT(TIMn_CCMR1_Output_OCkM(half), PWM_HIGH_UNTIL_MATCH);
    fw_pwm_write(where, raw);
    TIMn_EGR(timer) = TIMn_EGR_UG;
    TIMn_CCER(timer) |= TIMn_CCER_CCkE(compare);
    TIMn_CR1(timer) = TIMn_CR1_ARPE | TIMn_CR1_CEN;
    fw_pin_select(where, PIN_PERIPHERAL);
}

void fw_pwm_write(uint32_t where, int32_t raw)
{
    TIMn_CCRk(TIMER_OF(where), COMPARE_OF(where)) = (uint32_t)raw;
}
