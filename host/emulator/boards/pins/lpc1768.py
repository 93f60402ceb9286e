"""The LPC1768's pin selection, GPIO, ADC, DAC and PWM1."""

from collections.abc import Callable
from functools import partial

from codegen.host.emulator.boards.outside import Outside
from codegen.host.emulator.boards.registers import Bus, Register
from codegen.host.emulator.device import EmulatorError

ANALOG = {0: (23, 1), 1: (24, 1), 2: (25, 1), 3: (26, 1), 4: (62, 3), 5: (63, 3)}
"""Each ADC channel's pin and its function."""
DAC_PIN, FIRST_PWM_PIN = 26, 64
NO_PULL, PWM_RUNNING = 2, 0b1001


class Lpc1768Pins:
    """`clock_hz` gives a peripheral's clock from the place of its field in PCLKSEL0."""

    def __init__(
        self, bus: Bus, outside: Outside, power: Register, clock_hz: Callable[[int], float]
    ) -> None:
        self._outside, self._clock_hz = outside, clock_hz
        add = bus.add
        self._select = [add(Register(f"PINSEL{n}", 0x4002C000 + 4 * n)) for n in range(5)]
        self._pull = [add(Register(f"PINMODE{n}", 0x4002C040 + 4 * n)) for n in range(5)]
        self._direction, self._latch, gate = [], [0, 0, 0], (power, 15)
        for n, base in enumerate(range(0x2009C000, 0x2009C060, 0x20)):
            self._direction.append(add(Register(f"GPIO_DIR{n}", base, gate=gate)))
            add(Register(f"GPIO_PIN{n}", base + 0x14, read=partial(self._read_port, n), gate=gate))
            for name, offset, level in (("SET", 0x18, True), ("CLR", 0x1C, False)):
                write = partial(self._write_port, n, level)
                add(Register(f"GPIO_{name}{n}", base + offset, write=write, gate=gate))

        self._adc = add(Register("ADC_CR", 0x40034000, 1, write=self._convert, gate=(power, 12)))
        add(Register("ADC_GDR", 0x40034004, read=self._take_result, gate=(power, 12)))
        self._dac = add(Register("DAC_CR", 0x4008C000, write=self._write_dac))
        self._result = 0

        gate = (power, 6)
        self._timer = add(Register("PWM1_TCR", 0x40018004, gate=gate))
        self._prescaler = add(Register("PWM1_PR", 0x4001800C, gate=gate))
        self._on_match = add(Register("PWM1_MCR", 0x40018014, gate=gate))
        self._enabled = add(Register("PWM1_PCR", 0x4001804C, gate=gate))
        add(Register("PWM1_LER", 0x40018050, write=self._latch_matches, gate=gate))
        self._shadows = [
            add(Register(f"PWM1_MR{n}", 0x40018000 + offset, gate=gate))
            for n, offset in enumerate((0x18, 0x1C, 0x20, 0x24, 0x40, 0x44, 0x48))
        ]
        self._matches = [0] * 7

    def function(self, pin: int) -> int:
        return self._select[pin // 16].field(2 * (pin % 16), 2)

    def driven(self, pin: int) -> float | None:
        function, (port, bit) = self.function(pin), divmod(pin, 32)
        if function == 0:
            return float(self._latch[port] >> bit & 1) if self._direction[port].field(bit) else None
        if (pin, function) == (DAC_PIN, 2):
            return self._dac.field(6, 10) / 1024
        channel = pin - FIRST_PWM_PIN + 1
        if function != 1 or not 1 <= channel <= 6:
            return None
        if not (self._enabled.field(8 + channel) and self._on_match.value == 2):
            return 0.0
        return min(1.0, self._matches[channel] / max(1, self._matches[0]))

    def pwm_hz(self, pin: int) -> float:
        running = self._timer.value == PWM_RUNNING
        return running * self._clock_hz(12) / (self._prescaler.value + 1) / self._matches[0]

    def _pull_of(self, pin: int) -> int:
        return self._pull[pin // 16].field(2 * (pin % 16), 2)

    def _read_port(self, port: int) -> int:
        pins = range(32 * port, min(32 * port + 32, 80))
        return sum(self._outside.is_high(pin, self._pull_of(pin) == 0) << pin % 32 for pin in pins)

    def _write_port(self, port: int, level: bool, bits: int) -> None:
        self._latch[port] = self._latch[port] | bits if level else self._latch[port] & ~bits

    def _convert(self, value: int) -> None:
        self._adc.value = value
        if self._adc.field(24, 3) != 1:
            return
        channel = self._adc.field(0, 8).bit_length() - 1
        if not self._adc.field(21) or self._clock_hz(24) / (self._adc.field(8, 8) + 1) > 13e6:
            raise EmulatorError("the ADC is off, or its clock is above 13 MHz")
        pin, function = ANALOG.get(channel, (0, -1))
        if self.function(pin) != function or self._pull_of(pin) != NO_PULL:
            raise EmulatorError(f"ADC channel {channel} lacks its pin, or the pin is pulled")
        self._result = 1 << 31 | channel << 24 | self._outside.converted(pin, 12) << 4

    def _take_result(self) -> int:
        result, self._result = self._result, self._result & ~(1 << 31)
        return result

    def _write_dac(self, value: int) -> None:
        if self.function(DAC_PIN) != 2:
            raise EmulatorError("the DAC is written before its pin is selected")
        self._dac.value = value

    def _latch_matches(self, bits: int) -> None:
        for n, shadow in enumerate(self._shadows):
            if bits >> n & 1:
                self._matches[n] = shadow.value
