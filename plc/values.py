"""A checked expression: its Python code, its SCL type and the range that it is known to lie in."""

import math
from dataclasses import dataclass

from codegen.plc import datatypes as t
from codegen.plc.errors import SclError
from codegen.plc.writer import Writer


@dataclass(frozen=True, slots=True)
class Value:
    """`low` and `high` serve only to leave out run-time checks that cannot fail."""

    code: str
    type: t.DataType
    low: int = 0
    high: int = 0


@dataclass(frozen=True, slots=True)
class Untyped:
    """A bare literal, which takes the type of what stands beside it."""

    number: t.Scalar


Operand = Value | Untyped


def unknown(code: str, kind: t.DataType) -> Value:
    """Any value of the type."""
    if isinstance(kind, t.Elementary):
        return Value(code, kind, kind.low, kind.high)
    return Value(code, kind)


def known(number: t.Scalar, kind: t.DataType) -> Value:
    if isinstance(number, int):
        return Value(f"({number})", kind, number, number)
    if not math.isfinite(number):
        raise SclError(f"the literal does not fit {kind}")
    return Value(f"({number!r})", kind)


def convert(operand: Operand, kind: t.DataType) -> Value:
    """The implicit conversion of an assignment, an argument or an operand."""
    if isinstance(operand, Untyped):
        number = t.fit(operand.number, kind)
        if isinstance(kind, t.Elementary) and number == kind.low < 0:
            raise SclError(f"the most negative {kind} is unconfirmed as a literal in code")
        return known(number, kind)
    if not t.widens(operand.type, kind):
        raise SclError(f"{operand.type} does not convert implicitly to {kind}")
    if kind in (t.REAL, t.LREAL) and operand.type not in (t.REAL, t.LREAL):
        return Value(f"float({operand.code})", kind)
    return Value(operand.code, kind, operand.low, operand.high)


def require(operand: Operand, user: str, *kinds: str) -> tuple[Value, t.Elementary]:
    """The operand and its type, which must be of one of these kinds."""
    if isinstance(operand, Untyped):
        raise SclError(f"{user} needs a typed value; put {operand.number} in VAR CONSTANT")
    if not isinstance(operand.type, t.Elementary) or operand.type.kind not in kinds:
        raise SclError(f"{user} takes {' or '.join(kinds)}, not {operand.type}")
    return operand, operand.type


def checked(out: Writer, code: str, kind: t.Elementary, low: int, high: int) -> Value:
    """A whole number in `low..high` that must fit `kind`."""
    if kind.low <= low and high <= kind.high:
        return Value(f"({code})", kind, low, high)
    name = out.store(code)
    tests = [f"{name} < {kind.low}"] * (low < kind.low)
    tests += [f"{name} > {kind.high}"] * (high > kind.high)
    out.add(f"if {' or '.join(tests)}: overflow({name}, {kind.name!r})")
    return Value(name, kind, *(min(max(end, kind.low), kind.high) for end in (low, high)))
