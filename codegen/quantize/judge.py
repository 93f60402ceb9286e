"""Scoring a trial program. Each score is in units of what is allowed, so 1 is the limit."""

import numpy as np

from codegen.arrays import Floats
from codegen.program import interpreter
from codegen.program.program import Program
from codegen.program.signals import decode, encode
from codegen.quantize.assemble import Plan
from codegen.quantize.measure import Trial

STATE_TOLERANCE = 1e-4
"""For one step, as a share of the state's range."""
FLIPPED_SHARE = 0.005
SHORT_RUN, LONG_RUN = 64, 2048


class FreeRuns:
    """The user's rows, cut into runs that each start from the float model's state."""

    def __init__(self, plan: Plan, on_rows: Floats, expected: Floats, length: int) -> None:
        length = min(length, len(on_rows)) if plan.system.states else 0
        starts = np.arange(0, min(len(on_rows), LONG_RUN) - length + 1, length) if length else [0]
        self._rows = np.add.outer(np.arange(length), starts)
        self._codes = encode(plan.interface.read, on_rows[:LONG_RUN])
        self._expected = expected
        self._tolerance = np.array([output.tolerance for output in plan.interface.outputs])

    def drift(self, program: Program) -> Floats:
        """Each output's worst error."""
        cuts = np.cumsum([len(program.inputs), len(program.parameters)])
        worst, states = np.zeros(len(program.outputs)), None
        for rows in self._rows:
            inputs, parameters, first = np.hsplit(self._codes[rows], cuts)
            given = first if states is None else states
            outputs, states, _ = interpreter.step(program, inputs, parameters, given)
            errors = abs(decode(program.outputs, outputs) - self._expected[rows])
            worst = np.maximum(worst, errors.max(axis=0))
        return np.asarray(worst / self._tolerance)


class Judge:
    def __init__(self, plan: Plan, trial: Trial, runs: FreeRuns) -> None:
        self._trial, self._runs = trial, runs
        self._tolerance = np.array([output.tolerance for output in plan.interface.outputs])
        self._states = np.array([(s.high - s.low + 1) * s.scale for s in plan.interface.states])

    def scores(self, program: Program, allowed: Floats | None = None) -> Floats:
        """Each output's worst error first; then what only matters beside the finest program's.

        The slow free runs are left out once a score is over what is `allowed`.
        """
        errors, outputs = self._trial.errors(program), len(self._tolerance)
        worst = errors.where_agreed.max(axis=0)
        flipped = ~errors.agreed & (errors.size[:, :outputs] > self._tolerance).any(axis=1)
        scores = np.concatenate(
            [
                worst[:outputs] / self._tolerance,
                worst[outputs:] / (STATE_TOLERANCE * self._states),
                [flipped.mean() / FLIPPED_SHARE],
                np.zeros(outputs),
            ]
        )
        if allowed is None or (scores <= allowed).all():
            scores[-outputs:] = self._runs.drift(program)
        return scores
