"""A simulated soft manipulator with invented parameters, and the tasks that score its control.

Two driven modules of three chambers each carry a rigid third. A pose is (X, Y, Z, theta) in mm and
degrees from the resting tip. Y is along the arm, and theta is the tip's tilt.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from codegen.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from codegen.host.simulation.run import Run
    from codegen.host.simulation.trace import Trace

FULL_BAR, LAG_SECONDS, PLAY_BAR = 1.8, 0.15, 0.12
MODULE_MM, STRETCH_MM, COMPLIANCE = 26.0, 0.25, 0.02
GAINS = np.array([[0.80, 0.87, 0.72], [0.83, 0.70, 0.76]])
DIRECTIONS = np.radians([[124, -3, 238], [117, 5, 244]])
NOISE = (0.404, 0.404, 0.404, 0.2)
AXES = ("x", "y", "z", "theta")
AXIS = np.array([0.0, 1.0, 0.0])

PAPER_SETPOINTS = np.array([[-4, -0.5, 1, 6], [-5, -0.5, 0, 6], [-3, -0.3, 2, 6]])
PAPER_EPISODES = 20 * len(PAPER_SETPOINTS)
EPISODES = PAPER_EPISODES + 200
PAPER = {"paper_setpoints_mm": 0.5}
PERIOD, SECONDS, LOAD_FROM, LOAD_N = 0.1, 12.0, 6.0, np.array([0.05, 0.0, 0.0])
CLOSE_MM = 0.5


def turned(vector: Floats, bend: Floats) -> Floats:
    """The vector after the rotation (bZ, 0, -bX), by Rodrigues' formula."""
    rotation = np.stack([bend[:, 1], 0 * bend[:, 0], -bend[:, 0]], axis=1)
    turns = np.hypot(bend[:, :1], bend[:, 1:]) / np.pi
    once = np.cross(rotation, vector)
    return vector + np.sinc(turns) * once + np.sinc(turns / 2) ** 2 / 2 * np.cross(rotation, once)


def chord(bend: Floats, length: Floats) -> Floats:
    """From the base of an arc to its end. The chord turns half as far as the arc."""
    half_turns = np.hypot(bend[:, :1], bend[:, 1:]) / (2 * np.pi)
    return length * np.sinc(half_turns) * turned(AXIS, bend / 2)


def pose_at(strain: Floats, force: Floats | None = None) -> Floats:
    """The pose for each row of six strains from 0 to 1, with a force in N on the tip."""
    q = (0.3 * strain + 0.7 * strain**3).reshape(-1, 2, 3).swapaxes(0, 1)
    ways = GAINS[..., np.newaxis] * np.stack([np.cos(DIRECTIONS), np.sin(DIRECTIONS)], axis=2)
    bends = (q[..., np.newaxis] * ways[:, np.newaxis]).sum(axis=2)
    lengths = MODULE_MM + STRETCH_MM * q.sum(axis=2, keepdims=True)

    def tips(bends: Floats) -> tuple[Floats, Floats]:
        """The tip in each module's base frame."""
        outer = chord(bends[1], lengths[1]) + turned(MODULE_MM * AXIS, bends[1])
        return chord(bends[0], lengths[0]) + turned(outer, bends[0]), outer

    if force is not None:
        arms = np.array(tips(bends)) - np.array(list(map(chord, bends, lengths))) / 2
        forces = np.array(np.broadcast_arrays(force, turned(force, -bends[0])))
        bends += COMPLIANCE * (arms[..., 1:2] * forces - arms * forces[..., 1:2])[..., ::2]
    heading = turned(turned(AXIS, bends[1]), bends[0])
    tilt = np.arctan2(np.hypot(heading[:, 0], heading[:, 2]), heading[:, 1])
    return np.column_stack([tips(bends)[0] - 3 * MODULE_MM * AXIS, np.degrees(tilt)])


class Arm:
    """Some arms side by side, from rest."""

    def __init__(self, count: int) -> None:
        self.pressure, self.memory = np.zeros((2, count, 6))
        self.pose = np.zeros((count, 4))

    def advance(self, command: Floats, seconds: float, force: Floats | None = None) -> None:
        share = 1 - np.exp(-seconds / LAG_SECONDS)
        self.pressure += share * (np.clip(command, 0, FULL_BAR) - self.pressure)
        self.memory = np.clip(self.memory, self.pressure - PLAY_BAR, self.pressure + PLAY_BAR)
        self.pose = pose_at((0.6 * self.pressure + 0.4 * self.memory) / FULL_BAR, force)


def setpoint(seed: int, episode: int) -> Floats:
    """The paper's three in turn, and then random poses that the arm can reach."""
    if episode < PAPER_EPISODES:
        return np.asarray(PAPER_SETPOINTS[episode % len(PAPER_SETPOINTS)])
    rng = np.random.default_rng([seed, 2, episode])
    while True:
        pressures = rng.uniform(0, 1.6, (2, 3))
        pressures[[0, 1], rng.integers(3, size=2)] = 0
        pose: Floats = pose_at(pressures / FULL_BAR)[0]
        if pose[3] >= 5:
            return pose


def plant(run: Run) -> None:
    arm, targets = Arm(run.size), np.array([setpoint(run.seed, int(e)) for e in run.episodes])
    for time in run.times(SECONDS):
        pressures = run.step(targets, arm.pose + run.normal(NOISE))
        miss = arm.pose - targets
        run.log(distance_mm=np.linalg.norm(miss[:, :3], axis=1), tilt_error_deg=miss[:, 3])
        arm.advance(pressures, run.period, LOAD_N if time >= LOAD_FROM else None)


def machine() -> Callable[[dict[str, float]], dict[str, float]]:
    """One arm and its tracker, for `codegen record` and live connections to an emulated target."""
    arm, rng = Arm(1), np.random.default_rng(0)

    def period(outputs: dict[str, float]) -> dict[str, float]:
        arm.advance(np.array([*outputs.values()]), PERIOD)
        pose = arm.pose[0] + rng.normal(0, NOISE)
        return {f"measured_{axis}": value for axis, value in zip(AXES, pose, strict=True)}

    return period


def metrics(trace: Trace) -> dict[str, float]:
    """Each episode's error is the RMS of the true tip's distance from the target over a window."""

    def rms(start: float, end: float, name: str = "distance_mm") -> Floats:
        return np.asarray(np.sqrt(np.mean(trace[name][:, trace.between(start, end)] ** 2, axis=1)))

    early, settled, loaded = rms(2, 3), rms(4, 6), rms(10, 12)
    random = trace.episodes >= PAPER_EPISODES
    which = trace.episodes[~random] % len(PAPER_SETPOINTS)
    found = {"paper_setpoints_mm": max(np.median(early[~random][which == k]) for k in set(which))}
    if random.any():
        found |= {
            "median_mm": np.median(settled[random]),
            "p95_mm": np.percentile(settled[random], 95),
            "fast_percent": 100 * np.mean(early[random] < CLOSE_MM),
            "settled_percent": 100 * np.mean(settled[random] < CLOSE_MM),
            "loaded_percent": 100 * np.mean(loaded[random] < CLOSE_MM),
            "median_tilt_error_deg": np.median(rms(4, 6, "tilt_error_deg")[random]),
        }
    return found


def plot(trace: Trace, figure: Figure) -> None:
    errors, pressures = figure.subplots(2, sharex=True)
    for level in (95, 50):
        errors.semilogy(
            trace.time,
            np.percentile(trace["distance_mm"], level, axis=0),
            label=f"{level} % of episodes are below",
        )
    errors.axhline(CLOSE_MM, color="grey", linestyle=":")
    errors.set_ylabel("tip to target, mm")
    errors.legend()
    for name in (name for name, unit in trace.units.items() if unit == "bar"):
        pressures.plot(trace.time, trace[name][-1], label=name)
    pressures.set(xlabel=f"time, s (load from {LOAD_FROM:g} s)", ylabel="last episode, bar")
    pressures.legend(ncols=6)
