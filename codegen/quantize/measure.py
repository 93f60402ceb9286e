"""Measuring a program against its float model: where the tolerance applies, and on the box."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from codegen.arrays import Bools, Floats, Ints
from codegen.data.neighbours import nearest_rows
from codegen.graph import nodes
from codegen.graph.evaluate import evaluate, node_values
from codegen.graph.system import System
from codegen.program import interpreter
from codegen.program import operations as ops
from codegen.program.program import Program
from codegen.program.signals import decode, encode
from codegen.program.status import Status
from codegen.quantize.assemble import Plan
from codegen.quantize.climb import climb
from codegen.quantize.survey import thin

MOST_MIDPOINTS = 50_000
NEIGHBOURS = 4
STARTS_PER_OUTPUT = 6


def visited(system: System, rows: Floats) -> Floats:
    """The graph's argument at each of the user's rows, taken as one sequence."""
    variables = (*system.inputs, *system.parameters, *system.states)
    points = np.tile([variable.default for variable in variables], (len(rows), 1))
    points[:, : len(system.inputs)] = rows
    if system.states:
        points[1:, -len(system.states) :] = system.run(rows).states[:-1]
    return np.asarray(np.clip(points, system.graph.low, system.graph.high))


def between(points: Floats, fill: int, rng: np.random.Generator) -> Floats:
    """Points midway to each row's nearest neighbour, and `fill` more among its few nearest."""
    points = thin(np.unique(points, axis=0), MOST_MIDPOINTS, rng)
    if len(points) < 2:
        return points
    if np.count_nonzero(np.ptp(points, axis=0)) == 1:
        return np.vstack([(points[1:] + points[:-1]) / 2, np.linspace(points[0], points[-1], fill)])
    found = []
    for unit in (1.0, np.maximum(np.ptp(points, axis=0), 1e-300)):
        nearest = nearest_rows(points / unit, NEIGHBOURS + 1)[:, 1:]
        found.append((points + points[nearest[:, 0]]) / 2)
    start = rng.integers(len(points), size=fill)
    stop = nearest[start, rng.integers(nearest.shape[1], size=fill)]
    share = rng.random((fill, 1))
    return np.vstack([*found, points[start] * share + points[stop] * (1 - share)])


class Errors(NamedTuple):
    size: Floats
    """Per point, the error of each output and each next state."""
    agreed: Bools
    """The points at which every comparison went the same way in integers as in real numbers."""
    saturated: Bools
    """The points at which an inner value saturated in integers alone."""

    @property
    def where_agreed(self) -> Floats:
        return self.size * self.agreed[:, np.newaxis]


class Trial:
    """Points, with the float model's answers there."""

    def __init__(self, plan: Plan, points: Floats) -> None:
        self._plan, self.points = plan, points
        self._status = np.zeros(len(points), dtype=np.int64)
        self._expected = evaluate(plan.system.folded, points, self._status)
        self._codes = encode(plan.interface.read, points)
        self._decisions = None
        if any(_decides(node) for survey in plan.surveys.values() for node in survey.graph.nodes):
            self._decisions = np.zeros(len(points))
            for part in np.array_split(np.arange(len(points)), 1 + len(points) // 2048):
                self._decisions[part] = self._float_decisions(points[part])

    def _float_decisions(self, points: Floats) -> Floats:
        digest = _Digest(len(points))

        def watch(node: nodes.AnyNode, value: Floats, _: nodes.Graph) -> None:
            if _decides(node):
                digest.add(value)

        node_values(self._plan.graph, points, watch=watch)
        return digest.total

    def errors(self, program: Program) -> Errors:
        cuts = np.cumsum([len(program.inputs), len(program.parameters)])
        digests: list[_Digest] = []

        def observe(operation: ops.AnyOperation, _: Sequence[Ints], value: Ints) -> None:
            if operation is program.operations[0]:
                digests.append(_Digest(len(value)))
            if isinstance(operation, ops.Negative | ops.ArgMin):
                digests[-1].add(value)

        inputs, parameters, states = np.hsplit(self._codes, cuts)
        result = interpreter.step(program, inputs, parameters, states, observe)
        actual = decode(self._plan.interface.written, np.hstack([result.outputs, result.states]))
        agreed = np.ones(len(actual), dtype=bool)
        if self._decisions is not None:
            agreed = abs(np.concatenate([d.total for d in digests]) - self._decisions) < 1e-6
        saturated = (result.status & ~self._status & Status.SATURATED) != 0
        return Errors(abs(actual - self._expected), agreed, saturated & agreed)


def _decides(node: nodes.AnyNode) -> bool:
    return isinstance(node, nodes.Negative | nodes.ArgMin)


class _Digest:
    """One number per row that tells sequences of decisions apart."""

    def __init__(self, rows: int) -> None:
        self.total = np.zeros(rows)
        self._rng = np.random.default_rng(0)

    def add(self, decisions: Floats | Ints) -> None:
        self.total += decisions @ self._rng.random(decisions.shape[1])


def worst_points(plan: Plan, program: Program, trial: Trial, rounds: int) -> Floats:
    """For each output, the points with the largest errors that climbing from the trial's finds."""
    outputs = len(program.outputs)
    sampled = trial.errors(program).where_agreed[:, :outputs]
    if not sampled.any():
        # Outputs that are picked from constants are exact, and give nothing to climb.
        return trial.points[:1]
    starts = np.argsort(-sampled, axis=0)[:STARTS_PER_OUTPUT]

    def heights(points: Floats, who: Ints) -> Floats:
        errors = Trial(plan, points).errors(program).where_agreed
        return errors[np.arange(len(points)), who % outputs]

    return climb(heights, trial.points[starts.ravel()], plan.graph.low, plan.graph.high, rounds)[0]


def around(plan: Plan, points: Floats, count: int) -> Floats:
    """Points scattered near these. Rounding errors are noise, whose peaks a climb steps over."""
    rng, low, high = np.random.default_rng(0), plan.graph.low, plan.graph.high
    distance = 10 ** rng.uniform(-4, -1, (count, 1)) * (high - low)
    moved = rng.choice(points, count) + distance * rng.normal(size=distance.shape)
    return np.asarray(np.clip(moved, low, high))
