"""The paper's control law, u = IK(target) + J+ (ki sum(e) + kp e), with both of its Jacobians."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from codegen.control import (
    Controller,
    Value,
    argmin,
    atan2,
    clip,
    damped_least_squares,
    greatest,
    index,
    jacobian,
    join,
    sqrt,
    stack,
    where,
)

AXES, UNITS = ("x", "y", "z", "theta"), ("mm", "mm", "mm", "deg")
LOW, HIGH = np.array([-62, -45, -62, 0]), np.array([62, 3, 62, 90])
FULL, DAMPING = 1.8, 3.0
JUMP, WAIT = 5.0, 5
LARGEST_ERROR, LARGEST_SUM = 20.0, 40.0
STIFFNESS, LENGTH = 5.0, 25.0  # bar/rad and mm
CHAMBERS = np.radians([120, 0, 240])
ROUNDING = 0.01
"""Radians over which the tilt's kink at 0 is rounded off."""


def equation7(c: Controller, slopes_at: Callable[[Value, Value], Value], ki: float) -> None:
    """`slopes_at` gives the Jacobian from the target and the last command. Gains are per step."""
    target = c.input([f"target_{axis}" for axis in AXES], LOW, HIGH, UNITS)
    measured = c.input([f"measured_{axis}" for axis in AXES], LOW - 10, HIGH + 10, UNITS)
    integral_gain, kp = c.parameter("ki", 0, 0.4, ki), c.parameter("kp", 0, 0.1, 0.0)
    integral = c.state("integral", [-LARGEST_SUM] * 4, LARGEST_SUM, unit=UNITS)
    command = c.state("command", [0.0] * 6, FULL, unit="bar")
    last_target = c.state("last_target", LOW, HIGH, unit=UNITS)
    steps, over = c.state("steps", 0, WAIT), c.state("over", 0, 1)

    jumped = greatest(abs(target - last_target)) > JUMP
    age = where(jumped, 0, steps)
    error = where(age < WAIT - 0.5, 0, clip(target - measured, -LARGEST_ERROR, LARGEST_ERROR))
    # Against wind-up, the sum pauses while any pressure is asked to go over the limit.
    summed = where(jumped, 0, integral) + where(over > 0.5, 0, integral_gain * error)
    summed = clip(summed, -LARGEST_SUM, LARGEST_SUM)
    correction = damped_least_squares(slopes_at(target, command), summed + kp * error, DAMPING)
    u = clip(c.model("inverse")(target), 0, FULL) + correction

    names = [f"p{chamber}" for chamber in range(1, 7)]
    c.update(command, c.output(names, clip(u, low=0), 0, FULL, "bar", safe=0))
    c.update(integral, summed)
    c.update(over, greatest(u) > FULL)
    c.update(last_target, target)
    c.update(steps, clip(age + 1, high=WAIT))


def constant_curvature(pressures: Value) -> Value:
    """Equations 8 to 13 in the data's axes. Series in the squared bend have no trouble at 0."""
    bends = pressures.reshape(2, 3) @ np.c_[np.cos(CHAMBERS), np.sin(CHAMBERS)] / STIFFNESS
    squares = (bends * bends).sum(axis=1)
    fourths = squares * squares
    sine = 1 - squares / 6 + fourths / 120  # sin(a) / a
    versine = 0.5 - squares / 24 + fourths / 720  # (1 - cos(a)) / a^2
    cosine = 1 - squares / 2 + fourths / 24

    # The outer module's chord and heading, each as (X, Z) and Y, turned by the inner module.
    across, along = stack([versine[1], sine[1]])[:, None] * bends[1], join([sine[1], cosine[1]])
    inwards = across @ bends[0]
    across += (sine[0] * along - versine[0] * inwards)[:, None] * bends[0]
    along = cosine[0] * along - sine[0] * inwards
    x, z = LENGTH * (versine[0] * bends[0] + across[0])
    tilt = atan2(sqrt((across[1] ** 2).sum() + ROUNDING**2), along[1])
    return join([x, LENGTH * (sine[0] + along[0] - 2), z, tilt * (180 / np.pi)])


def synthetic(_: Value, command: Value) -> Value:
    return jacobian(constant_curvature, command)


def experimental(target: Value, _: Value) -> Value:
    """Differences in the data table, at its pose that is nearest to the target."""
    table = np.loadtxt(Path(__file__).with_name("grid.csv"), delimiter=",", skiprows=1)
    levels, poses = np.unique(table[:, :3], axis=0), table[:, 6:]
    count, moves = len(levels), np.array([_moves(levels, row) for row in levels])
    row = argmin((poses**2).sum(axis=1) - 2 * poses @ target)
    first = index(np.arange(len(poses)) // count, row)
    here, columns = index(poses, row), []
    for place, stride in ((first, count), (row - count * first, 1)):
        offsets, gains = index(moves[:, :, 0], place), index(moves[:, :, 1], place)
        others = stack([index(poses, row + stride * offset) for offset in offsets])
        slopes = (others - here) * gains[:, None]
        # The grid cannot raise a module's only empty chamber. That is like lowering the others.
        columns += list(where(abs(gains)[:, None] < 0.1, -slopes.sum(axis=0), slopes))
    return stack(columns).T


def _moves(levels: np.ndarray, here: np.ndarray) -> list[tuple[float, float]]:
    """For each chamber: how many rows on its next level lies, and 1 / the change of pressure."""
    found = []
    for chamber, change in enumerate((levels - here).T):
        alone = ~np.delete(levels - here, chamber, axis=1).any(axis=1) & (change != 0)
        rows = sorted(np.flatnonzero(alone), key=lambda i: (change[i] < 0, abs(change[i])))
        start = np.flatnonzero((levels == here).all(axis=1))[0]
        found.append((rows[0] - start, 1 / change[rows[0]]) if rows else (0, 0.0))
    return found
