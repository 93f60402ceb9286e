"""Model predictive control over a finite set of actions, by trying every sequence.

The search is written plainly: a loop over the actions for each step of the horizon, round one
routine that predicts a step. `program.hoist` makes it fast afterwards, without changing a bit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from codegen.arrays import Floats
from codegen.control.builder import Controller, Model
from codegen.errors import InputError
from codegen.graph import build, nodes
from codegen.graph.enclose import intervals
from codegen.graph.value import Operand, Value, as_value
from codegen.program.status import Status

Law = Callable[[Value, Value, Value], Operand]
"""A function of a state, an action and one step's reference."""

MOST_PREDICTIONS = 10_000
OVERSHOOT = 0.25
"""The cost and the limits see a prediction up to this share of the range beyond its ends."""
PREDICTION = "predict"
"""The routine that takes (0, state, tally, action number, reference) to the next (state, tally)."""


class Plan(NamedTuple):
    """The best sequence."""

    action: Value
    """Its first action, to apply now."""
    number: Value
    """That action's place in the list, from 0."""
    cost: Value
    violation: Value
    """How far it passes the limits, as shares of each state's range, summed over the steps."""


def best_plan(
    c: Controller,
    dynamics: Model | Law,
    state: Operand,
    actions: ArrayLike,
    horizon: int,
    cost: Law,
    reference: Operand = 0.0,
    low: ArrayLike = -np.inf,
    high: ArrayLike = np.inf,
    flag: str = "limits_violated",
) -> Plan:
    """The cheapest sequence of `horizon` actions that keeps every predicted state in low..high.

    `cost` is summed over the steps, and sees the state after each. `reference` is one number, or
    has a row for each step. Where no sequence keeps the limits, the least violation wins and
    `flag` is raised. Of equal sequences, that with the lowest action numbers wins.
    """
    table, state, reference = _table(actions, horizon), as_value(state), as_value(reference)
    if reference.ndim and len(reference) != horizon:
        raise InputError(
            f"the reference has {len(reference)} rows, but the horizon is {horizon}: give one "
            "number, or a row for each step"
        )
    preview = reference.broadcast_to((horizon, *reference.shape[1:]))
    if isinstance(dynamics, Model):
        dynamics, box = _learned(dynamics, state.size, table)
    else:
        box = np.array(c.range_of(state))
    ends = np.array(c.range_of(preview)).reshape(2, horizon, -1)
    problem = _Problem(
        dynamics,
        cost,
        table,
        box,
        _limits(low, high, box),
        np.array([ends[0].min(axis=0), ends[1].max(axis=0)]),
        state.shape,
        preview.shape[1:],
    )
    held = build.clip(state.reshape(-1), box[0], box[1], Status.MODEL_INPUT_CLAMPED)
    found = _Search(problem, horizon).run(held, preview.reshape(-1))
    number, violation = found[-1], found[1] if problem.limited.size else as_value(0.0)
    if problem.limited.size:
        c.flag(flag, violation > 0)
    return Plan(build.index(table, number).named("action"), number, found[0], violation)


def _table(actions: ArrayLike, horizon: int) -> Floats:
    try:
        table = np.array(actions, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("the actions must be numbers, or rows of equally many numbers") from error
    if table.ndim not in (1, 2) or len(table) < 2:
        raise InputError("give at least two actions, each a number or a row of numbers")
    if not isinstance(horizon, int | np.integer) or horizon < 1:
        raise InputError(f"the horizon must be a whole number of steps from 1 up, not {horizon}")
    if sum(len(table) ** (step + 1) for step in range(min(horizon, 64))) > MOST_PREDICTIONS:
        raise InputError(
            f"{len(table)} actions over a horizon of {horizon} take more than "
            f"{MOST_PREDICTIONS:,} predictions a step: use fewer actions or a shorter horizon"
        )
    return table


def _learned(model: Model, size: int, actions: Floats) -> tuple[Law, Floats]:
    """A model as a law, with its range. The state is its other inputs, then its own states."""
    system, graph = model.system, model.system.graph
    measured, width = len(system.inputs) - actions[0].size, actions[0].size
    if measured not in ((0, len(system.outputs)) if system.states else (len(system.outputs),)):
        raise InputError(
            f"the model {model.name!r} must take the state and then the action, and give the next "
            f"state. It has {len(system.inputs)} inputs and {len(system.outputs)} outputs, and an "
            f"action has {width} values"
        )
    variables = [*system.inputs[:measured], *system.states]
    if size != len(variables):
        names = ", ".join(variable.name for variable in variables)
        raise InputError(f"the state of the model {model.name!r} is {names}, not {size} values")
    for variable, column in zip(
        system.inputs[measured:], actions.reshape(-1, width).T, strict=True
    ):
        for value in column[(column < variable.low) | (column > variable.high)]:
            raise InputError(
                f"an action sets {variable.name!r} to {value:g}, but the model {model.name!r} "
                f"knows only {variable.low:g} to {variable.high:g}"
            )

    def law(state: Value, action: Value, _: Value) -> Value:
        flat = state.reshape(-1)
        result = build.inline(graph, build.join([flat[:measured], action, flat[measured:]]))
        return build.join([result[:measured], result[len(system.outputs) :]])

    return law, np.array([(variable.low, variable.high) for variable in variables]).T


def _limits(low: ArrayLike, high: ArrayLike, box: Floats) -> Floats:
    try:
        limits = np.array([np.broadcast_to(end, box.shape[1]) for end in (low, high)], dtype=float)
    except ValueError as error:
        raise InputError(f"give one limit, or {box.shape[1]}, for low and for high") from error
    if not (limits[0] <= limits[1]).all():
        raise InputError(f"the lower limits {low} are not below the upper limits {high}")
    # Predictions are held to the range between steps, so a limit beyond it could never be seen.
    outside = np.isfinite(limits) & ((limits < box[0]) | (limits > box[1]))
    for side, i in np.argwhere(outside):
        raise InputError(
            f"state {i + 1} has the limit {limits[side, i]:g}, but can be predicted only from "
            f"{box[0, i]:g} to {box[1, i]:g}: move the limit in, or widen that range"
        )
    return limits


@dataclass(frozen=True)
class _Problem:
    """Ranges have a row of lower ends and a row of upper ends."""

    dynamics: Law
    cost: Law
    actions: Floats
    box: Floats
    limits: Floats
    references: Floats
    state_shape: tuple[int, ...]
    reference_shape: tuple[int, ...]

    @property
    def limited(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.limits).any(axis=0))

    def step(self) -> nodes.Graph:
        """From (state, action number, reference) to (next state, cost, violation if limited)."""
        ends = np.hstack([self.box, [[0], [len(self.actions) - 1]], self.references])
        graph = build.trace(self._step, ends[0], ends[1])
        # Nearly every prediction is of a sequence that is not chosen, and must raise nothing.
        quiet = (n.changed(flag=0) if isinstance(n, nodes.Clip) else n for n in graph.nodes)
        return graph.changed(nodes=tuple(quiet))

    def _step(self, x: Value) -> Value:
        (low, high), size = self.box, self.box.shape[1]
        action = build.index(self.actions, x[size]).named("action")
        reference = x[size + 1 :].reshape(*self.reference_shape)
        state = build.join([self.dynamics(x[:size].reshape(*self.state_shape), action, reference)])
        if state.size != size:
            raise InputError(f"the dynamics give {state.size} values for a state of {size}")
        width = np.where(high > low, high - low, 1.0)
        state = build.clip(state, low - OVERSHOOT * width, high + OVERSHOOT * width)
        state = state.named("predicted")
        cost = build.join([self.cost(state.reshape(*self.state_shape), action, reference)])
        if cost.size != 1:
            raise InputError(f"the cost must be one number, not {cost.size}: sum its terms")
        parts = [build.clip(state, low, high).named("next_state"), cost.named("cost")]
        if self.limited.size:
            watched = state[self.limited]
            excess = abs(watched - build.clip(watched, *self.limits[:, self.limited]))
            parts.append((excess / width[self.limited]).sum().named("violation"))
        return build.join(parts)


class _Search:
    """A *tally* is the cost so far, then the violation so far if there are limits."""

    def __init__(self, problem: _Problem, horizon: int) -> None:
        self._problem, self._step = problem, problem.step()
        self._states = problem.box.shape[1]
        low, high = (end[self._states :] for end in intervals(self._step)[-1])
        if not np.isfinite([low, high]).all():
            raise InputError("the cost has no bound within the ranges of the state and reference")
        self._tallies = horizon * np.array([np.minimum(low, 0), np.maximum(high, 0)])
        self._tallies[0, 1:] = 0
        self._carried = np.hstack([problem.box, self._tallies])
        self._numbers = np.array([[0.0], [len(problem.actions) - 1]])

    def run(self, state: Value, preview: Value) -> Value:
        """The best sequence's tally, then the number of its first action."""
        start = build.join([state, np.zeros(self._tallies.shape[1])])
        return self._best(start, preview, step=1)

    def _predict(self, carried: Value, number: Value, reference: Value) -> Value:
        def body(_: Value, carried: Value, given: Value) -> Value:
            size = self._states
            result = build.inline(self._step, build.join([carried[:size], given]))
            tally = build.clip(carried[size:] + result[size:], *self._tallies).named("tally")
            return build.join([result[:size], tally])

        # A loop of one pass, unlike a call, gives its result in the very format of its argument.
        given = np.hstack([self._numbers, self._problem.references])
        return _loop(1, body, carried, self._carried, [number, reference], given).named(PREDICTION)

    def _best(self, carried: Value, preview: Value, step: int) -> Value:
        """The least tally at the end of all sequences that go on from here."""
        size, references = carried.size, self._problem.references
        width, count = references.shape[1], self._tallies.shape[1]

        def body(number: Value, best: Value, given: Value) -> Value:
            reached = self._predict(given[:size], number, given[size : size + width])
            tally = reached[self._states :]
            if preview.size > width:
                tally = self._best(reached, given[size + width :], step + 1)
            if step == 1:
                tally = build.join([tally, number])
            return build.where(_beats(tally[:count], best[:count]), tally, best).named("best")

        bounds = np.hstack([self._tallies, self._numbers]) if step == 1 else self._tallies
        worst = np.r_[self._tallies[1], 0.0][: bounds.shape[1]]
        given = np.hstack([self._carried, np.tile(references, preview.size // width)])
        actions = len(self._problem.actions)
        return _loop(actions, body, worst, bounds, [carried, preview], given).named(f"step{step}")


def _loop(
    count: int, body: Law, start: Operand, bounds: Floats, given: list[Value], ranges: Floats
) -> Value:
    ends = (bounds[0], bounds[1]), (ranges[0], ranges[1])
    return build.loop(count, body, start, ends[0], build.join(given), ends[1])


def _beats(tally: Value, best: Value) -> Value:
    """Less violation wins; then less cost."""
    cheaper = tally[0] < best[0]
    if tally.size == 1:
        return cheaper
    return (tally[1] < best[1]) | (cheaper & (tally[1] <= best[1]))
