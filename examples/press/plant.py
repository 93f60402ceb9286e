"""A simulated press, in open loop: a lagging regulator and the measured curve of displacement.

The curve is the training table's, so this shows the fit and the integers, not a real machine.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from codegen.host.simulation.run import Run
    from codegen.host.simulation.trace import Trace

TABLE, TRIAL = (
    np.genfromtxt(Path(__file__).with_name(name), delimiter=",", names=True, encoding="utf-8-sig")
    for name in ("press_training.csv", "press_trial.csv")
)
INSIDE = TRIAL[1:18]
PAPER = {
    "mean_displacement_error_mm": abs(INSIDE["measured_mm"] - INSIDE["target_mm"]).mean(),
    "worst_displacement_error_mm": abs(INSIDE["measured_mm"] - INSIDE["target_mm"]).max(),
    "mean_force_error_n": abs(INSIDE["measured_force_n"] - INSIDE["published_force_n"]).mean(),
}
"""The paper's trial inside its training range. It ran on the real press, a harder test."""
TARGETS_MM = (2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 5.0)
STEPS_EACH = 20
LAG = 0.4
"""The share of the way to the commanded pressure that the regulator covers in a step."""


def plant(run: Run) -> None:
    pressure = np.zeros(run.size)
    for target in np.repeat(TARGETS_MM, STEPS_EACH):
        command = run.step(target_mm=target)[:, 0]
        pressure += LAG * (command - pressure)
        run.log(
            displacement_mm=np.interp(pressure, TABLE["pressure_bar"], TABLE["displacement_mm"]),
            true_force_n=np.interp(pressure, TABLE["pressure_bar"], TABLE["force_n"]),
        )


def machine() -> Callable[[dict[str, float]], dict[str, float]]:
    """The same press at an emulated target's pins, with its dial at 6 mm, for `codegen record`."""
    pressure = 0.0

    def period(outputs: dict[str, float]) -> dict[str, float]:
        nonlocal pressure
        pressure += LAG * (outputs["pressure_bar"] - pressure)
        return {"target_mm": 6.0} | {
            name: float(np.interp(pressure, TABLE["pressure_bar"], TABLE[name]))
            for name in ("displacement_mm", "force_n")
        }

    return period


def metrics(trace: Trace) -> dict[str, float]:
    """Errors at the end of each target's steps."""
    settled = np.s_[:, STEPS_EACH - 1 :: STEPS_EACH]
    displacement = np.abs(trace["displacement_mm"] - trace["target_mm"])[settled]
    force = np.abs(trace["true_force_n"] - trace["force_n"])[settled]
    return {
        "mean_displacement_error_mm": displacement.mean(),
        "worst_displacement_error_mm": displacement.max(),
        "mean_force_error_n": force.mean(),
    }
