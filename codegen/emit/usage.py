"""What a step uses: its functions, tables and curves, and how wide their numbers are."""

import numpy as np

from codegen.arrays import Ints
from codegen.emit.tree import Call, Curve, Entry, Function, Table, walk


def functions(step: Function) -> list[Function]:
    """The step and all that it calls, each after those that it needs."""
    found: dict[Function, None] = {}
    for node in walk(step.body):
        if isinstance(node, Call) and node.function not in found:
            found |= dict.fromkeys(functions(node.function))
    return [*found, step]


def used_fields(bodies: list[Function]) -> dict[Table, dict[str, Ints]]:
    """The tables that these functions read, with only the fields that they read."""
    used: dict[Table, dict[str, Ints]] = {}
    for node in walk([function.body for function in bodies]):
        if isinstance(node, Entry):
            used.setdefault(node.table, {})[node.field] = node.table.fields[node.field]
    return used


def used_curves(bodies: list[Function]) -> list[Curve]:
    nodes = walk([function.body for function in bodies])
    return list(dict.fromkeys(node for node in nodes if isinstance(node, Curve)))


def bits_for(values: Ints) -> int:
    """The width of the narrowest signed type that holds the values."""
    peak = int(np.maximum(values, ~values).max(initial=0))
    return next(bits for bits in (8, 16, 32, 64) if peak.bit_length() < bits)
