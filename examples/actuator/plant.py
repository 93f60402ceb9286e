"""A simulated soft actuator with two air chambers, in degrees and kPa. Its parameters are invented.

The episodes take three tasks in turn: hold 40 degrees, swing between ±40, and follow a sine.
The paper shows these tasks only as plots, with no figure for the error, so none stands beside ours.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from controller import HORIZON

if TYPE_CHECKING:
    from codegen.arrays import Floats
    from codegen.host.simulation.run import Run
    from codegen.host.simulation.trace import Trace

EPISODES = 12
TASKS = ("hold", "swing", "sine")
SECONDS, PERIOD, SUBSTEP = 12.0, 0.02, 0.001
NOISE = (0.2, 2.0, 0.1, 0.1)
"""Of the sensors of angle, rate and the two pressures."""
SUPPLY, VALVE_LAG, NATURAL, STOP = 60.0, 0.004, 6 * np.pi, 90.0


def stiffness(angle: Floats, pressure_sum: Floats) -> Floats:
    return angle * (1 + angle**2 / 16200) * (1 + 0.004 * pressure_sum)


class Actuator:
    """Several actuators side by side, from rest."""

    def __init__(self, count: int) -> None:
        self.angle, self.rate = np.zeros((2, count))
        self.pressure, self.inlet, self.outlet = np.zeros((3, count, 2))

    @property
    def state(self) -> Floats:
        return np.column_stack([self.angle, self.rate, self.pressure])

    def advance(self, valves: Floats) -> None:
        """One control period. `valves` has (ua, ub) for each: +1 fills, -1 vents and 0 holds."""
        for _ in range(round(PERIOD / SUBSTEP)):
            self.inlet += SUBSTEP / VALVE_LAG * ((valves > 0.5) - self.inlet)
            self.outlet += SUBSTEP / VALVE_LAG * ((valves < -0.5) - self.outlet)
            p = self.pressure
            flow = 60 * self.inlet * np.sqrt(1 - p / SUPPLY) - 80 * self.outlet * np.sqrt(
                p / SUPPLY
            )
            squeeze = 0.002 * p * np.outer(self.rate, [-1, 1])
            self.pressure = np.clip(p + SUBSTEP * (flow - 0.02 * p + squeeze), 0, SUPPLY)
            a, b = self.pressure.T
            torque = 3 * (a - b) - stiffness(self.angle, a + b)
            self.rate += SUBSTEP * (NATURAL**2 * torque - 0.2 * NATURAL * self.rate)
            self.angle += SUBSTEP * self.rate
            self.rate[abs(self.angle) > STOP] = 0.0
            self.angle = np.clip(self.angle, -STOP, STOP)


def references(steps: int) -> tuple[Floats, Floats]:
    """The angle and its rate, as (task, step)."""
    time, still = np.round(np.arange(steps) * PERIOD, 9), np.zeros(steps)
    swing = np.where(time // 2 % 2, -40.0, 40.0)
    angles = [still + 40, swing, 40 * np.sin(np.pi / 2 * time)]
    return np.array(angles), np.array([still, still, 20 * np.pi * np.cos(np.pi / 2 * time)])


def plant(run: Run) -> None:
    actuator, steps = Actuator(run.size), round(SECONDS / PERIOD)
    angles, rates = (each[run.episodes % len(TASKS)] for each in references(steps + HORIZON))
    for now in range(steps):
        coming = np.s_[:, now + 1 : now + 1 + HORIZON]
        valves = run.step(actuator.state + run.normal(NOISE), angles[coming], rates[coming])
        run.log(true_angle=actuator.angle, wanted_angle=angles[:, now])
        actuator.advance(valves)


def machine() -> Callable[[dict[str, float]], dict[str, float]]:
    """One actuator at an emulated target's pins, for `codegen record` and live connections."""
    actuator, rng = Actuator(1), np.random.default_rng(0)

    def period(outputs: dict[str, float]) -> dict[str, float]:
        actuator.advance(np.array([[outputs["ua"], outputs["ub"]]]))
        sensed = actuator.state[0] + rng.normal(0, NOISE)
        return dict(zip(("theta", "omega", "pa", "pb"), sensed, strict=True))

    return period


def metrics(trace: Trace) -> dict[str, float]:
    """The true angle's RMS error after 2 s; for the swing, in the last second of each level."""
    error, late = trace["true_angle"] - trace["wanted_angle"], trace.between(2.0)
    windows = late, late & (trace.time % 2 >= 1), late
    return {
        f"{task}_deg": np.sqrt(np.mean(error[own][:, window] ** 2, axis=1)).mean()
        for number, (task, window) in enumerate(zip(TASKS, windows, strict=True))
        if (own := trace.episodes % len(TASKS) == number).any()
    }
