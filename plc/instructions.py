"""The typing and arithmetic of the built-in instructions and the explicit conversions."""

from codegen.plc import datatypes as t
from codegen.plc.errors import SclError
from codegen.plc.values import Operand, Untyped, Value, checked, convert, require, unknown
from codegen.plc.writer import Writer

SELECTIONS = ("MIN", "MAX", "LIMIT", "SEL")
PARAMETERS: dict[str, list[str | None]] = {
    "ABS": [None],
    "ROUND": [None],
    "TRUNC": [None],
    "SHR": ["IN", "N"],
    "SHL": ["IN", "N"],
    "MIN": ["IN1", "IN2"],
    "MAX": ["IN1", "IN2"],
    "LIMIT": ["MN", "IN", "MX"],
    "SEL": ["G", "IN0", "IN1"],
}

Arguments = list[tuple[str | None, Operand]]


def instruction(out: Writer, name: str, arguments: Arguments) -> Value:
    source, is_conversion, target = name.partition("_TO_")
    if is_conversion:
        (operand,) = _in_order(name, [None], arguments)
        return _conversion(out, operand, t.elementary(source), t.elementary(target))
    base, _, suffix = name.partition("_")
    if base not in PARAMETERS:
        raise SclError(f"unknown or unsupported instruction {name}")
    operands = _in_order(name, PARAMETERS[base], arguments)
    named_type = t.elementary(suffix) if suffix else None
    if base in ("ROUND", "TRUNC"):
        return _to_integer(out, base, operands[0], named_type or t.DINT)
    if named_type:
        operands = [
            operand if parameter in ("G", "N") else convert(operand, named_type)
            for parameter, operand in zip(PARAMETERS[base], operands, strict=True)
        ]
    if base == "ABS":
        return _absolute(out, *operands)
    if base == "SEL":
        return _select(*operands)
    if base in ("SHR", "SHL"):
        return _shift(out, base, *operands)
    return _extreme(base, operands)


def _in_order(name: str, parameters: list[str | None], arguments: Arguments) -> list[Operand]:
    given = dict(arguments)
    if len(arguments) != len(parameters) or set(given) != set(parameters):
        form = ", ".join(f"{parameter} := ..." if parameter else "..." for parameter in parameters)
        raise SclError(f"write {name}({form})")
    return [given[parameter] for parameter in parameters]


def _one_type(name: str, operands: list[Operand], *kinds: str) -> tuple[list[Value], t.Elementary]:
    values, types = zip(*(require(operand, name, *kinds) for operand in operands), strict=True)
    if len(set(types)) > 1:
        raise SclError(f"{name} wants one type throughout, not {', '.join(map(str, types))}")
    return list(values), types[0]


def _extreme(name: str, operands: list[Operand]) -> Value:
    values, kind = _one_type(name, operands, "integer", "real")
    codes = [f"number({value.code})" if kind.kind == "real" else value.code for value in values]
    return unknown(f"{name.lower()}({', '.join(codes)})", kind)


def _select(condition: Operand, *choices: Operand) -> Value:
    (off, on), kind = _one_type("SEL", list(choices), "integer", "real", "bit string", "Bool")
    return unknown(f"({off.code}, {on.code})[{convert(condition, t.BOOL).code}]", kind)


def _absolute(out: Writer, operand: Operand) -> Value:
    value, kind = require(operand, "ABS", "integer", "real")
    return checked(out, f"abs({value.code})", kind, 0, max(-value.low, value.high))


def _shift(out: Writer, name: str, operand: Operand, count: Operand) -> Value:
    value, kind = require(operand, name, "integer", "bit string")
    if not isinstance(count, Untyped) and not t.widens(count.type, t.UDINT):
        raise SclError(f"N of {name} is an unsigned integer or a bare literal, not {count.type}")
    places = convert(count, t.UDINT)
    fewest, most = min(places.low, kind.bits), min(places.high, kind.bits)
    by = str(most) if fewest == most else f"min({places.code}, {kind.bits})"
    if name == "SHR":
        ends = [end >> n for end in (value.low, value.high) for n in (fewest, most)]
        return Value(f"({value.code} >> {by})", kind, min(ends), max(ends))
    if kind.low == 0:
        return unknown(f"({value.code} << {by} & {kind.high})", kind)
    ends = [end << n for end in (value.low, value.high) for n in (fewest, most)]
    return checked(out, f"{value.code} << {by}", kind, min(ends), max(ends))


def _to_integer(out: Writer, name: str, operand: Operand, kind: t.Elementary) -> Value:
    value, _ = require(operand, name, "real")
    if kind.kind != "integer":
        raise SclError(f"only an integer result of {name} is supported")
    function = "round" if name == "ROUND" else "int"
    return checked(out, f"{function}(finite({value.code}))", kind, kind.low - 1, kind.high + 1)


def _conversion(out: Writer, operand: Operand, source: t.Elementary, target: t.Elementary) -> Value:
    value = convert(operand, source)
    kinds = (source.kind, target.kind)
    same_width = source.bits == target.bits
    if kinds == ("real", "integer"):
        raise SclError(f"how {source} converts to {target} is unconfirmed; use ROUND or TRUNC")
    if source is not target and kinds in (("integer", "real"), ("real", "real")):
        return Value(f"round_real({value.code}, {out.bind(target)})", target)
    if same_width and kinds == ("real", "bit string"):
        return unknown(f"real_to_bits({value.code})", target)
    if same_width and kinds == ("bit string", "real"):
        return Value(f"bits_to_real({value.code})", target)
    if source is target or target is t.BOOL or "real" in kinds:
        raise SclError(f"the conversion of {source} to {target} is not supported")
    if same_width and "bit string" in kinds:
        # The bit pattern is kept, so the sign bit is no overflow.
        return unknown(
            f"(({value.code} - {target.low} & {(1 << target.bits) - 1}) + {target.low})", target
        )
    code = f"int({value.code})" if source is t.BOOL else value.code
    return checked(out, code, target, value.low, value.high)
