"""The typing and arithmetic of SCL's operators. The operands set the width of the result."""

from codegen.plc import datatypes as t
from codegen.plc.errors import SclError
from codegen.plc.values import Operand, Untyped, Value, checked, convert, require, unknown
from codegen.plc.writer import Writer

COMPARISONS = {"=": "==", "<>": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_LOGIC = {"AND": "&", "OR": "|", "XOR": "^"}


def unary(out: Writer, operator: str, operand: Operand) -> Value:
    if operator == "NOT":
        value, kind = require(operand, operator, "Bool", "bit string")
        code = f"(not {value.code})" if kind is t.BOOL else f"({value.code} ^ {kind.high})"
        return unknown(code, kind)
    value, kind = require(operand, "a sign", "integer", "real")
    if operator == "+":
        return value
    if kind.kind == "real":
        return Value(f"(-{value.code})", kind)
    if kind.low == 0:
        raise SclError(f"{kind} cannot be negated")
    return checked(out, f"-{value.code}", kind, -value.high, -value.low)


def binary(out: Writer, operator: str, left: Operand, right: Operand) -> Value:
    common = _common_type(left, right)
    a, b = convert(left, common), convert(right, common)
    if operator in COMPARISONS:
        return _compare(out, operator, a, b)
    if operator in _LOGIC:
        # Both sides are evaluated: SCL is not known to short-circuit.
        _, kind = require(a, operator, "Bool", "bit string")
        return unknown(f"({a.code} {_LOGIC[operator]} {b.code})", kind)
    _, kind = require(a, operator, *(("integer",) if operator == "MOD" else ("integer", "real")))
    if kind.kind == "real":
        x, y = out.store(a.code), out.store(b.code)
        return Value(f"real_result({x} {operator} {y}, {x}, {y}, {out.bind(kind)})", kind)
    code, low, high = _integer(operator, a, b)
    return checked(out, code, kind, low, high)


def _common_type(left: Operand, right: Operand) -> t.DataType:
    typed = [operand.type for operand in (left, right) if not isinstance(operand, Untyped)]
    if not typed:
        raise SclError("an operation on two bare literals has no defined width; give one a type")
    both_integers = all(isinstance(one, t.Elementary) and one.kind == "integer" for one in typed)
    for kind in typed + ([t.INT, t.DINT] if both_integers else []):
        if all(t.widens(one, kind) for one in typed):
            return kind
    raise SclError(f"{typed[0]} and {typed[1]} do not mix; convert one explicitly")


def _compare(out: Writer, operator: str, a: Value, b: Value) -> Value:
    unordered = ("Bool", "bit string") if operator in ("=", "<>") else ()
    _, kind = require(a, operator, "integer", "real", *unordered)
    if operator == "<>" and kind.kind == "real":
        # Every comparison with NaN is false on the PLC, unlike IEEE 754's "not equal".
        x, y = out.store(a.code), out.store(b.code)
        return unknown(f"({x} < {y} or {x} > {y})", t.BOOL)
    return unknown(f"({a.code} {COMPARISONS[operator]} {b.code})", t.BOOL)


def _integer(operator: str, a: Value, b: Value) -> tuple[str, int, int]:
    """Python code for the exact result, and bounds on it."""
    if operator == "+":
        return f"{a.code} + {b.code}", a.low + b.low, a.high + b.high
    if operator == "-":
        return f"{a.code} - {b.code}", a.low - b.high, a.high - b.low
    if operator == "*":
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        return f"{a.code} * {b.code}", min(corners), max(corners)
    if operator == "MOD":
        plain = a.low >= 0 and b.low > 0
        code = f"{a.code} % {b.code}" if plain else f"modulo({a.code}, {b.code})"
        return code, 0, max(b.high - 1, 0)
    ends = [0, a.low, a.high] + ([-a.low, -a.high] if b.low < 0 else [])
    return f"divide({a.code}, {b.code})", min(ends), max(ends)
