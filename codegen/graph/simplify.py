"""Passes that make a graph cheaper without changing its result."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from codegen.arrays import Bools, Floats
from codegen.graph import nodes
from codegen.graph.build import along_with, graph_of, join
from codegen.graph.enclose import intervals
from codegen.graph.stages import inherited, label
from codegen.graph.value import Value, affine, as_value
from codegen.program.status import Status

REQUANTISING_COST = 2
"""What keeping one element of an affine map as a value of its own costs, in products."""

ELEMENTWISE = (
    nodes.Clip
    | nodes.Function
    | nodes.Multiply
    | nodes.Divide
    | nodes.Extreme
    | nodes.Negative
    | nodes.Select
    | nodes.Approximate
)


def simplify(graph: nodes.Graph, signals: Sequence[str] = ()) -> nodes.Graph:
    """The graph that the integer program computes. Its result is always an affine node.

    `signals` names the result's elements. Every node gets a stage, except a result that belongs
    to no one stage: its rows go by their signals' names.
    """
    done: dict[str, nodes.Graph] = {}

    def visit(graph: nodes.Graph, routine: str) -> nodes.Graph:
        listed = list(graph.nodes)
        # Folding drops names, so the nodes that outlast it take theirs first.
        for i, (node, stage) in enumerate(zip(graph.nodes, inherited(graph, {}), strict=True)):
            if not isinstance(node, nodes.Affine):
                listed[i] = node = node.changed(stage=stage)
            if isinstance(node, nodes.Approximate):
                listed[i] = node.changed(args=(node.args[1], node.args[1]))
            elif isinstance(node, nodes.Call | nodes.Loop):
                key = node.op + node.body.digest
                if key not in done:
                    done[key] = visit(node.body, node.stage or node.op)
                listed[i] = node.changed(body=done[key])
        return _named(fold(_prune(fold(graph.changed(nodes=tuple(listed))))), routine, signals)

    return visit(graph, "")


def _named(graph: nodes.Graph, routine: str, signals: Sequence[str]) -> nodes.Graph:
    """What leads only to the result is named after the routine, or the signals that it feeds."""
    last = graph.nodes[-1]
    assert isinstance(last, nodes.Affine)
    known = {len(graph.nodes) - 1: routine}
    if signals and not routine:
        for arg, block in zip(last.args, split_columns(graph, last), strict=True):
            known[arg] = label([signals[row] for row in np.unique(block.tocoo().row)])
    named = zip(graph.nodes, inherited(graph, known, unread="status"), strict=True)
    return graph.changed(nodes=tuple(node.changed(stage=stage) for node, stage in named))


def _reports(node: nodes.AnyNode) -> bool:
    """Whether the node matters for its flag alone. A saturation that nothing reads does not."""
    if not isinstance(node, nodes.Clip) or not node.flag:
        return False
    return node.flag != Status.SATURATED or bool((node.low == node.high).all())


def split_columns(graph: nodes.Graph, node: nodes.Affine) -> list[sparse.csr_array]:
    """The block of the node's weights that belongs to each of its arguments."""
    ends = np.cumsum([0, *(graph.nodes[arg].size for arg in node.args)])
    return [node.weights[:, start:stop] for start, stop in pairwise(ends)]


def _merged(*sums: dict[int, sparse.csr_array]) -> dict[int, sparse.csr_array]:
    total: dict[int, sparse.csr_array] = {}
    for terms in sums:
        for arg, block in terms.items():
            total[arg] = total[arg] + block if arg in total else block
    return {arg: block for arg, block in total.items() if block.count_nonzero()}


def _products(terms: dict[int, sparse.csr_array]) -> int:
    return sum(block.nnz for block in terms.values())


def fold(graph: nodes.Graph) -> nodes.Graph:
    """Multiplies consecutive affine maps out, wherever that leaves no more work than before."""
    readers = np.bincount([a for n in graph.nodes for a in set(n.args)], minlength=len(graph.nodes))
    maps: dict[int, tuple[dict[int, sparse.csr_array], Floats, str]] = {}
    values: list[Value] = []
    for number, node in enumerate(graph.nodes):
        if not isinstance(node, nodes.Affine):
            values.append(Value(node, [values[arg] for arg in node.args], (node.size,)))
            continue
        blocks = zip(node.args, split_columns(graph, node), strict=True)
        terms, bias, stage = (
            _merged(*({arg: block} for arg, block in blocks)),
            node.bias,
            node.stage,
        )
        is_alone = sum(arg not in maps or bool(maps[arg][0]) for arg in terms) == 1
        for arg in sorted(terms.keys() & maps.keys(), reverse=True):
            if arg not in terms:
                continue
            inner, inner_bias, inner_stage = maps[arg]
            rest = {other: block for other, block in terms.items() if other != arg}
            folded = _merged(rest, {source: terms[arg] @ block for source, block in inner.items()})
            own_work = _products(inner) + REQUANTISING_COST * len(inner_bias)
            saved = own_work if readers[arg] == 1 and arg in node.args else 0
            if _products(folded) <= _products(terms) + saved:
                is_main = np.diff(terms[arg].indptr).all() and _products(inner) > _products(rest)
                stage = stage or (inner_stage if inner and (is_alone or is_main) else "")
                terms, bias = folded, bias + terms[arg] @ inner_bias
        maps[number] = terms, bias, stage
        order = sorted(terms)
        weights = sparse.hstack([terms[a] for a in order]) if order else np.zeros((node.size, 0))
        values.append(affine([values[a] for a in order], weights, bias, (node.size,)).named(stage))

    result = values[-1] if isinstance(graph.nodes[-1], nodes.Affine) else join(values[-1:])
    roots = [value for value in values if _reports(value.node)]
    return graph_of(values[0], result, graph.low, graph.high, roots)


def mark_arguments(graph: nodes.Graph, number: int, marks: list[Bools]) -> None:
    """Adds to `marks`, which has a mask for each node, what this node's marked elements read."""
    node, own = graph.nodes[number], marks[number]
    if isinstance(node, nodes.Affine):
        for arg, block in zip(node.args, split_columns(graph, node), strict=True):
            marks[arg][block[own].indices] = True
    else:
        for arg in node.args:
            marks[arg] |= own if isinstance(node, ELEMENTWISE) else own.any()


def _needed(graph: nodes.Graph, proved: list[tuple[Floats, Floats]]) -> list[Bools]:
    """The elements that must be computed: those that are not constant and reach the result."""
    needed = [np.full(node.size, _reports(node)) for node in graph.nodes]
    needed[-1][:] = True
    for number in range(len(graph.nodes) - 1, 0, -1):
        node, (low, high) = graph.nodes[number], proved[number]
        if not _reports(node):
            needed[number] &= low < high
        mark_arguments(graph, number, needed)
    return needed


def _prune(graph: nodes.Graph) -> nodes.Graph:
    """Drops dead and constant elements, and clips that the ranges prove idle."""
    proved = intervals(graph)
    needed = _needed(graph, proved)
    values = [Value(graph.nodes[0], [], (graph.nodes[0].size,))]
    roots = []
    for number, node in enumerate(graph.nodes[1:], 1):
        kept, (low, high) = np.flatnonzero(needed[number]), proved[number]
        constants = np.where((low == high) & ~needed[number], low, 0.0)
        args = [values[arg] for arg in node.args]
        if not len(kept):
            values.append(as_value(constants))
            continue
        if isinstance(node, nodes.Affine):
            part = affine(args, node.weights[kept], node.bias[kept], kept.shape).named(node.stage)
        elif isinstance(node, ELEMENTWISE):
            taken = {arg: values[arg].take(kept) for arg in node.args}
            ranges = [(proved[arg][0][kept], proved[arg][1][kept]) for arg in node.args]
            part = _elements(node, kept, [taken[arg] for arg in node.args], ranges)
        else:
            values.append(Value(node, args, (node.size,)))
            continue
        roots += [part] if _reports(part.node) else []
        spread = sparse.eye_array(node.size, format="csc")[:, kept]
        whole = len(kept) == node.size
        values.append(part if whole else affine([part], spread, constants, (node.size,)))
    return graph_of(values[0], along_with(values[-1], []), graph.low, graph.high, roots)


def _elements(
    node: nodes.AnyNode, kept: np.ndarray, args: list[Value], ranges: list[tuple[Floats, Floats]]
) -> Value:
    if isinstance(node, nodes.Clip):
        low = np.where(ranges[0][0] < node.low[kept], node.low[kept], -np.inf)
        high = np.where(ranges[0][1] > node.high[kept], node.high[kept], np.inf)
        if np.isinf(low).all() and np.isinf(high).all():
            return args[0]
        # A side that any element needs stays whole, so that the emitted clamp is uniform.
        node = node.changed(
            low=low if np.isinf(low).all() else node.low[kept],
            high=high if np.isinf(high).all() else node.high[kept],
        )
    elif isinstance(node, nodes.Approximate):
        node = node.changed(bound=node.bound[kept])
    elif isinstance(node, nodes.Multiply):
        for (low, high), other in zip(ranges, reversed(args), strict=True):
            if (low == high).all():
                return other * low
    return Value(node.changed(size=len(kept)), args, (len(kept),))
