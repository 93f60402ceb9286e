"""The figures of docs/examples/sphere.md: `python benchmarks/sphere.py [SEED ...]`.

Each seed logs the operator afresh and trains on that. Seed 0 gives the log that ships.
"""

import subprocess
import sys
from tempfile import TemporaryDirectory

from codegen import Project, new_example


def measure(label, project, on_targets):
    choice = project.train().choices["operator"]
    fixed, real = (project.simulate(use_float=each, save=False) for each in (False, True))
    apart = abs(fixed.trace["true_position"] - real.trace["true_position"])[:, -1].max()
    figures = {name: round(value, 3) for name, value in fixed.metrics.items()}
    print(label, choice.candidates[choice.chosen].keys, figures, flush=True)
    print(f"  stops within {1000 * apart:.3f} mm of the float model")
    if on_targets:
        for each in project.verify().targets:
            print(f"  {each.target}: {each.fault or 'verified'}, {each.build.cycles} cycles")
        steps = project.simulate("s3c2410", episodes=2, save=False).trace["status"].size
        print(f"  {steps} steps through the emulated s3c2410, bit for bit", flush=True)


if __name__ == "__main__":
    for seed in sys.argv[1:] or ["0"]:
        with TemporaryDirectory() as scratch:
            folder = new_example(scratch, "sphere").folder
            subprocess.run([sys.executable, folder / "make_data.py", seed], check=True)
            measure(f"log {seed}, default", Project(folder), seed == "0")
            measure(f"log {seed}, paper", Project(folder / "paper"), seed == "0")
