"""What the kernels share: the layer as a function, and Winograd's identity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from codegen.arrays import Ints
from codegen.emit import tree as t
from codegen.emit.c.printer import Text
from codegen.emit.lowering.schedule import Stage
from codegen.emit.lowering.scope import Lane, Scope, Vector, elements
from codegen.emit.lowering.sums import Sum

LARGEST_WEIGHT = 32767
LEAST_DENSITY = 0.5
BLOCK_ROWS = 7
"""Sums held in registers at once by the kernels that have their weights in the code.

That makes twelve registers in all. Clang cannot always find thirteen beside a frame pointer.
"""


@dataclass(frozen=True)
class Layer:
    """A dense stage that is being written as a function from `argument` to `result`."""

    scope: Scope
    name: str
    form: Sum
    argument: t.Buffer
    result: t.Buffer
    value: t.Variable

    def finish(self, lane: Lane, total: str, index: t.Expression) -> list[t.Statement]:
        """Takes a row from its finished sum, which is C of type uint32_t, to the result."""
        lane.body.append(Text(f"{{0}} = (int32_t)({total});", (self.value,)))
        value = self.form.finish(lane, self.value)
        return [*lane.body, t.Assign(t.Element(self.result, index), value)]

    def finish_block(self, rows: Sequence[int], correction: str = "") -> list[t.Statement]:
        """For rows whose sums are in `sums`, with their own constants as literals."""
        statements = []
        for k, row in enumerate(rows):
            lane = Lane(self.scope, np.array([row]), self.value)
            statements += self.finish(lane, f"sums[{k}]{correction}", t.Number(row))
        return statements


Kernel = Callable[[Layer], list[t.Statement]]


def dense_form(stage: Stage, width: int) -> Sum | None:
    """The stage's sums as a full matrix, if a kernel can and should take them."""
    form = Sum.of(stage)
    if form.is_wide or width < 2 or form.weights.shape[1] < width * LEAST_DENSITY:
        return None
    if form.columns is not None:
        weights = np.zeros((stage.size, width), dtype=np.int64)
        np.add.at(weights, (np.arange(stage.size)[:, np.newaxis], form.columns), form.weights)
        form = replace(form, weights=weights, columns=None)
    return form if np.abs(form.weights).max() <= LARGEST_WEIGHT else None


def call_kernel(scope: Scope, stage: Stage, form: Sum, x: Vector, kernel: Kernel) -> Vector:
    name = scope.names.claim(f"{stage.title}_kernel")
    argument, result = t.Buffer("argument", len(x)), t.Buffer("result", stage.size)
    layer = Layer(scope.sibling(), name, form, argument, result, t.Variable("value"))
    body: list[t.Statement] = [t.Section(kernel(layer), stage.title, stage.notes())]
    function = t.Function(name, body, argument, result, is_kernel=True)
    source = scope.whole(f"{stage.title}_source", x)
    target = scope.buffer(stage.title, stage.size)
    scope.body.append(t.Call(target, function, source))
    return elements(target)


def winograd_start(bias: Ints, weights: Ints) -> Ints:
    """The bias, less the products of weights that (x0 + w1) * (x1 + w0) brings in, modulo 2^32."""
    paired = weights[:, : weights.shape[1] // 2 * 2].astype(np.uint32)
    return as_word(bias - (paired[:, ::2] * paired[:, 1::2]).sum(axis=1, dtype=np.int64))


def as_word(values: Ints) -> Ints:
    """The signed 32-bit numbers with the same low bits."""
    return values.astype(np.int32).astype(np.int64)


def starts(values: Ints) -> Text:
    """Gives `sums` their first values."""
    words = values.astype(np.uint32).tolist()
    return Text(
        "\n".join(f"sums[{k}] = {word}u;" for k, word in enumerate(words)), size=8 * len(words)
    )
