"""How well, and how quickly, float models train on real tables. Exits with 1 on a missed limit.

Usage: python benchmarks/accuracy.py SHARED_FOLDER [press] [tendon] [tanks] [arm]
"""

import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from codegen.arrays import Floats
from codegen.data.table import read_table
from codegen.graph.system import Result, Variable
from codegen.models.settings import ModelSettings
from codegen.models.train import Trained, train_model


class Figure(NamedTuple):
    label: str
    values: list[float]
    most: float = np.inf
    least: float = -np.inf


def train(x: Floats, y: Floats, seeds: int, **keys: Any) -> tuple[list[Trained], list[float]]:
    """A model for each seed, and the seconds that each took."""
    variables = [Variable(name=f"x{i}", low=c.min(), high=c.max()) for i, c in enumerate(x.T)]
    results = [Result(name=f"y{k}") for k in range(y.shape[1])]
    models, seconds = [], []
    for seed in range(seeds):
        start = time.perf_counter()
        models.append(train_model(ModelSettings(**keys), x, y, variables, results, seed))
        seconds.append(time.perf_counter() - start)
    return models, seconds


def errors(models: list[Trained], x: Floats, y: Floats) -> Floats:
    return np.array([abs(model.system.run(x).outputs - y) for model in models])


def press(shared: Path) -> Iterator[Figure]:
    rows = read_table(shared / "data/press_training.csv").columns(["pressure_bar", "force_n"])
    trial = read_table(shared / "data/press_trial.csv")
    inside = trial.columns(["published_pressure_bar", "measured_force_n"])[1:18]
    for label, monotone, mean, worst in (("monotone", True, 0.47, 2.4), ("free", False, 1, 4)):
        models, seconds = train(*np.hsplit(rows, 2), 30, hidden=4, monotone=monotone)
        missed = errors(models, *np.hsplit(inside, 2))
        yield Figure(f"{label}: mean error, N", list(missed.mean(axis=(1, 2))), mean)
        yield Figure(f"{label}: worst error, N", list(missed.max(axis=(1, 2))), worst)
        yield Figure(f"{label}: seconds", seconds)


def tendon(shared: Path) -> Iterator[Figure]:
    table = read_table(shared / "real/data/tendon_robot.txt")
    rows = np.random.default_rng(0).permutation(table.columns(table.names))
    held, used = np.split(rows, [len(rows) // 5])
    models, seconds = train(*np.hsplit(used, 2), 3, hidden=(32, 32))
    r2 = 1 - (errors(models, *np.hsplit(held, 2)) ** 2).mean(axis=1) / held[:, 3:].var(axis=0)
    yield Figure("worst output's R2", list(r2.min(axis=1)), least=0.9995)
    yield Figure("seconds", seconds, 25)


def tanks(shared: Path) -> Iterator[Figure]:
    table = read_table(shared / "real/data/cascaded_tanks.csv")
    u, y, fresh, truth = np.hsplit(table.columns(["uEst", "yEst", "uVal", "yVal"]), 4)
    models, seconds = train(u, y, 10, lags="auto")
    rms = np.sqrt((errors(models, fresh, truth) ** 2).mean(axis=(1, 2)))
    yield Figure("free-run RMS, V", list(rms), 0.5)
    yield Figure("own held-out RMS, V", [model.scores[0].rms_error for model in models])
    yield Figure("seconds", seconds)


def soft_arm() -> tuple[Floats, Floats]:
    """A simulated arm of two bending modules: six pressures, and the tip's place and lean."""
    levels = [p for p in itertools.product([0, 0.5, 1, 1.8], repeat=3) if 0 in p]
    pressures = np.array([lower + upper for lower in levels for upper in levels])
    angles = np.radians([0, 120, 240])
    frame, tip = Rotation.identity(len(pressures)), np.zeros((len(pressures), 3))
    for module in np.hsplit(pressures / 1.8, 2):
        bend = (0.25 * module + 0.55 * module**3) @ np.c_[np.cos(angles), np.sin(angles), [0] * 3]
        half = Rotation.from_rotvec(bend / 2)
        chord = 26 * np.sinc(np.linalg.norm(bend, axis=1, keepdims=True) / (2 * np.pi))
        tip += chord * (frame * half).apply([0, 0, 1])
        frame = frame * half * half
    axis = frame.apply([0, 0, 1])
    return pressures, np.c_[tip + 26 * axis, axis[:, 0]]


def arm(shared: Path) -> Iterator[Figure]:
    x, y = soft_arm()
    (model,), seconds = train(x, y, 1, kind="gp")
    centres = min(node.size for node in model.system.graph.nodes if node.stage == "kernel")
    yield Figure("worst output's R2", [min(score.r2 or 0 for score in model.scores)], least=0.998)
    yield Figure("centres kept of 1369", [centres])
    yield Figure("tables at 32 bits, kB", [centres * (x.shape[1] + 1 + y.shape[1]) / 256], 512)
    yield Figure("seconds", seconds)


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    cases = {case.__name__: case for case in (press, tendon, tanks, arm)}
    misses = 0
    for name in sys.argv[2:] or cases:
        for label, values, most, least in cases[name](Path(sys.argv[1])):
            met = least <= min(values) and max(values) <= most
            misses += not met
            spread = f"{min(values):.6g} to {max(values):.6g} over {len(values)} seeds"
            print(f"{name:7}{label:28}{spread}{'' if met else '  MISSED'}", flush=True)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
