"""What the table kernels share: a loop over blocks of rows, with a loop over their words inside."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from codegen.arrays import Ints
from codegen.emit import tree as t
from codegen.emit.c.kernels.layer import Layer
from codegen.emit.c.printer import Text
from codegen.emit.c.tables import WORDS
from codegen.emit.folding import plus, times
from codegen.emit.lowering.scope import ROW, Lane

BYTES_PER_WORD_OF_A_STEP = 15


class Unrolling(NamedTuple):
    """The steps, of two columns each, in one pass of the inner loop. A larger table gets more."""

    fewest: int
    most: int
    words_per_step: int = 512
    """Unless more are asked for, a step's code is 3 % of the table that earns it."""

    def steps(self, words: int) -> int:
        return min(max(words // self.words_per_step, self.fewest), self.most)


class Blocks:
    """Rows that are summed side by side. Each line of `rows` is one pass of the outer loop."""

    def __init__(self, layer: Layer, rows: Ints, unrolling: Unrolling) -> None:
        self.rows, self._layer, self._unrolling = rows, layer, unrolling
        self._table = layer.scope.table(layer.name)
        self._counter = ROW if len(rows) > 1 else t.Number(0)

    def add_up(self, words: Ints, start: Ints, label: str) -> list[t.Statement]:
        """Fills `sums` by the macros whose names end in `label`.

        For each block, `words` has one or two lines with a word for each input.
        """
        count, lines, columns = words.shape
        in_order = [words[:, :, k : k + 2].reshape(count, -1) for k in range(0, columns, 2)]
        self._table.add(WORDS, np.hstack(in_order))
        self._table.add("start", start)
        sums = range(start.shape[1])
        firsts = ", ".join(f"(uint32_t){{{k + 1}}}" for k in sums)
        entries = [t.Entry(self._table, "start", self._counter, t.Number(k)) for k in sums]
        opening = Text(
            f"const int32_t *x = argument, *word = {{0}};\nuint32_t sums[] = {{{{{firsts}}}}};",
            (t.Entry(self._table, WORDS, self._counter), *entries),
            size=16 * lines,
        )
        return [opening, _inner_loop(columns, lines, label, self._unrolling.steps(words.size))]

    def lanes(self) -> Iterator[tuple[Lane, t.Expression]]:
        """Each row of a block, with its place in the result."""
        first = times(t.Number(self.rows.shape[1]), self._counter)
        for k, rows in enumerate(self.rows.T):
            lane = Lane(self._layer.scope, rows, self._layer.value, self._table, str(k))
            yield lane, plus(first, t.Number(int(rows[0])))

    def loop(self, body: list[t.Statement]) -> t.Statement:
        return t.For(body, ROW, len(self.rows)) if len(self.rows) > 1 else t.Braces(body)


def in_blocks(layer: Layer, height: int, unrolling: Unrolling) -> Iterator[Blocks]:
    """The whole blocks, and then the rows that are left, which run only once."""
    rows = len(layer.form.weights)
    whole = rows // height * height
    if whole:
        yield Blocks(layer, np.arange(whole).reshape(-1, height), unrolling)
    if whole < rows:
        short = unrolling._replace(most=max(1, unrolling.fewest // 4))
        yield Blocks(layer, np.arange(whole, rows)[np.newaxis], short)


def _inner_loop(columns: int, lines: int, label: str, unrolling: int) -> Text:
    pairs = columns // 2
    passes = -(-pairs // unrolling) if pairs > unrolling + 1 else 1
    steps, rest = divmod(pairs, passes)
    if rest > 1:
        steps = unrolling
        passes, rest = divmod(pairs, steps)

    def run(count: int) -> str:
        return f"{{NAME}}_RUN{2 * lines}({' '.join([f'{{NAME}}_STEP{label}'] * count)});"

    code = [run(steps)]
    if passes > 1:
        code = ["do {{", f"    {code[0]}", f"}}}} while (x != argument + {2 * steps * passes});"]
    code += [run(rest)] * (rest > 0) + [f"{{NAME}}_ODD{label}"] * (columns % 2)
    size = (steps + rest + columns % 2) * 2 * lines * BYTES_PER_WORD_OF_A_STEP + 12
    return Text("\n".join(code), helper="blocks", size=size)
