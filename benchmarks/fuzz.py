"""Fuzzes one of our parsers for a while: python benchmarks/fuzz.py scl|modbus|stored.

It exits with 1 on a crash or a hang, and keeps the inputs that caused them. tests/fuzz/ has the
quick seeded version.
"""

import argparse
import importlib
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=("scl", "modbus", "stored"))
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--seed", type=int, default=1)
    asked = parser.parse_args()
    fuzzer = importlib.import_module(f"support.fuzz_{asked.subject}")
    folder, began = Path(tempfile.mkdtemp(prefix=f"fuzz-{asked.subject}-")), time.monotonic()
    executions, findings = fuzzer.fuzz(folder, asked.seed, seconds=asked.seconds)
    print(*findings, sep="\n\n")
    print(
        f"{asked.subject}: {executions:,} executions in {time.monotonic() - began:.0f} s, "
        f"{sum(os.times()[:4]):.0f} s of CPU with set-up, {len(findings)} findings; see {folder}"
    )
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()
