"""Each stage of a program: its integer formats, and its share of each output's error."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from codegen.graph.stages import INPUT_ROUNDING
from codegen.program import operations as ops
from codegen.program.checker import Range, check
from codegen.program.program import Program
from codegen.quantize.shares import Kind, by_kind
from codegen.quantize.trace import NOISE

UNNAMED = "(unnamed)"
Shares = dict[str, dict[Kind, dict[str, float]]]
"""By output, kind and stage."""


class Share(NamedTuple):
    size: float
    outputs: list[str]


class Stage(NamedTuple):
    name: str
    shares: list[Share]
    """Of the outputs' errors, the largest first."""
    compared: list[Share]
    """Of the errors in what the outputs' decisions compare."""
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
    shares = {output.name: by_kind(output) for output in program.outputs}
    others = (name for own in shares.values() for kind in own.values() for name in kind)
    names = sorted(dict.fromkeys([*found, *others]), key=lambda name: name != INPUT_ROUNDING)
    return [_stage(program, name, found.get(name, ()), shares) for name in names]


def outputs_by_kind(program: Program) -> dict[str, list[str]]:
    """The outputs with each kind of share, the `exact` ones, and those with `partial` shares."""
    found = defaultdict[str, list[str]](list)
    for output in program.outputs:
        kinds: list[str] = [kind for kind, shares in by_kind(output).items() if shares]
        if output.error_bound is None and "estimated" in kinds:
            kinds = ["partial"]
        elif not {"estimated", "measured"} & {*kinds}:
            kinds.append("exact" if output.error_on_rows < NOISE * output.scale else "partial")
        for kind in kinds:
            found[kind].append(output.name)
    return dict(found)


def unconfirmed(program: Program) -> list[str]:
    """The outputs whose tolerance rests on a measurement by release 0.1.0.

    That could leave out points behind a comparison. Later releases are known by their shares.
    """
    kinds = [by_kind(output) for output in program.outputs if output.error_bound is None]
    if not kinds or any(own["measured"] or own["compared"] for own in kinds):
        return []
    return [o.name for o in program.outputs if o.error_bound is None or o.error_bound > o.tolerance]


def _shares(shares: Shares, stage: str, *kinds: Kind) -> list[Share]:
    alike = defaultdict[float, list[str]](list)
    for output, own in shares.items():
        for kind in (kind for kind in kinds if stage in own[kind]):
            alike[own[kind][stage]].append(output)
    return sorted(map(Share._make, alike.items()), reverse=True)


def _stage(
    program: Program, name: str, parts: Sequence[tuple[ops.AnyOperation, Range]], shares: Shares
) -> Stage:
    own, compared = (
        _shares(shares, name, "estimated", "measured"),
        _shares(shares, name, "compared"),
    )
    if not parts:
        return Stage(name or UNNAMED, own, compared)
    sums = [op for op, _ in parts if isinstance(op, ops.Sum)]
    tables = [program.tables[op.table] for op, _ in parts if isinstance(op, ops.Lookup)]
    last, reach = parts[-1]
    return Stage(
        name or UNNAMED,
        own,
        compared,
        values=last.size,
        weight_bits=max((_bits(abs(op.weights).max(initial=0)) for op in sums), default=None),
        sum_bits=max((64 if isinstance(op, ops.WideDot) else 32 for op in sums), default=None),
        segments=max((len(table.values) - 1 for table in tables), default=None),
        value_bits=_bits(reach.peak.max()),
        steps=(float(abs(last.scale).min()), float(abs(last.scale).max())),
    )


def _bits(peak: int) -> int:
    return int(peak).bit_length() + 1
