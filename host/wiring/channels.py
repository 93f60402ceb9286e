"""One binding as the firmware's table holds it: where it is, and its calibration in integers."""

import math
from dataclasses import dataclass

import numpy as np

from codegen.errors import InputError
from codegen.host.wiring.calibration import Line, Scale, integer_scale
from codegen.host.wiring.claims import PinClaims
from codegen.host.wiring.drive import TARGET_VELOCITY, Drive, Object
from codegen.program.signals import Signal, encode
from codegen.program.status import INT_MAX
from codegen.project.bindings import Binding, InputBinding, OutputBinding, ReadingBinding
from codegen.targets.pins import DAC_BITS, SUPPLY_VOLTS

ANY_INTEGER = (-INT_MAX - 1, INT_MAX)
FULL_SCALE = {"adc": SUPPLY_VOLTS, "dac": SUPPLY_VOLTS, "pwm": 1.0, "gpio": 1.0}
"""`raw` at a pin's supply: volts, duty or level."""
RAIL_VOLTS = 0.05
"""An ADC this near to a rail that no value in range reaches has lost its sensor."""
READING_STEPS = 1e5


@dataclass(frozen=True)
class Channel:
    binding: Binding
    signal: Signal
    where: int
    """For a pin, its number and above that its channel; for a function, the function's number."""
    scale: Scale

    @property
    def kind(self) -> str:
        return self.binding.kind

    @property
    def pin(self) -> int:
        return self.where & 0xFF


@dataclass(frozen=True)
class Sensor(Channel):
    valid: tuple[int, int] = ANY_INTEGER


@dataclass(frozen=True)
class Actuator(Channel):
    output: int

    @property
    def safe(self) -> int:
        return self.scale.at(self.signal.default)


def calibration(binding: Binding) -> Line:
    """From `raw` to the signal's unit."""
    raw = binding.raw or (0.0, FULL_SCALE[binding.kind])
    return Line(raw, binding.value or (0.0, 1.0))


def reading_signal(binding: ReadingBinding) -> Signal:
    """Its scale is a power of ten, finer than a count of any ADC."""
    low, high = sorted(calibration(binding).y)
    scale = 10.0 ** math.floor(math.log10(max(high - low, -low, high) / READING_STEPS))
    return Signal(
        name=binding.name,
        unit=binding.unit,
        scale=scale,
        low=math.floor(low / scale),
        high=math.ceil(high / scale),
    )


class Channels:
    """Makes a board's channels. `functions` gathers the user's, numbered in order."""

    def __init__(self, pins: PinClaims, drive: Drive | None, pwm_top: int) -> None:
        self._pins, self._drive = pins, drive
        self._counts = {"adc": 2**pins.pinout.adc_bits, "dac": 2**DAC_BITS}
        self._counts |= {"pwm": pwm_top, "gpio": 1}
        self.functions: list[str] = []

    def sensor(self, binding: InputBinding, signal: Signal) -> Sensor:
        if binding.host:
            return Sensor(binding, signal, 0, Scale(0, 0, 0, 0, 0))
        if binding.constant is not None:
            code = int(encode([signal], np.array([binding.constant]))[0])
            if not signal.low <= code <= signal.high:
                raise InputError(f"the constant for {signal.name!r} is outside its range")
            return Sensor(binding, signal, 0, Scale(0, 0, code, code, 0))
        scale = integer_scale(self._to_code(binding, signal), -INT_MAX, INT_MAX, signal.name)
        return Sensor(binding, signal, self._where(binding), scale, self._valid(binding, signal))

    def actuator(self, binding: OutputBinding, signal: Signal, output: int) -> Actuator:
        where, line = self._where(binding), self._to_code(binding, signal).inverse
        least, most = Object.of(binding).limits if binding.canopen else ANY_INTEGER
        low, high = sorted(round(count) for count in line.y)
        if binding.dac:
            high = min(high, 2**DAC_BITS - 1)
        if low < max(least, -INT_MAX) or high > min(most, INT_MAX):
            raise InputError(f"raw does not fit the integer that {signal.name!r} is written to")
        made = Actuator(binding, signal, where, integer_scale(line, low, high, signal.name), output)
        if binding.canopen == TARGET_VELOCITY and made.safe:
            raise InputError(f"{signal.name!r} is a drive's velocity, so its safe value must be 0")
        codes = (signal.low, signal.high, signal.default)
        if signal.low < signal.high and len({made.scale.at(code) for code in codes}) == 1:
            raise InputError(
                f"{signal.name!r} runs from {signal.in_units(signal.low):g} to "
                f"{signal.in_units(signal.high):g}, so with this `value` its {binding.kind} would "
                "never change. `value` is in the output's own unit"
            )
        return made

    def _per_raw(self, kind: str) -> float:
        """The hardware's counts in one unit of `raw`."""
        return self._counts[kind] / FULL_SCALE[kind] if kind in FULL_SCALE else 1.0

    def _to_code(self, binding: Binding, signal: Signal) -> Line:
        (raw0, raw1), values = calibration(binding)
        if (most := FULL_SCALE.get(binding.kind)) and not (0 <= raw0 <= most and 0 <= raw1 <= most):
            unit = "a duty" if binding.kind == "pwm" else "in volts at the pin"
            raise InputError(f"raw for {signal.name!r} is {unit}, from 0 to {most:g}")
        code0, code1 = ((value - signal.offset) / signal.scale for value in values)
        per_raw = self._per_raw(binding.kind)
        return Line((raw0 * per_raw, raw1 * per_raw), (code0, code1))

    def _where(self, binding: Binding) -> int:
        kind, pinout = binding.kind, self._pins.pinout
        if binding.function:
            self.functions.append(binding.function)
            return len(self.functions) - 1
        if binding.canopen and self._drive:
            sent = isinstance(binding, OutputBinding)
            pdos = self._drive.commands if sent else self._drive.feedback
            return Drive.place(pdos, Object.of(binding))
        pin = self._pins.claim(getattr(binding, kind), kind, repr(binding.name))
        return pin | {"adc": pinout.adc, "pwm": pinout.pwm}.get(kind, {}).get(pin, 0) << 8

    def _valid(self, binding: InputBinding, signal: Signal) -> tuple[int, int]:
        low, high = sorted(binding.valid or (-math.inf, math.inf))
        line = calibration(binding)
        beyond_rails = binding.adc and binding.valid and not 0 <= low <= high <= SUPPLY_VOLTS
        if beyond_rails or high < min(line.x) or low > max(line.x):
            volts = f": volts at the pin, from 0 to {SUPPLY_VOLTS:g}" if binding.adc else ""
            raise InputError(
                f"valid for {signal.name!r} must overlap raw, and is in its units{volts}"
            )
        if binding.adc and not binding.valid:
            ends = [line.inverse.at(signal.in_units(code)) for code in (signal.low, signal.high)]
            if min(*ends, *line.x) >= 2 * RAIL_VOLTS:
                low = RAIL_VOLTS
            if max(*ends, *line.x) <= SUPPLY_VOLTS - 2 * RAIL_VOLTS:
                high = SUPPLY_VOLTS - RAIL_VOLTS
        counts = np.clip(np.array([low, high]) * self._per_raw(binding.kind), *ANY_INTEGER)
        return math.floor(counts[0]), math.ceil(counts[1])
