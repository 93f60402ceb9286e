"""The format that each node's readers would like, worked out backwards from the result.

A node that can choose its format, as an affine map can, then gives it directly, and no conversion
is needed between the two.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from codegen.arrays import Bools, Floats, Ints
from codegen.graph import nodes
from codegen.program.status import INT_MAX
from codegen.quantize.survey import Span, Survey

NARROW_PEAK = 2**15 - 1
WIDE_PEAK = 2**23 - 1
FINE_PEAK = 2**26 - 1
FULL_PEAK = 2**29 - 1
HEADROOM = 1.004
"""Keeps rounding errors from pushing a proved range over its format's peak."""


class Width(IntEnum):
    """How finely a sum or a product is computed, cheapest first."""

    SHORT = 0
    """Weights of 13 bits, which Cortex-M3 kernels hold inside their instructions."""
    MEDIUM = 1
    LONG = 2
    """Weights of 14 and 15 bits. Each that needs more than 13 takes another instruction."""
    HALF = 3
    """Weights of 16 bits, factors of 16 bits and a 32-bit sum."""
    WIDE = 4
    """Weights and factors of up to 32 bits and a 64-bit sum."""


class Want(NamedTuple):
    """An offset, and a scale from `step` up to twice that, or just `step` where `exact`."""

    step: Floats
    offset: Floats
    exact: Bools

    def take(self, elements: Ints) -> "Want":
        return Want(self.step[elements], self.offset[elements], self.exact[elements])


def exactly(scale: Floats, offset: Floats | float = 0.0) -> Want:
    return Want(scale, np.broadcast_to(offset, len(scale)), np.ones(len(scale), dtype=bool))


def filling(span: Span, peak: int, centred: bool = True) -> Want:
    """A format in which the span's codes reach up to `peak`. Zero stays zero if it is near."""
    far = centred & ((span.low > span.high / 4) | (span.high < span.low / 4))
    offset = np.where(far & (span.low < span.high), (span.low + span.high) / 2, 0.0)
    return Want(span.reach(offset) * HEADROOM / peak, offset, np.zeros(len(offset), dtype=bool))


def binary(want: Want) -> Want:
    """One definite format for the want. A power of two keeps whole numbers exact."""
    step = np.where(want.exact, want.step, 2.0 ** np.ceil(np.log2(want.step)))
    return exactly(step, np.where(want.exact, want.offset, np.rint(want.offset / step) * step))


def argument_format(node: nodes.Call | nodes.Loop) -> Want:
    """The format of a routine's argument, the same for all its callers."""
    peak = FULL_PEAK if isinstance(node, nodes.Loop) else WIDE_PEAK
    step, offset, _ = binary(filling(Span(node.body.low, node.body.high), peak))
    if isinstance(node, nodes.Loop):
        step[0], offset = 1.0, np.r_[0.0, offset[1:]]
    return exactly(step, offset)


def common_format(span: Span) -> Want:
    """One format for all elements, so that they can be compared."""
    low, high = (np.full(len(span.low), end) for end in (span.low.min(), span.high.max()))
    return binary(filling(Span(low, high), WIDE_PEAK))


def _linear_reach(graph: nodes.Graph, start: Bools, forward: bool) -> list[Bools]:
    """The elements that the marked arguments or results are joined to by no curved function."""
    marked = [np.zeros(node.size, dtype=bool) for node in graph.nodes]
    marked[0 if forward else -1] = start.copy()
    numbers = range(1, len(graph.nodes))
    for number in numbers if forward else reversed(numbers):
        node = graph.nodes[number]
        if isinstance(node, nodes.Affine) and node.args:
            links = abs(node.weights)
            if forward:
                marked[number] = links @ np.concatenate([marked[arg] for arg in node.args]) > 0
            else:
                cuts = np.cumsum([graph.nodes[arg].size for arg in node.args])
                for arg, part in zip(
                    node.args, np.split(marked[number] @ links, cuts), strict=False
                ):
                    marked[arg] |= part > 0
        elif isinstance(node, nodes.Extreme | nodes.Select) or (
            isinstance(node, nodes.Clip) and not _is_relu(node)
        ):
            for arg in node.args[-2:]:
                marked[number if forward else arg] |= marked[arg if forward else number]
    return marked


def _is_relu(node: nodes.Clip) -> bool:
    return node.size > 4 and not node.low.any() and bool(np.isinf(node.high).all())


def precise_rows(graph: nodes.Graph, states: int) -> list[Bools]:
    """The sums that are always wide, since sampling would not show the harm of rounding them.

    Those that carry a state into the next step add their error up, without end in an integrator.
    The short ones that are compared must get equality right. And a change of unit, such as bar to
    counts of an analog output, must hit its end points.
    """
    sizes = graph.nodes[0].size, graph.size
    old, new = (np.arange(size) >= size - states for size in sizes)
    reach = zip(_linear_reach(graph, old, True), _linear_reach(graph, new, False), strict=True)
    # A short product that goes into a state is a gain times an error, which an integrator adds up.
    precise = [
        goes & (came | (isinstance(node, nodes.Multiply) and node.size <= 4))
        for node, (came, goes) in zip(graph.nodes, reach, strict=True)
    ]
    tabulated = set()
    for number, node in reversed(list(enumerate(graph.nodes))):
        if isinstance(node, nodes.Function) or (
            isinstance(node, nodes.Clip) and number in tabulated
        ):
            tabulated.add(node.args[0])
        if isinstance(node, nodes.Affine) and number not in tabulated:
            precise[number] |= np.diff(node.weights.indptr) == 1
        if isinstance(node, nodes.Negative):
            source = graph.nodes[node.args[0]]
            if isinstance(source, nodes.Affine):
                precise[node.args[0]] |= np.diff(source.weights.indptr) <= 3
    return precise


def _affine_wants(
    node: nodes.Affine, want: Want, span: Span, usual: int, precise: Bools
) -> list[tuple[Ints, Want]]:
    weights = node.weights
    terms = np.diff(weights.indptr)
    # A row of one term passes its want on, unless it shares that term with other rows of a layer.
    readers = np.bincount(weights.indices, minlength=weights.shape[1])
    summed = (terms > 1) | (~precise & (abs(weights).sign() @ readers > 1))
    single = np.flatnonzero((terms == 1) & ~summed)
    factor, passed = weights.data[weights.indptr[single]], want.take(single)
    through = Want(
        passed.step / abs(factor), (passed.offset - node.bias[single]) / factor, passed.exact
    )
    found = [(weights.indices[weights.indptr[single]].astype(np.int64), through)]
    for rows, peak in ((precise, FULL_PEAK), (~precise, usual)):
        columns = np.unique(weights[summed & rows].indices).astype(np.int64)
        found.append((columns, filling(span.take(columns), peak)))
    return found


def _reader_wants(node: nodes.AnyNode, want: Want, spans: list[Span], width: Width) -> list[Want]:
    """What a node other than an affine map or a function would like of each argument."""
    match node:
        case nodes.Clip() | nodes.Approximate():
            return [want] * len(spans)
        case nodes.Multiply():
            peak = FULL_PEAK if width == Width.WIDE else NARROW_PEAK
            return [filling(span, peak, centred=False) for span in spans]
        case nodes.Divide():
            return [filling(span, FULL_PEAK // 2, centred=False) for span in spans]
        case nodes.Extreme():
            return [binary(want)] * 2
        case nodes.Negative():
            return [filling(spans[0], FULL_PEAK, centred=False)]
        case nodes.Select():
            return [exactly(np.ones(node.size)), binary(want), binary(want)]
        case nodes.Index():
            columns = np.arange(len(spans[0].low)) % node.size
            return [binary(want).take(columns), exactly(np.ones(1))]
        case nodes.ArgMin():
            return [common_format(spans[0])]
        case nodes.Call():
            return [argument_format(node)]
        case nodes.Loop():
            return [argument_format(node).take(np.arange(1, len(node.body.low)))]
    return []


def _settle(asked: list[tuple[Ints, Want]], span: Span) -> Want:
    """The finest of the wants for each element. An exact one wins unless it is much coarser."""
    want = filling(span, NARROW_PEAK)
    if asked:
        elements = np.concatenate([elements for elements, _ in asked])
        every = Want(*(np.concatenate(p) for p in zip(*(w for _, w in asked), strict=True)))
        order = np.argsort(np.where(every.exact, every.step / 2, every.step), kind="stable")
        wanted, first = np.unique(elements[order], return_index=True)
        for part, chosen in zip(want, every.take(order[first]), strict=True):
            part[wanted] = chosen
    excess = np.ceil(np.log2(span.reach(want.offset) * HEADROOM / want.step / INT_MAX))
    return want._replace(step=want.step * 2.0 ** np.maximum(excess, 0))


def plan_wants(
    survey: Survey,
    result: Want,
    widths: Mapping[int, Width],
    wide_peak: int,
    precise: list[Bools],
    position_format: Callable[[int, Want], Want],
) -> list[Want]:
    """A want for each node. `position_format` designs a function's table for its own want."""
    graph = survey.graph
    asked: list[list[tuple[Ints, Want]]] = [[] for _ in graph.nodes]
    asked[-1].append((np.arange(graph.size), result))
    wants = []
    for number in reversed(range(len(graph.nodes))):
        node, width = graph.nodes[number], widths.get(number, Width.WIDE)
        wants.append(want := _settle(asked[number], survey.working[number]))
        if isinstance(node, nodes.Affine) and node.args:
            starts = np.cumsum([0, *(graph.nodes[arg].size for arg in node.args)])
            span = survey.room(*node.args).working
            peak = wide_peak if width == Width.WIDE else NARROW_PEAK
            for columns, each in _affine_wants(node, want, span, peak, precise[number]):
                for arg, start, stop in zip(node.args, starts, starts[1:], strict=False):
                    mine = np.flatnonzero((start <= columns) & (columns < stop))
                    asked[arg].append((columns[mine] - start, each.take(mine)))
        elif isinstance(node, nodes.Function):
            asked[node.args[0]].append((np.arange(node.size), position_format(number, want)))
        else:
            spans = [survey.working[arg] for arg in node.args]
            for arg, each in zip(node.args, _reader_wants(node, want, spans, width), strict=True):
                asked[arg].append((np.arange(len(each.step)), each))
    return wants[::-1]
