"""How well the integer models do on real tables, through the command line. Exits with 1 on a miss.

Usage: python benchmarks/accuracy.py SHARED_FOLDER [press] [tendon] [tanks] [arm] [dk]
"""

import io
import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from codegen.arrays import Bools, Floats
from codegen.data.table import read_table
from codegen.importers.load import import_model
from codegen.program.status import Status


class Figure(NamedTuple):
    label: str
    values: list[float]
    most: float = np.inf
    least: float = -np.inf


def codegen(*arguments: object) -> str:
    command = [sys.executable, "-m", "codegen", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


class Model:
    """A project that learns the columns of y from those of x."""

    def __init__(self, scratch: Path, x: Floats, y: Floats, *options: object) -> None:
        self.folder, self._table = (
            scratch / f"model{len([*scratch.iterdir()])}",
            scratch / "rows.csv",
        )
        np.savetxt(self._table, np.c_[x, y], delimiter=",")
        numbers = [str(column + 1) for column in range(x.shape[1] + y.shape[1])]
        inputs, outputs = ",".join(numbers[: x.shape[1]]), ",".join(numbers[x.shape[1] :])
        columns = "--inputs", inputs, "--outputs", outputs
        codegen("new", self.folder, "--data", self._table, *columns, *options)

    def train(self, seed: int = 0) -> dict:
        """The summary, with the CPU time of all processes and the time by the clock."""
        cpu, clock = sum(os.times()[2:4]), time.perf_counter()
        summary = json.loads(codegen("train", self.folder, "--seed", seed, "--json"))
        return summary | {"cpu": sum(os.times()[2:4]) - cpu, "clock": time.perf_counter() - clock}

    def predict(self, x: Floats, *options: str) -> tuple[Floats, Bools]:
        """The outputs, and which rows are flagged as far from the data."""
        np.savetxt(self._table, x, delimiter=",")
        text = codegen("predict", self.folder, "--input", self._table, *options)
        found = np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1, ndmin=2)
        return found[:, :-1], found[:, -1].astype(int) & Status.FAR_FROM_DATA > 0


def timing(summaries: list[dict], most: float = np.inf) -> Iterator[Figure]:
    yield Figure("train: CPU seconds", [summary["cpu"] for summary in summaries], most)
    yield Figure("train: seconds by the clock", [summary["clock"] for summary in summaries])


def split(x: Floats, y: Floats) -> tuple[list[Floats], list[Floats]]:
    """A random fifth of the rows, and the rest."""
    held, used = np.split(np.random.default_rng(0).permutation(len(x)), [len(x) // 5])
    return [x[held], y[held]], [x[used], y[used]]


def worst_r2(found: Floats, truth: Floats) -> float:
    return float(min(1 - ((found - truth) ** 2).mean(axis=0) / truth.var(axis=0)))


def press(shared: Path, scratch: Path) -> Iterator[Figure]:
    rows = read_table(shared / "data/press_training.csv").columns(["pressure_bar", "force_n"])
    trial = read_table(shared / "data/press_trial.csv")
    x, y = np.hsplit(trial.columns(["published_pressure_bar", "measured_force_n"])[1:18], 2)
    for label, options, mean, worst in (
        ("monotone", ["--monotone"], 0.47, 2.4),
        ("free", [], 1, 4),
    ):
        model, errors = Model(scratch, *np.hsplit(rows, 2), "--hidden", 4, *options), []
        for seed in range(10):
            model.train(seed)
            errors.append(abs(model.predict(x)[0] - y))
        yield Figure(f"{label}: mean error, N", [each.mean() for each in errors], mean)
        yield Figure(f"{label}: worst error, N", [each.max() for each in errors], worst)


def tendon(shared: Path, scratch: Path) -> Iterator[Figure]:
    table = read_table(shared / "real/data/tendon_robot.txt")
    (x, y), used = split(*np.hsplit(table.columns(table.names), 2))
    model = Model(scratch, *used, "--hidden", "32,32")
    yield from timing([model.train()], 40)
    found, flagged = model.predict(x)
    yield Figure("worst output's R2", [worst_r2(found, y)], least=0.9995)
    yield Figure("held-out rows flagged, %", [100 * flagged.mean()], 1)
    low, high = used[0].min(axis=0), used[0].max(axis=0)
    points = np.random.default_rng(1).uniform(low, high, (10_000, 3))
    far = KDTree(np.r_[x, used[0]] / (high - low)).query(points / (high - low))[0] > 0.2
    yield Figure("far points flagged, %", [100 * model.predict(points[far])[1].mean()], least=90)


def tanks(shared: Path, scratch: Path) -> Iterator[Figure]:
    table = read_table(shared / "real/data/cascaded_tanks.csv")
    u, y, fresh, truth = np.hsplit(table.columns(["uEst", "yEst", "uVal", "yVal"]), 4)
    model, summaries, errors, flagged = Model(scratch, u, y, "--lags", "auto"), [], [], []
    for seed in range(3):
        summaries.append(model.train(seed))
        (fixed, far), (real, _) = model.predict(fresh), model.predict(fresh, "--float")
        errors.append([np.sqrt(np.mean((found - truth) ** 2)) for found in (fixed, real)])
        flagged.append(far.sum())
    yield Figure("free-run RMS, V", [fixed for fixed, _ in errors], 0.5)
    yield Figure("from the float RMS, %", [100 * abs(a / b - 1) for a, b in errors], 5)
    yield Figure("steps flagged", flagged, 0)
    yield from timing(summaries)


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


def gaussian(scratch: Path, x: Floats, y: Floats) -> Iterator[Figure]:
    model = Model(scratch, x, y, "--model", "gp")
    yield from timing([summary := model.train()])
    yield Figure("worst output's R2", [min(score["r2"] for score in summary["scores"]["model"])])
    errors = abs(model.predict(x)[0] - model.predict(x, "--float")[0]).max(axis=0)
    shares = errors / [output["tolerance"] for output in summary["outputs"]]
    yield Figure("share of the tolerance", [shares.max()], 1)
    (verdict,) = json.loads(codegen("verify", model.folder, "-t", "lpc1768", "--json"))["targets"]
    yield Figure("lpc1768: mismatches", [verdict["mismatches"]], 0)
    yield Figure("lpc1768: flash, kB", [verdict["build"]["flash"] / 1024], 512)
    yield Figure("lpc1768: modelled cycles", [verdict["build"]["cycles"]])


def arm(shared: Path, scratch: Path) -> Iterator[Figure]:
    return gaussian(scratch, *soft_arm())


def dk(shared: Path, scratch: Path) -> Iterator[Figure]:
    """A network's outputs, with noise of 0.5 % of their span, stand in for measurements."""
    table = read_table(shared / "bench/dk.csv")
    x = table.columns(table.names)
    y = import_model(shared / "bench/dk.onnx", x.min(axis=0), x.max(axis=0)).step(x).outputs
    noise = np.random.default_rng(0).normal(0, 0.005 * np.ptp(y, axis=0), y.shape)
    return gaussian(scratch, x, y + noise)


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    cases = {case.__name__: case for case in (press, tendon, tanks, arm, dk)}
    misses = 0
    for name in sys.argv[2:] or cases:
        with TemporaryDirectory() as scratch:
            for label, values, most, least in cases[name](Path(sys.argv[1]), Path(scratch)):
                met = least <= min(values) and max(values) <= most
                misses += not met
                spread = f" to {max(values):.6g} over {len(values)} seeds" * (len(values) > 1)
                print(f"{name:7}{label:30}{min(values):.6g}{spread}{'  MISSED' * (not met)}")
                sys.stdout.flush()
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
