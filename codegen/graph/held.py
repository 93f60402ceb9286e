"""The limits that a graph's own constants put on its result, whatever comes in."""

import numpy as np

from codegen.graph import nodes
from codegen.graph.enclose import Ends


def held_to(graph: nodes.Graph) -> Ends:
    """From clips and constants, through sums, extremes and choices. Elsewhere they are infinite."""
    found: list[Ends] = []
    for node in graph.nodes:
        found.append(_ends(node, [found[arg] for arg in node.args]))
    return found[-1]


def _ends(node: nodes.AnyNode, args: list[Ends]) -> Ends:
    match node:
        case nodes.Affine():
            ends, terms = np.hstack([np.empty((2, 0)), *args]), node.weights.tocoo()
            products = np.sort(terms.data * ends[:, terms.col], axis=0)
            low, high = (node.bias + np.bincount(terms.row, side, node.size) for side in products)
        case nodes.Clip():
            low, high = np.clip(args[0], node.low, node.high)
        case nodes.Extreme():
            low, high = (np.maximum if node.largest else np.minimum)(args[0], args[1])
        case nodes.Select():
            low, high = np.minimum(args[1][0], args[2][0]), np.maximum(args[1][1], args[2][1])
        case nodes.Index():
            lows, highs = (ends.reshape(-1, node.size) for ends in args[0])
            low, high = lows.min(axis=0), highs.max(axis=0)
        case _:
            low, high = np.full(node.size, -np.inf), np.full(node.size, np.inf)
    return low, high
