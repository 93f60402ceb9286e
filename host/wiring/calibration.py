"""A straight line through two points, and the integers with which a board evaluates it."""

from fractions import Fraction
from math import floor, isfinite
from typing import NamedTuple

from codegen.errors import InputError

GAIN_LIMIT, BIAS_LIMIT = 2**30, 2**61
"""With |x| <= 2^31, x * gain + bias then stays within 2^62."""
MOST_SHIFT = 60


class Line(NamedTuple):
    x: tuple[float, float]
    y: tuple[float, float]

    def at(self, x: float) -> float:
        return self.y[0] + (x - self.x[0]) * (self.y[1] - self.y[0]) / (self.x[1] - self.x[0])

    @property
    def inverse(self) -> "Line":
        return Line(self.y, self.x)


class Scale(NamedTuple):
    """y = (x * gain + bias) >> shift, held to low..high. The fields are in the firmware's order."""

    bias: int
    gain: int
    low: int
    high: int
    shift: int

    def at(self, x: int) -> int:
        return min(max(x * self.gain + self.bias >> self.shift, self.low), self.high)


def integer_scale(line: Line, low: int, high: int, name: str) -> Scale:
    """Rounds to nearest. The gain's own rounding errs least midway between the two points."""
    too_far = InputError(f"the calibration of {name!r} is far outside the signal's range")
    if not all(map(isfinite, (*line.x, *line.y))) or line.x[0] == line.x[1]:
        raise too_far
    (x0, x1), (y0, y1) = map(Fraction, line.x), map(Fraction, line.y)
    for shift in range(MOST_SHIFT, -1, -1):
        gain = round((y1 - y0) / (x1 - x0) * 2**shift)
        bias = floor((y0 + y1 + 1) / 2 * 2**shift - gain * (x0 + x1) / 2)
        if abs(gain) <= GAIN_LIMIT and abs(bias) <= BIAS_LIMIT:
            return Scale(bias, gain, low, high, shift)
    raise too_far
