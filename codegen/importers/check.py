"""Compares an imported system with the model that it came from.

Originals run in double precision, so that float32 rounding neither hides a fault nor poses as one.
"""

from collections.abc import Callable

import numpy as np

from codegen.arrays import Floats
from codegen.errors import CheckError, InputError
from codegen.graph.system import System

ROWS, INNER_POINTS, CORNERS = 128, 48, 16
STEPS = 32
SHARE_OF_SPAN = 1e-5
"""A hundredth of the default tolerance."""
SHARE_OF_VALUE = 2e-7
"""ONNX stores attributes as float32, whatever the precision of the model."""


def check_against_original(
    system: System, original: Callable[[Floats], Floats], rows: Floats, length: int | None
) -> None:
    """Raises CheckError unless the two agree on the rows and on points of the box."""
    low, high = np.array([(v.low, v.high) for v in system.inputs]).T
    rows = np.clip(rows, low, high)
    with np.errstate(all="ignore"):
        if system.states:
            compared = [_compare(system, original, run) for run in _runs(low, high, rows, length)]
            points, expected, found = map(np.concatenate, zip(*compared, strict=True))
        else:
            points, expected, found = _compare(system, original, _points(low, high, rows))
        _require_finite(system, points, expected)
        allowed = (
            SHARE_OF_SPAN * np.ptp(expected, axis=0)
            + SHARE_OF_VALUE * np.abs(expected)
            + _rounding_noise(system, points)
        )
    if len(wrong := np.argwhere(~(np.abs(found - expected) <= allowed))):
        row, column = wrong[0]
        raise CheckError(
            f"the imported model disagrees with the original: {system.outputs[column].name!r} is "
            f"{found[row, column]:.9g} in place of {expected[row, column]:.9g} at "
            f"{_describe(system, points[row])}. The model must be a fixed function of its inputs: "
            "no random numbers, no Python branch on a value, no mixing of rows or time steps"
        )


def _points(low: Floats, high: Floats, rows: Floats) -> Floats:
    random = np.random.default_rng(0)
    spread = rows[:: max(1, -(-len(rows) // ROWS))]
    inner = random.uniform(low, high, (INNER_POINTS, len(low)))
    corners = np.where(random.random((CORNERS, len(low))) < 0.5, low, high)
    return np.vstack([spread, inner, corners])


def _runs(low: Floats, high: Floats, rows: Floats, length: int | None) -> list[Floats]:
    """Sequences of rows and of points of the box. Short ones show the initial state."""
    random = np.random.default_rng(0)
    lengths = [length] * 6 if length else [1, 2, 3, 8, STEPS, STEPS]
    runs = [random.uniform(low, high, (steps, len(low))) for steps in lengths]
    return runs + [
        rows[:steps] for steps in {length or STEPS, length or ROWS} if steps <= len(rows)
    ]


def _compare(
    system: System, original: Callable[[Floats], Floats], points: Floats
) -> tuple[Floats, Floats, Floats]:
    expected = original(points)
    if expected.shape[1] != len(system.outputs):
        raise CheckError(
            f"the imported model has {len(system.outputs)} outputs "
            f"and the original has {expected.shape[1]}"
        )
    answered = slice(-len(expected), None)
    return points[answered], expected, system.run(points).outputs[answered]


def _rounding_noise(system: System, points: Floats) -> Floats:
    """What doubles lose in a sum that cancels, seen by moving the inputs in their last bits."""
    moved = system.step(points * (1 - 1e-14)).outputs - system.step(points).outputs
    noise: Floats = 30 * np.median(np.abs(moved), axis=0) + 1e-14
    return noise


def _require_finite(system: System, points: Floats, expected: Floats) -> None:
    if len(bad := np.argwhere(~np.isfinite(expected))):
        row, column = bad[0]
        raise InputError(
            f"the model gives {expected[row, column]} for {system.outputs[column].name!r} at "
            f"{_describe(system, points[row])}: narrow the input ranges to where it is defined"
        )


def _describe(system: System, point: Floats) -> str:
    return ", ".join(f"{v.name} = {x:g}" for v, x in zip(system.inputs, point, strict=True))
