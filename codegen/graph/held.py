"""The clips in a folded graph that stand for limits which a user declared."""

from collections.abc import Iterator

import numpy as np

from codegen.arrays import Floats, Ints
from codegen.graph import nodes
from codegen.program.status import Status


def named_limits(graph: nodes.Graph) -> dict[str, int]:
    """The first clip of each PID and output. In a branch, a later one raises the flag for it."""
    names, found = _stages(graph, Status.OUTPUT_LIMITED), dict[str, int]()
    for number, node in enumerate(graph.nodes):
        if isinstance(node, nodes.Clip) and node.stage in names:
            found.setdefault(node.stage, number)
    return found


def last_clips(graph: nodes.Graph, element: int) -> Iterator[tuple[int, float, float]]:
    """The number and ends of each clip whose value is this element of the result, unchanged.

    It stops at a filter or a look-up table, whose last clip only takes off rounding.
    """
    number, filters = len(graph.nodes) - 1, _stages(graph, Status.SATURATED)
    while True:
        match node := graph.nodes[number]:
            case nodes.Affine():
                sources, places, weights = _terms(graph, node, element)
                if weights.tolist() != [1] or node.bias[element]:
                    return
                number, element = int(sources[0]), int(places[0])
            case nodes.Clip():
                is_rounding = node.stage in filters or _ends_a_table(graph, node, element)
                if is_rounding and node.flag != Status.OUTPUT_LIMITED:
                    return
                yield number, node.low[element], node.high[element]
                number = node.args[0]
            case _:
                return


def _stages(graph: nodes.Graph, flag: int) -> set[str]:
    return {n.stage for n in graph.nodes if isinstance(n, nodes.Clip) and n.flag == flag} - {""}


def _terms(graph: nodes.Graph, node: nodes.Affine, row: int) -> tuple[Ints, Ints, Floats]:
    """For each term of the row: the node that it reads, the element of that, and its weight."""
    starts = np.cumsum([0, *(graph.nodes[arg].size for arg in node.args)])
    terms = node.weights[[row]]
    which = np.searchsorted(starts, terms.indices, side="right") - 1
    return np.array(node.args, dtype=int)[which], terms.indices - starts[which], terms.data


def _ends_a_table(graph: nodes.Graph, clip: nodes.Clip, element: int) -> bool:
    """Whether it holds a sum of straight pieces to just the extremes of their corners."""
    if not isinstance(line := graph.nodes[clip.args[0]], nodes.Affine):
        return False
    sources, places, slopes = _terms(graph, line, element)
    if len(set(sources)) != 1 or not isinstance(pieces := graph.nodes[sources[0]], nodes.Clip):
        return False
    low, high = pieces.low[places], pieces.high[places]
    if not np.isfinite(high - low).all():
        return False
    corners = line.bias[element] + slopes @ low + np.cumsum([0, *slopes * (high - low)])
    return np.allclose([corners.min(), corners.max()], [clip.low[element], clip.high[element]])
