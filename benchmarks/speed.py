"""Our modelled cycles, flash and error beside the peers', from one compiler and one cycle model.

It fits models of its own unless a folder of NAME.onnx with NAME.csv is given. The peers need the
`bench` extra, a C compiler, and arm-none-eabi-gcc with its C library. Fails if our bits differ from
the interpreter's, or our error exceeds 0.1 % of an output's span.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from peers import measure
from peers.models import Model, read_model, read_rows, write_own_models

from codegen.arrays import Floats
from codegen.host.toolchain import find_toolchain
from codegen.importers.load import import_model
from codegen.program import interpreter
from codegen.program.signals import decode, encode
from codegen.quantize.search import quantize
from codegen.targets.catalog import BOARDS

TOLERANCE_PERCENT = 0.1
CORES = (BOARDS["lpc1768"], BOARDS["s3c2410"])
LINE = "  {:<20}{:>12}{:>10}{:>12}{:>10}{:>10}"


def error_percent(found: Floats, wanted: Floats) -> float:
    return float(100 * (np.abs(found - wanted).max(axis=0) / np.ptp(wanted, axis=0)).max())


def show(name: str, costs: list[measure.Cost], error: float | None) -> None:
    figures = [f"{figure:,}" for cost in costs for figure in cost]
    print(LINE.format(name, *figures, "-" if error is None else f"{error:.2g} %"), flush=True)


def run_ours(path: Path, scratch: Path, count: measure.Counter) -> tuple[list[int], float]:
    """Our cycles on each core in the default form, and our error."""
    rows = read_rows(path)
    system = import_model(path, rows.min(axis=0), rows.max(axis=0), rows)
    program = quantize(system, rows, "model")
    codes = encode(program.inputs, rows)
    found = decode(program.outputs, interpreter.run(program, codes).outputs)
    error = error_percent(found, system.run(rows).outputs)
    costs = {
        form: [measure.our_cost(program, board, form, codes, scratch, count) for board in CORES]
        for form in (None, "size")
    }
    show("codegen", costs[None], error)
    show("codegen, size form", costs["size"], error)
    return [cost.cycles for cost in costs[None]], error


def run_peers(model: Model, scratch: Path, cmsis: Path, count: measure.Counter) -> list[int]:
    """The fastest peer's cycles on each core."""
    from peers.generators import peers_for

    wanted, cycles = model.outputs(), []
    for peer in peers_for(model, scratch, cmsis):
        costs = [measure.peer_cost(peer, board, scratch, count) for board in CORES]
        found = peer.output_scale and measure.peer_outputs(peer, wanted.shape[1], scratch)
        show(peer.name, costs, None if found is None else error_percent(found, wanted))
        cycles.append([cost.cycles for cost in costs])
    return list(np.min(cycles, axis=0))


def can_build_peers() -> bool:
    if not (shutil.which("cc") and shutil.which("arm-none-eabi-gcc")):
        return False
    library = subprocess.check_output(["arm-none-eabi-gcc", "-print-file-name=libm.a"], text=True)
    return Path(library.strip()).is_absolute()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the models to run; all by default")
    parser.add_argument("--models", type=Path, metavar="DIR")
    parser.add_argument("--yardstick", type=Path, metavar="FILE", help="another cycle model")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    count = (
        measure.yardstick_counter(options.yardstick) if options.yardstick else measure.own_counter
    )
    worst = 0.0
    with TemporaryDirectory() as temporary:
        folder, cmsis = options.models or Path(temporary), None
        if not options.models:
            write_own_models(folder, options.names)
        paths = [folder / f"{name}.onnx" for name in options.names] or sorted(folder.glob("*.onnx"))
        if not paths or not all(path.is_file() for path in paths):
            parser.error("no such model")
        if not options.no_peers and can_build_peers():
            from peers.generators import fetch_cmsis_dsp

            cmsis = fetch_cmsis_dsp(Path(temporary))
        elif not options.no_peers:
            print("No peers: they need cc, and arm-none-eabi-gcc with its C library (newlib).")
        print(
            f"Modelled cycles and bytes of flash, with {find_toolchain().name}. Error is of span."
        )
        print(LINE.format("", "Cortex-M3", "flash", "ARM920T", "flash", "error"))
        for path in paths:
            model, scratch = read_model(path), Path(mkdtemp(dir=temporary))
            print(f"{path.stem}: {model.shape}")
            cycles, error = run_ours(path, scratch, count)
            worst = max(worst, error)
            if cmsis:
                m3, arm9 = np.divide(run_peers(model, scratch, cmsis, count), cycles)
                print(LINE.format("fastest peer / ours", f"{m3:.1f}", "", f"{arm9:.1f}", "", ""))
    return int(worst > TOLERANCE_PERCENT)


if __name__ == "__main__":
    sys.exit(main())
