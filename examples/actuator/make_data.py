"""Logs the simulated actuator: `python make_data.py` rewrites random.csv and paper/swing.csv."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from controller import ACTIONS
from plant import NOISE, Actuator

from codegen.arrays import Floats

HERE = Path(__file__).parent
SAMPLES, REVERSING_KPA = 2000, 30.0
Excitation = Callable[[int, Floats], Floats]
"""The valves, from the step's number and the measured state."""


def random(rng: np.random.Generator) -> Excitation:
    """Holds one of the five actions for 1 to 8 steps."""
    picks = np.repeat(rng.integers(len(ACTIONS), size=SAMPLES), rng.integers(1, 9, SAMPLES))
    return lambda step, _: np.array(ACTIONS[picks[step]])


def swing(rng: np.random.Generator) -> Excitation:
    """The paper's: fills one side and vents the other, until the first is full enough."""
    valves = np.array([1.0, -1.0])

    def choose(_: int, measured: Floats) -> Floats:
        if measured[2:][valves.argmax()] >= REVERSING_KPA:
            valves[:] = -valves
        return valves

    return choose


def record(path: Path, make: Callable[[np.random.Generator], Excitation], seed: int) -> None:
    rng = np.random.default_rng(seed)
    actuator, excitation, rows = Actuator(1), make(rng), []
    for step in range(SAMPLES + 1):
        measured = actuator.state[0] + rng.normal(0, NOISE)
        valves = excitation(step, measured)
        rows.append([*measured, *valves])
        actuator.advance(valves[np.newaxis])
    formats = ["%.3f"] * 4 + ["%d"] * 2
    np.savetxt(path, rows, formats, ",", header="theta,omega,pa,pb,ua,ub", comments="")


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    record(HERE / "random.csv", random, seed)
    record(HERE / "paper" / "swing.csv", swing, seed)
