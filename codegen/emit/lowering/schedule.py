"""Groups a routine's operations into stages, each of which makes one pass over its elements."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from codegen.program import operations as ops
from codegen.program.checker import Range

ELEMENTWISE = (
    ops.Shift,
    ops.Multiply,
    ops.Divide,
    ops.Clamp,
    ops.Lookup,
    ops.Extreme,
    ops.Negative,
    ops.Select,
)
_UNARY = (ops.Shift, ops.Clamp, ops.Lookup, ops.Negative)


@dataclass(frozen=True)
class Link:
    """An operation with the proved ranges of its arguments and of its value."""

    position: int
    operation: ops.AnyOperation
    sources: tuple[Range, ...]
    range: Range


@dataclass(eq=False)
class Stage:
    """An operation, and the unary ones after it whose arguments nothing else reads."""

    head: Link
    chain: list[Link] = field(default_factory=list)

    @property
    def last(self) -> Link:
        return self.chain[-1] if self.chain else self.head

    @property
    def size(self) -> int:
        return self.head.operation.size

    @property
    def title(self) -> str:
        links = (self.head, *self.chain)
        return next((link.operation.stage for link in links if link.operation.stage), "value")

    def notes(self) -> list[str]:
        """The equation and the ranges, for a reader of the emitted code."""
        steps = ", then ".join(_equation(link) for link in (self.head, *self.chain))
        ranges = [f"values {_span(self.last.range)}"]
        if isinstance(self.head.operation, ops.Dot) and self.chain:
            ranges.insert(0, f"sums {_span(self.head.range)}")
        scale = np.abs(self.last.operation.scale)
        scales = dict.fromkeys(f"{end:.3g}" for end in (scale.min(), scale.max()))
        return [
            f"{self.size} value{'s' * (self.size > 1)}: {steps}.",
            f"Proved {', '.join(ranges)}; scale {'..'.join(scales)}.",
        ]


def schedule(
    operations: Sequence[ops.AnyOperation], ranges: Sequence[Range], result: int
) -> list[Stage]:
    readers = Counter([result, *(arg for operation in operations for arg in operation.args)])
    stages: list[Stage] = []
    open_stages: dict[int, Stage] = {}
    for position, operation in enumerate(operations):
        sources = tuple(ranges[arg] for arg in operation.args)
        link = Link(position, operation, sources, ranges[position])
        if isinstance(operation, _UNARY) and operation.args[0] in open_stages:
            stage = open_stages[operation.args[0]]
            stage.chain.append(link)
        else:
            stages.append(stage := Stage(link))
        if readers[position] == 1 and isinstance(operation, (ops.Sum, *ELEMENTWISE)):
            open_stages[position] = stage
    return stages


def _span(values: Range) -> str:
    return f"{values.low.min()}..{values.high.max()}"


def _products(operation: ops.Sum) -> str:
    count = operation.weights.shape[1]
    return "weight * x" if count == 1 else f"{count} terms of weight * x"


def _equation(link: Link) -> str:
    match operation := link.operation:
        case ops.Dot():
            return f"bias + {_products(operation)}"
        case ops.WideDot():
            return f"(bias + {_products(operation)}) / 2^shift in 64 bits, rounded"
        case ops.Shift():
            return "x / 2^shift, rounded"
        case ops.Multiply():
            return "a * b / 2^shift, rounded"
        case ops.Divide():
            return "a * 2^shift / b, rounded"
        case ops.Clamp():
            return "flagged clamp" if operation.flag else "clamp"
        case ops.Lookup():
            return "interpolate a table"
        case ops.Extreme():
            return "larger of a and b" if operation.largest else "smaller of a and b"
        case ops.Negative():
            return "1 if below 0, else 0"
        case ops.Loop():
            return f"value carried through {operation.count} passes"
        case _:
            return operation.op
