"""Logs a simulated operator who drives the sphere: `python make_data.py` rewrites runs.csv."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from plant import GOAL, RADIUS, Sphere

HERE = Path(__file__).parent
RUNS, STEPS, REACTION_STEPS = 5, 210, 3


def record(path: Path, seed: int) -> None:
    """A row holds what was measured and the command that followed. A run's first is at rest."""
    rng = np.random.default_rng(seed)
    normal, uniform = partial(rng.normal, 0.0, size=RUNS), partial(rng.uniform, size=RUNS)
    sphere = Sphere(normal, uniform)
    cruise, aim = uniform(0.75, 0.85), GOAL + normal(0.05)
    tremor, command = np.zeros((2, RUNS))
    seen = [np.zeros(RUNS)] * REACTION_STEPS
    rows = []
    for step in range(STEPS + 1):
        if step:
            # The operator judges where the sphere will be in a second, and reacts late.
            seen.append(RADIUS * (sphere.roll + sphere.roll_rate))
            tremor = 0.9 * tremor + normal(0.01)
            wanted = np.clip(0.8 * (aim - seen.pop(0)), -cruise, cruise) + tremor
            command = command + 0.15 * (wanted - command)
        measured = sphere.measured_position, sphere.measured_speed
        rows.append([np.arange(1, RUNS + 1), np.full(RUNS, GOAL), *measured, command])
        if step:
            sphere.advance(command)
    table = np.transpose(rows, (2, 0, 1)).reshape(-1, 5)
    formats = ["%d", "%g", "%.5f", "%.5f", "%.5f"]
    np.savetxt(path, table, formats, ",", header="run,goal,position,speed,u", comments="")


if __name__ == "__main__":
    record(HERE / "runs.csv", int(sys.argv[1]) if sys.argv[1:] else 0)
