"""A sound bound on the difference between the integer and the float step, over the whole box."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from codegen.arrays import Floats
from codegen.graph import nodes
from codegen.quantize.assemble import Assembly, Plan
from codegen.quantize.tape import Ball, Step, Tape

WORK = 6e7
"""Array elements that splitting may spend, which takes about a second."""
MOST_NODES = 5000
GOOD_ENOUGH = 3.0
"""Splitting stops once every bound is within this many times the worst error found."""
ROUNDING_MARGIN = 1 + 1e-6
"""Covers the rounding of the doubles in which the bound itself is worked out."""


class Bound(NamedTuple):
    value: float | None
    reason: str = ""


def _influences(tape: Tape, outputs: int) -> Iterator[tuple[Step, Ball]]:
    """Each step from the last, with the gain from its error to each output: [box, output, i].

    Going backwards lets gains of opposite sign cancel, which a forward bound cannot.
    """
    boxes, size = tape.steps[-1].drift.shape
    start = np.broadcast_to(np.eye(outputs, size), (boxes, outputs, size))
    gains = {len(tape.steps) - 1: Ball(start, np.zeros_like(start))}
    for number in reversed(range(len(tape.steps))):
        if (gain := gains.pop(number, None)) is None:
            continue
        yield tape.steps[number], gain
        for source, factor, matrix in tape.steps[number].links:
            middle, radius = gain
            if matrix is not None:
                shape = boxes, outputs, matrix.shape[1]
                middle = (middle.reshape(boxes * outputs, -1) @ matrix).reshape(shape)
                radius = (radius.reshape(boxes * outputs, -1) @ abs(matrix)).reshape(shape)
            if factor is not None:
                m, r = (part[:, np.newaxis] for part in factor)
                middle, radius = middle * m, abs(middle) * r + radius * (abs(m) + r)
            if source in gains:
                middle, radius = middle + gains[source].middle, radius + gains[source].radius
            gains[source] = Ball(middle, radius)


def _effect(step: Step, gain: Ball) -> Ball:
    def total(left: Floats, right: Floats) -> Floats:
        return (left @ np.broadcast_to(right, step.drift.shape)[..., np.newaxis])[..., 0]

    radius = total(abs(gain.middle), step.error.radius) + total(gain.radius, step.error.size)
    return Ball(total(gain.middle, step.error.middle), radius)


def _box_bounds(plan: Plan, assembly: Assembly, low: Floats, high: Floats) -> Floats:
    tape, outputs = Tape(assembly, plan.graph, low, high), len(plan.system.outputs)
    effects = np.sum([_effect(*each) for each in _influences(tape, outputs)], axis=0)
    backward = np.nan_to_num(Ball(*effects).size, nan=np.inf, posinf=np.inf)
    return np.fmin(backward, tape.steps[-1].drift[:, :outputs])


def _unrolled(graph: nodes.Graph) -> tuple[int, int]:
    """The nodes and the elements that one evaluation goes through."""
    count, elements = len(graph.nodes), sum(node.size for node in graph.nodes)
    for node in graph.nodes:
        if isinstance(node, nodes.Affine):
            elements += node.weights.nnz // 30
        elif isinstance(node, nodes.Call | nodes.Loop):
            times = node.count if isinstance(node, nodes.Loop) else 1
            inner = _unrolled(node.body)
            count, elements = count + times * inner[0], elements + times * inner[1]
    return count, elements


def _undecided(plan: Plan, assembly: Assembly) -> list[str]:
    """For each output, why it has no bound, if it depends on a decision."""
    reasons = [""] * len(plan.system.outputs)
    tape = Tape(assembly, plan.graph, plan.graph.low[np.newaxis], plan.graph.high[np.newaxis])
    for step, gain in _influences(tape, len(reasons)):
        if step.undecided is not None:
            for output in np.flatnonzero(((gain.size[0] != 0) & step.undecided).any(axis=1)):
                reasons[output] = (
                    f"it depends on a decision in stage {step.stage!r}, which integers and real "
                    "numbers can take differently near a tie"
                )
    return reasons


@np.errstate(all="ignore")
def error_bounds(plan: Plan, assembly: Assembly, measured: Floats) -> list[Bound]:
    """Splits the boxes with the worst bounds in two, again and again, within a fixed budget."""
    count, elements = _unrolled(plan.graph)
    if count > MOST_NODES:
        return [Bound(None, "its loops are too long to analyse")] * len(measured)
    reasons = _undecided(plan, assembly)
    open_outputs = np.array([not reason for reason in reasons])
    low, high = plan.graph.low[np.newaxis], plan.graph.high[np.newaxis]
    widths = np.maximum(high - low, 1e-300)
    bounds = _box_bounds(plan, assembly, low, high)

    per_box = elements * (low.shape[1] + 2 * len(measured) + 10)
    batch = int(np.clip(WORK / per_box / 40, 1, 256))
    for _ in range(int(WORK / (2 * batch * per_box + 1e5 * count))):
        worst = bounds.max(axis=0)
        loose = open_outputs & (worst > GOOD_ENOUGH * measured)
        if not loose.any():
            break
        urgency = np.nan_to_num(bounds[:, loose] / worst[loose], nan=1.0).max(axis=1)
        chosen, rest = np.split(np.argsort(-urgency, kind="stable"), [batch])
        lows, highs, ceiling = low[chosen], high[chosen], bounds[chosen]
        while len(lows) <= max(batch, len(chosen)):
            side = np.arange(len(lows)), ((highs - lows) / widths).argmax(axis=1)
            upper, lower = lows.copy(), highs.copy()
            upper[side] = lower[side] = (lows[side] + highs[side]) / 2
            lows, highs = np.vstack([lows, upper]), np.vstack([lower, highs])
            ceiling = np.vstack([ceiling, ceiling])
        halves = np.minimum(_box_bounds(plan, assembly, lows, highs), ceiling)
        low, high = np.vstack([low[rest], lows]), np.vstack([high[rest], highs])
        bounds = np.vstack([bounds[rest], halves])

    found = []
    for reason, value in zip(reasons, bounds.max(axis=0), strict=True):
        if not reason and not value < 1e100:
            reason = "the ranges of its inner values could not be enclosed"
        found.append(
            Bound(None, reason) if reason else Bound(float(value) * ROUNDING_MARGIN + 1e-12)
        )
    return found


@np.errstate(all="ignore")
def error_shares(plan: Plan, assembly: Assembly, points: Floats) -> dict[str, Floats]:
    """The most that each stage can add to each output's error at these points."""
    shares: dict[str, Floats] = {}
    tape = Tape(assembly, plan.graph, points, points)
    for step, gain in _influences(tape, len(plan.system.outputs)):
        if step.undecided is None:
            shares[step.stage] = shares.get(step.stage, 0) + np.nan_to_num(_effect(step, gain).size)
    return {stage: share.max(axis=0) for stage, share in shares.items()}
