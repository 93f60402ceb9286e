"""Verify 10,000 steps of a stateful controller on each emulated target, through a bad cable.

The controller counts its own steps, so one that ran twice, or not at all, is a mismatch.

    PYTHONPATH=tests python benchmarks/bad_cable.py [SHARE_OF_FRAMES]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from support.cables import Damaging
from support.tank import emulated, one_long_run, tank

from codegen.host.emulator import Server
from codegen.host.link import Link
from codegen.host.modbus import ANSWER_SECONDS
from codegen.host.verify import compare
from codegen.targets.catalog import TARGETS


def main(share: float) -> int:
    mismatches = 0
    with TemporaryDirectory() as folder:
        project = tank(Path(folder))
        vectors = one_long_run(project.program, 10_000)
        for seed, target in enumerate(TARGETS, 100):
            cable = Damaging(emulated(project, target), share, seed, 1.5 * ANSWER_SECONDS)
            started = time.monotonic()
            with Server(cable) as server, Link(server.port) as link:
                found = compare(link, project.program, vectors)
            print(
                f"{target}: {found.vectors} vectors, {found.mismatches} mismatches, "
                f"{cable.damaged.total()} of {cable.frames} frames damaged, "
                f"{link.registers.repeats} requests repeated, {time.monotonic() - started:.0f} s"
            )
            mismatches += found.mismatches
    return int(mismatches > 0)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 0.01))
