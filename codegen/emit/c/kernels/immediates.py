"""Cortex-M3's speed form: Winograd's identity with the weights as the immediates of additions.

(x0 + w1) * (x1 + w0) is x0 * w0 + x1 * w1, plus x0 * x1, which all rows share, plus w0 * w1, which
is constant. So two additions and one multiply-accumulate, four cycles, make two products.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from codegen.arrays import Ints
from codegen.emit import tree as t
from codegen.emit.c.kernels.layer import BLOCK_ROWS, Layer, starts, winograd_start
from codegen.emit.c.printer import Text

LARGEST_IMMEDIATE = 4095
"""A larger weight takes a second addition."""
MOST_LARGE_WEIGHTS = 0.75
"""Beyond this share of them, the packed kernel is as fast."""
TALL_ROWS, THIN_COLUMNS = 384, 16
"""A layer this tall and thin, such as a kernel machine's, gains a tenth for 5 times the flash."""


class Shape(NamedTuple):
    """One variant of the macros."""

    rows: int
    finds_cross: bool
    """A layer's first block also sums x0 * x1, in the register that one more row would take."""
    has_large_weights: bool

    @property
    def label(self) -> str:
        return f"{self.rows}{'X' * self.finds_cross}{'L' * self.has_large_weights}"


def pays(weights: Ints) -> bool:
    if len(weights) > TALL_ROWS and weights.shape[1] < THIN_COLUMNS:
        return False
    return bool((np.abs(weights) > LARGEST_IMMEDIATE).mean() <= MOST_LARGE_WEIGHTS)


def immediates(layer: Layer) -> list[t.Statement]:
    weights = layer.form.weights
    start = winograd_start(layer.form.bias, weights)
    body: list[t.Statement] = [Text(f"uint32_t sums[{min(BLOCK_ROWS, len(weights))}], cross = 0;")]
    edges = [0, *range(BLOCK_ROWS - 1, len(weights), BLOCK_ROWS), len(weights)]
    for first, end in pairwise(edges):
        body += [starts(start[first:end]), _block(layer, weights[first:end], first == 0)]
        body += layer.finish_block(range(first, end), " - cross")
    return body


def _block(layer: Layer, weights: Ints, is_first: bool) -> Text:
    rows, columns = weights.shape
    large = int((np.abs(weights) > LARGEST_IMMEDIATE).sum())
    shape = Shape(rows, is_first, large > 0)
    lines = [f"{{NAME}}_SUMS{shape.label}({columns},"]
    for column in range(0, columns, 2):
        listed = ",".join(map(str, weights[:, column : column + 2].ravel().tolist()))
        macro = "PAIR" if column + 1 < columns else "LAST"
        lines.append(f"    {{NAME}}_{macro}{shape.label}({listed})")
    size = (columns + 1) // 2 * (12 * rows + 4 + 4 * is_first) + 4 * large
    return Text("\n".join([*lines, ");"]), (layer.argument,), shape, size)
