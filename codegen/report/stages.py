"""Each stage of a program: its integer formats, and its share of each output's error."""

from collections.abc import Sequence
from typing import NamedTuple

from codegen.program import operations as ops
from codegen.program.checker import Range, check
from codegen.program.program import Program

UNNAMED = "(unnamed)"


class Stage(NamedTuple):
    name: str
    shares: list[tuple[str, float]]
    """By output, the largest first."""
    values: int | None = None
    weight_bits: int | None = None
    sum_bits: int | None = None
    segments: int | None = None
    """Of its largest table."""
    value_bits: int | None = None
    steps: tuple[float, float] | None = None
    """The least and the largest real size of one code of its result."""


def stages(program: Program) -> list[Stage]:
    """In order, routines first. A source of error that is no stage has a row with no format."""
    proof, found = check(program), dict[str, list[tuple[ops.AnyOperation, Range]]]()
    bodies = *(routine.operations for routine in program.routines), program.operations
    for body, ranges in zip(bodies, (*proof.routines, proof.step), strict=True):
        for operation, reach in zip(body, ranges, strict=True):
            if operation.size and not isinstance(operation, ops.Read | ops.Constant | ops.Gather):
                found.setdefault(operation.stage, []).append((operation, reach))
    others = (name for output in program.outputs for name in output.error_shares)
    names = sorted(dict.fromkeys([*found, *others]), key=lambda name: name != "input rounding")
    return [_stage(program, name, found.get(name, ())) for name in names]


def _stage(program: Program, name: str, parts: Sequence[tuple[ops.AnyOperation, Range]]) -> Stage:
    shares = [(o.name, o.error_shares[name]) for o in program.outputs if name in o.error_shares]
    shares.sort(key=lambda share: -share[1])
    if not parts:
        return Stage(name or UNNAMED, shares)
    sums = [op for op, _ in parts if isinstance(op, ops.Sum)]
    tables = [program.tables[op.table] for op, _ in parts if isinstance(op, ops.Lookup)]
    last, reach = parts[-1]
    return Stage(
        name or UNNAMED,
        shares,
        values=last.size,
        weight_bits=max((_bits(abs(op.weights).max(initial=0)) for op in sums), default=None),
        sum_bits=max((64 if isinstance(op, ops.WideDot) else 32 for op in sums), default=None),
        segments=max((len(table.values) - 1 for table in tables), default=None),
        value_bits=_bits(reach.peak.max()),
        steps=(float(abs(last.scale).min()), float(abs(last.scale).max())),
    )


def _bits(peak: int) -> int:
    return int(peak).bit_length() + 1
