"""The table kernel: Winograd's identity on words that each hold the weights of two rows.

With word = (b << 16) + a + 32768, the sum of word * x is row a's sum, plus row b's shifted by 16,
plus 32768 times the sum of x. Row b's own sum uses word >> 16, and the rest is then taken off. So
a weight costs half a load and is never unpacked.
"""

import numpy as np

from codegen.arrays import Ints
from codegen.emit import tree as t
from codegen.emit.c.kernels.layer import Layer, as_word, winograd_start
from codegen.emit.c.printer import Text
from codegen.emit.c.tables import WORDS
from codegen.emit.folding import plus, times
from codegen.emit.lowering.scope import ROW, Lane

BLOCK_ROWS = 4
BYTES_PER_ROW_OF_A_STEP = 14


def packed(layer: Layer, unrolling: int) -> list[t.Statement]:
    """`unrolling` is the most pairs of columns in one pass of the inner loop."""
    rows, columns = layer.form.weights.shape
    crosses = f"const {{name}}_crosses cross = {{name}}_find_crosses({{0}}, {columns});"
    body: list[t.Statement] = [Text(crosses, (layer.argument,), "packed", 80)]
    whole = rows // BLOCK_ROWS * BLOCK_ROWS
    if whole:
        body += _blocks(layer, np.arange(whole).reshape(-1, BLOCK_ROWS), unrolling)
    if whole < rows:
        body += _blocks(layer, np.arange(whole, rows)[np.newaxis], max(1, unrolling // 4))
    return body


def _blocks(layer: Layer, rows: Ints, unrolling: int) -> list[t.Statement]:
    """One pass for each line of `rows`."""
    count, height = rows.shape
    counter = ROW if count > 1 else t.Number(0)
    table = layer.scope.table(layer.name)
    words, start = _pack(layer.form.weights[rows], layer.form.bias[rows])
    table.add(WORDS, words)
    table.add("start", start)
    sums = start.shape[1]
    firsts = ", ".join(
        f"(uint32_t){{{k + 1}}} - cross.{'high' if k % 2 else 'low'}" for k in range(sums)
    )
    entries = [t.Entry(table, "start", counter, t.Number(k)) for k in range(sums)]
    body: list[t.Statement] = [
        Text(
            f"const int32_t *x = argument, *word = {{0}};\nuint32_t sums[] = {{{{{firsts}}}}};",
            (t.Entry(table, WORDS, counter), *entries),
            size=12 * sums,
        ),
        _inner_loop(layer.form.weights.shape[1], sums, unrolling),
    ]
    for k in range(height):
        lane = Lane(layer.scope, rows[:, k], layer.value, table, str(k))
        total = f"sums[{k}]" if k % 2 else f"sums[{k}] - (sums[{k + 1}] << 16)"
        index = plus(times(t.Number(BLOCK_ROWS), counter), t.Number(int(rows[0, k])))
        body += layer.finish(lane, total, index)
    return [t.For(body, ROW, count) if count > 1 else t.Braces(body)]


def _pack(weights: Ints, bias: Ints) -> tuple[Ints, Ints]:
    """Each block's words, in the order of their use, and the first values of its sums."""
    count, height, columns = weights.shape
    weights = np.pad(weights, ((0, 0), (0, height % 2), (0, 0))).reshape(-1, columns)
    bias = np.pad(bias, ((0, 0), (0, height % 2))).ravel()
    words = (weights[1::2] << 16) + weights[::2] + 32768
    low = winograd_start(bias[::2] + (bias[1::2] << 16), words)
    high = winograd_start(bias[1::2], weights[1::2])
    by_block = words.reshape(count, -1, columns)
    parts = [by_block[:, :, k : k + 2].reshape(count, -1) for k in range(0, columns, 2)]
    return as_word(np.hstack(parts)), np.stack([low, high], axis=1).reshape(count, -1)


def _inner_loop(columns: int, sums: int, unrolling: int) -> Text:
    pairs = columns // 2
    passes = -(-pairs // unrolling) if pairs > unrolling + 1 else 1
    steps, rest = divmod(pairs, passes)
    if rest > 1:
        steps = unrolling
        passes, rest = divmod(pairs, steps)

    def run(count: int) -> str:
        return f"{{NAME}}_RUN{sums}({' '.join([f'{{NAME}}_STEP{sums}'] * count)});"

    lines = [run(steps)]
    if passes > 1:
        lines = ["do {{", f"    {lines[0]}", f"}}}} while (x != argument + {2 * steps * passes});"]
    lines += [run(rest)] * (rest > 0) + [f"{{NAME}}_ODD{sums}"] * (columns % 2)
    size = (steps + rest + columns % 2) * (sums * BYTES_PER_ROW_OF_A_STEP + 4) + 12
    return Text("\n".join(lines), size=size)
