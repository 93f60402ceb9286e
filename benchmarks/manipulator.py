"""The manipulator's figures: manipulator.py FOLDER [default saturation synthetic experimental]

The example is created in the folder if it is not there. `saturation` needs a C compiler, `cc`.
"""

import ctypes
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np

from codegen.api.create import new_example
from codegen.api.project import Project
from codegen.program.signals import decode, encode

SEEDS = range(5)
SATURATED_STEPS = 100_000


def closed_loop(project: Project, **parameters: float) -> None:
    runs = [
        project.simulate(seed=seed, parameters=parameters, save=False).metrics for seed in SEEDS
    ]
    print(f"{project.settings.name} {parameters or ''}: mean, least and most of {len(runs)} seeds")
    for name in runs[0]:
        values = [run[name] for run in runs]
        print(f"  {name:24}{np.mean(values):8.3f}{min(values):8.3f}{max(values):8.3f}", flush=True)


def default(folder: Path) -> None:
    project = Project(folder)
    for name, scores in project.summary().scores.items():
        errors = sum(score.rms_error**2 for score in scores)
        spread = sum(score.rms_error**2 / (1 - (score.r2 or 0)) for score in scores)
        print(f"{name}: R2 {100 * (1 - errors / spread):.2f} % ({scores[0].method})")
    closed_loop(project)
    for verdict in project.verify().targets:
        print(verdict.target, verdict.vectors, "vectors,", verdict.fault or "passed", verdict.build)


def saturation(folder: Path) -> None:
    """The emitted C in closed loop: a target out of reach for 100,000 steps, then one in reach."""
    project, plant = Project(folder), runpy.run_path(str(folder / "plant.py"))
    program, library = project.program, (folder / "build" / "manipulator.so").resolve()
    sources = [path for path in project.emit("c") if path.suffix == ".c"]
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, *sources], check=True)
    code, state = ctypes.CDLL(str(library)), ctypes.create_string_buffer(1 << 16)
    code.manipulator_init(state)
    arm, rng, outputs = plant["Arm"](1), np.random.default_rng(0), np.zeros(6, np.int32)
    reachable = plant["setpoint"](0, plant["PAPER_EPISODES"])
    for target, steps in (([62, -45, 62, 90], SATURATED_STEPS), (reachable, 40)):
        highest, lowest, bits = 0.0, 0.0, 0
        for step in range(steps):
            row = np.r_[target, arm.pose[0] + rng.normal(0, plant["NOISE"])]
            inputs = encode(program.inputs, row).astype(np.int32)
            status = code.manipulator_step(state, inputs.ctypes, outputs.ctypes)
            pressures = decode(program.outputs, outputs.astype(np.int64))
            # The arm is slow to compute, so in the long middle it moves on every 100th step.
            if min(step, steps - step) < 100 or step % 100 == 0:
                arm.advance(pressures, 0.1)
            lowest, highest = min(lowest, pressures.min()), max(highest, pressures.max())
            bits |= status
        print(
            f"{steps} steps: {lowest:g} to {highest:g} bar, status {bits:#x} in all and "
            f"{status:#x} at the end, {np.linalg.norm((arm.pose[0] - target)[:3]):.2f} mm off"
        )


def main() -> None:
    folder, *chosen = sys.argv[1:]
    if not Path(folder, "codegen.toml").exists():
        new_example(folder, "manipulator")
    for part in chosen or ("default", "saturation", "synthetic", "experimental"):
        if part in ("default", "saturation"):
            (default if part == "default" else saturation)(Path(folder))
        else:
            for kp in (0.0, 0.02):
                closed_loop(Project(Path(folder, part)), kp=kp)


if __name__ == "__main__":
    main()
