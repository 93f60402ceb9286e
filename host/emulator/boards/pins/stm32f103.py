"""The STM32F103's GPIO, ADC1 and PWM from timers 2 to 4."""

from collections.abc import Callable
from functools import partial

from codegen.host.emulator.boards.outside import Outside
from codegen.host.emulator.boards.registers import Bus, Register
from codegen.host.emulator.device import EmulatorError

ANALOG_PINS = (*range(8), 32, 33)
TIMER_PINS = {2: (0, 1, 2, 3), 3: (6, 7, 32, 33), 4: (38, 39, 40, 41)}
CALIBRATE, RESET_CALIBRATION, START = 1 << 2, 1 << 3, 1 << 22
ON_AND_BY_SOFTWARE = 0x001E_0001


class Timer:
    def __init__(self, bus: Bus, n: int, clocks: Register) -> None:
        def add(name: str, offset: int, write: Callable[[int], None] | None = None) -> Register:
            address = 0x40000000 + 0x400 * (n - 2) + offset
            return bus.add(Register(f"TIM{n}_{name}", address, write=write, gate=(clocks, n - 2)))

        self._control, self._enabled = add("CR1", 0), add("CCER", 0x20)
        self._modes = add("CCMR1", 0x18), add("CCMR2", 0x1C)
        self._prescaler, self._reload = add("PSC", 0x28), add("ARR", 0x2C)
        self._compares = [add(f"CCR{k + 1}", 0x34 + 4 * k) for k in range(4)]
        add("EGR", 0x14)

    def duty(self, k: int) -> float | None:
        if self._enabled.field(4 * k, 2) != 1:
            return None
        if self._modes[k // 2].field(8 * (k % 2), 8) & 0x73 != 0x60:
            return 0.0
        return min(1.0, self._compares[k].field(0, 16) / (self._reload.field(0, 16) + 1))

    def rate(self, clock_hz: float) -> float:
        counts = (self._prescaler.field(0, 16) + 1) * (self._reload.field(0, 16) + 1)
        return self._control.field(0) * clock_hz / counts


class Stm32f103Pins:
    def __init__(
        self,
        bus: Bus,
        outside: Outside,
        apb1: Register,
        apb2: Register,
        timer_hz: Callable[[], float],
        adc_hz: Callable[[], float],
    ) -> None:
        self._outside, self._timer_hz, self._adc_hz = outside, timer_hz, adc_hz
        add = bus.add
        self._settings: list[Register] = []
        self._latch = [0, 0, 0]
        for n, port in enumerate("ABC"):
            base, gate = 0x40010800 + 0x400 * n, (apb2, 2 + n)
            for name, offset in (("CRL", 0), ("CRH", 4)):
                register = Register(f"GPIO{port}_{name}", base + offset, 0x44444444, gate=gate)
                self._settings.append(add(register))
            add(Register(f"GPIO{port}_IDR", base + 8, read=partial(self._read_port, n), gate=gate))
            write = partial(self._write_port, n)
            add(Register(f"GPIO{port}_BSRR", base + 0x10, write=write, gate=gate))

        gate = (apb2, 9)
        self._status = add(Register("ADC1_SR", 0x40012400, gate=gate))
        self._adc = add(Register("ADC1_CR2", 0x40012408, write=self._control_adc, gate=gate))
        add(Register("ADC1_SMPR2", 0x40012410, gate=gate))
        self._channel = add(Register("ADC1_SQR3", 0x40012434, gate=gate))
        self._result = add(Register("ADC1_DR", 0x4001244C, gate=gate))
        self._calibrated = False

        timers = {n: Timer(bus, n, apb1) for n in TIMER_PINS}
        self._pwm = {pin: (timers[n], k) for n in timers for k, pin in enumerate(TIMER_PINS[n])}

    def setting(self, pin: int) -> int:
        port, bit = divmod(pin, 32)
        return self._settings[2 * port + bit // 8].field(4 * (bit % 8), 4)

    def driven(self, pin: int) -> float | None:
        setting = self.setting(pin)
        if setting in (1, 2, 3):
            return float(self._latch[pin // 32] >> pin % 32 & 1)
        if setting in (9, 10, 11) and pin in self._pwm:
            timer, k = self._pwm[pin]
            return timer.duty(k)
        return None

    def pwm_hz(self, pin: int) -> float:
        return self._pwm[pin][0].rate(self._timer_hz())

    def _read_port(self, port: int) -> int:
        def is_high(bit: int) -> bool:
            pulled_up = self.setting(32 * port + bit) == 8 and bool(self._latch[port] >> bit & 1)
            return self._outside.is_high(32 * port + bit, pulled_up)

        return sum(is_high(bit) << bit for bit in range(16))

    def _write_port(self, port: int, value: int) -> None:
        self._latch[port] = self._latch[port] & ~(value >> 16) | value & 0xFFFF

    def _control_adc(self, value: int) -> None:
        self._calibrated |= bool(value & CALIBRATE and self._adc.field(0))
        self._adc.value = value & ~(CALIBRATE | RESET_CALIBRATION | START)
        if not value & START:
            return
        if self._adc.value != ON_AND_BY_SOFTWARE or not self._calibrated or self._adc_hz() > 14e6:
            raise EmulatorError("the ADC is off, not calibrated, or its clock is above 14 MHz")
        channel = self._channel.field(0, 5)
        if channel >= len(ANALOG_PINS) or self.setting(ANALOG_PINS[channel]) != 0:
            raise EmulatorError(f"the pin of ADC channel {channel} is not analog")
        self._result.value = self._outside.converted(ANALOG_PINS[channel], 12)
        self._status.value = 2
