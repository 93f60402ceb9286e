"""Writes the example's two tables from the simulated arm."""

import itertools
from pathlib import Path

import numpy as np
from plant import AXES, NOISE, PERIOD, Arm

from codegen.arrays import Floats
from codegen.data.write import write_csv

LEVELS = (0.0, 0.5, 1.0, 1.8)
STEPS_EACH = 20
VISITS, STEPS_A_VISIT, MISS = 60, 8, 2.0


def grid(rng: np.random.Generator) -> Floats:
    """The paper's sampling grid: every set of levels with a zero in each module, 2 s each."""
    module = [levels for levels in itertools.product(LEVELS, repeat=3) if 0 in levels]
    pressures = np.array([first + second for first in module for second in module])
    arm, poses = Arm(1), []
    for command in pressures:
        for _ in range(STEPS_EACH):
            arm.advance(command, PERIOD)
        poses.append(arm.pose[0] + rng.normal(0, NOISE))
    return np.hstack([pressures, poses])


def typical_inputs(poses: Floats, rng: np.random.Generator) -> Floats:
    """Targets all over the workspace, each measured a few millimetres off for some steps."""
    targets = np.repeat(rng.choice(poses, VISITS), STEPS_A_VISIT, axis=0)
    return np.hstack([targets, targets + rng.normal(0, MISS, targets.shape)])


def write(file: str, names: list[str], rows: Floats) -> None:
    with Path(__file__).with_name(file).open("w", newline="") as stream:
        write_csv(stream, names, list(rows.round(3).T))


def main() -> None:
    rng = np.random.default_rng(0)
    rows = grid(rng)
    write("grid.csv", [*(f"p{chamber}" for chamber in range(1, 7)), *AXES], rows)
    names = [f"{kind}_{axis}" for kind in ("target", "measured") for axis in AXES]
    write("typical_inputs.csv", names, typical_inputs(rows[:, 6:], rng))


if __name__ == "__main__":
    main()
