"""Import other people's ONNX files, compare them with ONNX Runtime, quantise and verify them.

    imports.py FOLDER [NAME ...] [--float-only]

FOLDER holds real/onnx/ and bench/. A model takes its rows from the NAME.csv beside it, or else its
ranges from RANGES. Errors are in per cent of each output's span. Fails if any model does.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from codegen.api.create import import_project
from codegen.arrays import Floats
from codegen.errors import CodegenError
from codegen.importers.from_onnx.signature import declared_inputs, total_size
from codegen.importers.load import import_model

POINTS = 500
AGREEMENT = 0.01
"""Per cent of span. ONNX Runtime computes in float32."""
RANGES = {
    "acc_5_20": [(30, 31), (1.4, 1.5), (0, 40), (0, 120), (-10, 10)],
    "nusselt": [(0, 1e5), (0.5, 15), (0, 10)],
    "sb3_ppo_lander": [(-side, side) for side in (8, 14, 8, 8, 7, 8, 1, 1, 1, 1)],
    "skl_mlp_surrogate": [(2, 10), (0, 0), (2, 24), (3, 148)],
    "tora": [(-2, 2)] * 4,
}
"""Any other model gets -1 to 1."""


def rows_and_box(path: Path) -> tuple[Floats | None, Floats]:
    if path.with_suffix(".csv").exists():
        rows = np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1, ndmin=2)
        return rows, np.array([rows.min(axis=0), rows.max(axis=0)])
    count = total_size(declared_inputs(onnx.load(path).graph))
    return None, np.array(RANGES.get(path.stem, [(-1, 1)] * count), dtype=float).T


def runtime_outputs(path: Path, points: Floats) -> Floats | None:
    """None where ONNX Runtime rejects the file."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as failures

    onnxruntime.set_default_logger_severity(4)
    try:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except (failures.Fail, failures.InvalidGraph, failures.NotImplemented):
        return None
    inputs = session.get_inputs()
    shapes = [[n if isinstance(n, int) else 1 for n in given.shape] for given in inputs]
    ends = np.cumsum([np.prod(shape) for shape in shapes])[:-1]
    answers = []
    for point in points.astype(np.float32):
        parts = zip(inputs, np.split(point, ends), shapes, strict=True)
        results = session.run(None, {given.name: x.reshape(shape) for given, x, shape in parts})
        answers.append(np.concatenate([result.ravel() for result in results]))
    return np.array(answers)


def share_of_span(found: Floats, expected: Floats) -> float:
    spans = np.ptp(expected, axis=0)
    return float(100 * (np.abs(found - expected) / np.where(spans > 0, spans, 1)).max())


def try_model(path: Path, float_only: bool) -> bool:
    rows, box = rows_and_box(path)
    inner = np.random.default_rng(1).uniform(*box, (POINTS, box.shape[1]))
    points = inner if rows is None else rows
    start = time.perf_counter()
    system = import_model(path, *box, rows)
    print(f"import {time.perf_counter() - start:.2f} s", end="", flush=True)
    exact, runtime = system.step(points).outputs, runtime_outputs(path, points)
    agrees = runtime is None or share_of_span(exact, runtime) <= AGREEMENT
    verdict = "rejects it" if runtime is None else f"{share_of_span(exact, runtime):.5f} %"
    print(f"; ONNX Runtime {verdict}", end="", flush=True)
    if float_only:
        return agrees
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        ranges = box.T.tolist() if rows is None else None
        project = import_project(path, folder, rows, ranges, name="model")
        seconds, errors = time.perf_counter() - start, project.predict(points).outputs - exact
        used = (np.abs(errors) / [output.tolerance for output in project.program.outputs]).max()
        print(f"; project {seconds:.0f} s; {used:.2f} of the tolerance", end="", flush=True)
        stated = project.program.outputs
        ratio = max((output.error_bound or np.inf) / output.error_measured for output in stated)
        print(f"; bound {ratio:.2g} times the worst error", end="", flush=True)
        verification = project.verify()
    for each in verification.targets:
        print(f"; {each.target} {each.fault or 'equal'}", end="")
    print("".join(f"; {target} too small" for target in verification.left_out), end="")
    return agrees and used <= 1 and verification.passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--float-only", action="store_true")
    arguments = parser.parse_args()
    paths = [p for part in ("real/onnx", "bench") for p in (arguments.folder / part).glob("*.onnx")]
    paths = sorted(path for path in paths if path.stem in (arguments.names or [path.stem]))
    if not paths:
        parser.error(f"no such models in {arguments.folder}")
    failed = 0
    for path in paths:
        print(f"{path.stem}: ", end="", flush=True)
        try:
            passed = try_model(path, arguments.float_only)
        except CodegenError as error:
            print(f"; {error}", end="")
            passed = False
        print("" if passed else "; FAILED")
        failed += not passed
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
