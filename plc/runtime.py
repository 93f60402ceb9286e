"""The helpers that translated code calls. Each refuses what a PLC would get wrong in silence."""

import math
import struct
from collections.abc import Callable
from typing import NoReturn

from codegen.plc.datatypes import REAL, Elementary, round_real
from codegen.plc.errors import SclError


class Watchdog:
    """Ends a call that makes too many loop passes, and has the clock that RUNTIME reads."""

    def __init__(self, limit: int, clock: Callable[[], float]) -> None:
        self.limit = self.left = limit
        self.clock = clock

    def restart(self) -> None:
        self.left = self.limit

    def charge(self, passes: int) -> None:
        self.left -= passes
        if self.left < 0:
            raise SclError(f"runaway loop: more than {self.limit:,} passes in one call")


def counter_values(start: int, end: int, step: int, kind: Elementary) -> range:
    if step == 0:
        raise SclError("runaway loop: the step is zero")
    values = range(start, end + (1 if step > 0 else -1), step)
    if values and not kind.low <= values[-1] + step <= kind.high:
        raise SclError(f"the counter would pass the end of {kind} after {values[-1]}")
    return values


def overflow(value: int, kind: str) -> NoReturn:
    raise SclError(f"overflow: {value} does not fit {kind}")


def bad_index(index: int, array: str) -> NoReturn:
    raise SclError(f"index {index} is outside {array}")


def divide(a: int, b: int) -> int:
    if b == 0:
        raise SclError("division by zero")
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def modulo(a: int, b: int) -> int:
    if b == 0:
        raise SclError("division by zero")
    if a < 0 or b < 0:
        raise SclError(f"the sign of {a} MOD {b} is unconfirmed; write a - a / b * b")
    return a % b


def real_result(result: float, a: float, b: float, kind: Elementary) -> float:
    """Rounding the double result again gives the correctly rounded Real for + - * and /."""
    if math.isinf(result) and math.isfinite(a) and math.isfinite(b):
        raise SclError(f"overflow: the result does not fit {kind}")
    return round_real(result, kind)


def number(value: float) -> float:
    if math.isnan(value):
        raise SclError("the result for NaN is not specified")
    return value


def finite(value: float) -> float:
    if not math.isfinite(value):
        raise SclError(f"{value} does not convert to an integer")
    return value


def limit(low: float, value: float, high: float) -> float:
    if low > high:
        return value
    return low if value < low else high if value > high else value


def real_to_bits(value: float) -> int:
    return int.from_bytes(struct.pack(">f", value))


def bits_to_real(bits: int) -> float:
    return round_real(struct.unpack(">f", bits.to_bytes(4))[0], REAL)
