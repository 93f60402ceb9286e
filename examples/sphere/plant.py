"""A simulated spherical robot that a pendulum drives, in SI units. Its parameters are invented.

Each episode rolls 10 m from rest, with its own friction, slope and errors of the gyroscope.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from codegen.arrays import Floats
    from codegen.host.simulation.run import Run
    from codegen.host.simulation.trace import Trace

EPISODES = 200
PAPER = {"rms_m": 0.22, "worst_m": 0.36}
GOAL, SECONDS, PERIOD, SUBSTEP, RADIUS = 10.0, 30.0, 0.1, 0.005, 0.3


class Sphere:
    """Several spheres side by side. `normal` and `uniform` draw a number for each."""

    def __init__(
        self, normal: Callable[[float], Floats], uniform: Callable[[float, float], Floats]
    ) -> None:
        self._normal = normal
        self._friction, self._slope = uniform(0.01, 0.03), np.radians(uniform(-0.5, 0.5))
        self._gyro_gain, self._gyro_bias = 1 + normal(0.01), normal(0.005)
        at_rest = np.zeros((7, len(self._slope)))
        self.roll, self.roll_rate, self.swing, self.swing_rate, self.torque = at_rest[:5]
        self.measured_position, self.measured_speed = at_rest[5:]

    def advance(self, command: Floats) -> None:
        """One control period, and then a measurement. The command is a speed within ±1 m/s."""
        wanted_rate = np.clip(command, -1, 1) / RADIUS
        for _ in range(round(PERIOD / SUBSTEP)):
            drive = np.clip(12 * (wanted_rate - self.roll_rate - self.swing_rate), -10, 10)
            self.torque += SUBSTEP * (drive - self.torque) / 0.05
            sine, coupling = np.sin(self.swing), 0.648 * np.cos(self.swing)
            drag = 58.86 * (self._friction * np.tanh(self.roll_rate / 0.05) + np.sin(self._slope))
            on_shell = self.torque + 0.648 * sine * self.swing_rate**2 - drag - 0.1 * self.roll_rate
            on_pendulum = self.torque - 21.19 * sine - 0.2 * self.swing_rate
            determinant = 2.28 * 0.4388 - coupling**2
            self.roll_rate += SUBSTEP * (0.4388 * on_shell - coupling * on_pendulum) / determinant
            self.swing_rate += SUBSTEP * (2.28 * on_pendulum - coupling * on_shell) / determinant
            self.roll += SUBSTEP * self.roll_rate
            self.swing += SUBSTEP * self.swing_rate
        gyro = self._gyro_gain * self.roll_rate + self._gyro_bias + self._normal(0.02)
        self.measured_speed = RADIUS * gyro
        self.measured_position = self.measured_position + PERIOD * self.measured_speed


def plant(run: Run) -> None:
    sphere = Sphere(run.normal, run.uniform)
    for _ in run.times(SECONDS):
        sphere.advance(run.step(GOAL, sphere.measured_position, sphere.measured_speed)[:, 0])
        run.log(true_position=RADIUS * sphere.roll)


def machine() -> Callable[[dict[str, float]], dict[str, float]]:
    """One sphere at an emulated target's pins, for `codegen record` and live connections."""
    rng = np.random.default_rng(0)
    sphere = Sphere(lambda spread: rng.normal(0, spread, 1), lambda a, b: rng.uniform(a, b, 1))

    def period(outputs: dict[str, float]) -> dict[str, float]:
        sphere.advance(np.array([outputs["u"]]))
        return {"position": sphere.measured_position[0], "speed": sphere.measured_speed[0]}

    return period


def metrics(trace: Trace) -> dict[str, float]:
    """Of the true distance from the goal at the end."""
    error = abs(trace["true_position"][:, -1] - GOAL)
    return {
        "rms_m": np.sqrt(np.mean(error**2)),
        "worst_m": error.max(),
        "within_32_cm_percent": 100 * np.mean(error <= 0.32),
    }
