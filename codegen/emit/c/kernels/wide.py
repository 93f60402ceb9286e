"""The table kernel for 64-bit sums: Winograd's identity on two rows at once, which share loads."""

import numpy as np

from codegen.emit import tree as t
from codegen.emit.c.kernels.blocks import Unrolling, in_blocks
from codegen.emit.c.kernels.layer import Layer, as_word
from codegen.emit.c.printer import Text

BLOCK_ROWS = 2


def wide(layer: Layer, unrolling: Unrolling) -> list[t.Statement]:
    form, total = layer.form.less_weight_products(), t.Variable("total", wide=True)
    cross = f"const uint64_t cross = {{name}}_find_wide_cross({{0}}, {layer.argument.size});"
    statements: list[t.Statement] = [Text(cross, (layer.argument,), "wide", 40)]
    for blocks in in_blocks(layer, BLOCK_ROWS, unrolling):
        bias = form.bias[blocks.rows]
        halves = as_word(np.dstack([bias, bias >> 32]).reshape(len(bias), -1))
        body = blocks.add_up(form.weights[blocks.rows], halves, f"W{bias.shape[1]}")
        for k, (lane, index) in enumerate(blocks.lanes()):
            lane.body.append(Text(f"{{0}} = {{NAME}}_JOINED({2 * k}) - cross;", (total,), size=16))
            body += layer.store(lane, total, index)
        statements.append(blocks.loop(body))
    return statements
