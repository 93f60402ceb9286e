"""Times the commands and their Python twins, on small and large inputs.

    python benchmarks/commands.py [--models DIR]

DIR holds dyn, ik and dk as NAME.onnx with NAME.csv. Without it, random networks of their shapes
are used. Run it on an idle machine.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import codegen
from codegen.data.write import write_csv
from codegen.targets.catalog import TARGETS

SHAPES = {
    "dyn": ((6, 50, 4), "Tanh"),
    "ik": ((4, 64, 64, 64, 6), "Relu"),
    "dk": ((6, 256, 128, 64, 4), "Relu"),
}
TEN_TIMES_DK = ((6, 816, 408, 200, 4), "Relu")
RNG = np.random.default_rng(0)


def write_rows(path: Path, names: list[str], rows: np.ndarray) -> Path:
    with path.open("w", encoding="utf-8", newline="") as stream:
        write_csv(stream, names, list(rows.round(6).T))
    return path


def write_network(folder: Path, name: str, sizes: tuple[int, ...], activation: str) -> None:
    nodes, weights, last = [], [], "x"
    for i, (before, after) in enumerate(pairwise(sizes)):
        matrix = RNG.normal(size=(before, after)) * (2 / before) ** 0.5
        for label, array in ((f"w{i}", matrix), (f"b{i}", RNG.normal(size=after) / 5)):
            weights.append(numpy_helper.from_array(array.astype(np.float32), label))
        nodes.append(helper.make_node("Gemm", [last, f"w{i}", f"b{i}"], [last := f"s{i}"]))
        if i < len(sizes) - 2:
            nodes.append(helper.make_node(activation, [last], [last := f"a{i}"]))
    ends = [
        [helper.make_tensor_value_info(label, TensorProto.FLOAT, ["n", size])]
        for label, size in (("x", sizes[0]), (last, sizes[-1]))
    ]
    onnx.save(
        helper.make_model(helper.make_graph(nodes, name, *ends, weights)), folder / f"{name}.onnx"
    )
    names = [f"x{i}" for i in range(sizes[0])]
    write_rows(folder / f"{name}.csv", names, RNG.uniform(-1, 1, (1400, sizes[0])))


# Linux counts a parent's memory in its child's peak, so a small process stands between them.
MEASURED = (
    "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:], "
    "stdout=subprocess.DEVNULL); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); "
    "sys.exit(code)"
)


def timed(label: str, arguments: list[object], twin=None) -> None:
    command = [
        sys.executable,
        "-Sc",
        MEASURED,
        sys.executable,
        "-m",
        "codegen",
        *map(str, arguments),
    ]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{label}: {done.stderr}")
    in_python = ""
    if twin:
        start = time.perf_counter()
        twin()
        in_python = f"{time.perf_counter() - start:.2f}"
    print(f"| {label} | {seconds:.2f} | {int(done.stdout) // 1024} | {in_python} |", flush=True)


def time_press() -> None:
    timed("`--help`", ["--help"])
    timed(
        "`new`, press",
        ["new", "press", "--example", "press"],
        lambda: codegen.new_example("twin", "press"),
    )
    twin = codegen.Project("twin")
    timed("`train`, press", ["train", "press"], twin.train)
    timed("`emit`, press", ["emit", "press", "-t", "lpc1768"], lambda: twin.emit("lpc1768"))
    timed("`build`, press", ["build", "press", "-t", "lpc1768"], lambda: twin.build("lpc1768"))
    timed("`verify`, press, four targets", ["verify", "press"], twin.verify)
    timed("`simulate`, press", ["simulate", "press"], twin.simulate)
    timed("`report`, press", ["report", "press"], twin.report)


def time_import(name: str, label: str) -> codegen.Project:
    model, rows = f"{name}.onnx", f"{name}.csv"
    arguments = ["import", model, "-o", name, "--data", rows]
    timed(
        f"`import`, {label}", arguments, lambda: codegen.import_project(model, f"{name}_twin", rows)
    )
    return codegen.Project(f"{name}_twin")


def time_networks() -> None:
    for name, label in (("dk", "43,000 weights"), ("large", "420,000 weights")):
        twin = time_import(name, label)
        timed(f"`emit`, {label}", ["emit", name, "-t", "s3c2410"], lambda p=twin: p.emit("s3c2410"))

    twin = time_import("dyn", "6-50-4")
    low, high = np.array([(s.in_units(s.low), s.in_units(s.high)) for s in twin.program.inputs]).T
    for count in (100, 100_000, 1_000_000):
        rows = RNG.uniform(low, high, (count, len(low)))
        table = write_rows(Path("rows.csv"), [s.name for s in twin.program.inputs], rows)
        arguments = ["predict", "dyn", "--input", table]
        timed(f"`predict`, 6-50-4, {count:,} rows", arguments, lambda r=rows: twin.predict(r))

    twin = time_import("ik", "4-64-64-64-6")
    for target in TARGETS:
        label = f"`verify`, 4-64-64-64-6, {len(twin.vectors()):,} vectors, `{target}`"
        timed(label, ["verify", "ik", "-t", target], lambda t=target: twin.verify(t))


def time_training() -> None:
    for count in (3_000, 30_000):
        x = RNG.uniform(-1, 1, (count, 3))
        y = np.sin(2 * x[:, 0]) * x[:, 1] + x[:, 2] ** 2 + RNG.normal(size=count) / 100
        table = write_rows(Path(f"t{count}.csv"), list("abcy"), np.c_[x, y])
        for folder in (f"t{count}", f"t{count}_twin"):
            twin = codegen.new_project(folder, table, list("abc"), ["y"], hidden=[16, 16])
        timed(f"`train`, 3-16-16-1, {count:,} rows", ["train", f"t{count}"], twin.train)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path)
    models = parser.parse_args().models
    with TemporaryDirectory() as scratch:
        write_network(Path(scratch), "large", *TEN_TIMES_DK)
        for name, shape in SHAPES.items():
            if models:
                for suffix in (".onnx", ".csv"):
                    shutil.copy(models / (name + suffix), scratch)
            else:
                write_network(Path(scratch), name, *shape)
        os.chdir(scratch)
        print("| Job | Command, s | Peak MB | In Python, s |\n|---|--:|--:|--:|")
        time_press()
        time_networks()
        time_training()


if __name__ == "__main__":
    main()
