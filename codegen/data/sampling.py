"""A time column: the sampling period, and where the sampling is uneven."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from codegen.arrays import Bools, Floats
from codegen.data.numbers import is_number
from codegen.data.table import Table
from codegen.data.units import SECONDS, spelled
from codegen.errors import InputError

UNEVEN, GAP = 0.1, 0.5
"""How far a step must be from the usual one, as a share of it, to be reported and to end a run."""


def read_times(table: Table, column: str, kept: Bools) -> tuple[Floats, bool]:
    """The times, and whether they are in seconds, which they are if their unit is known."""
    cells = np.array(table.text(column))[kept].tolist()
    if not cells or is_number(cells[0]) or not cells[0]:
        factor = SECONDS.get(spelled(table.unit(column)))
        return table.columns([column], kept=kept)[:, 0] * (factor or 1), factor is not None
    try:
        stamps = [datetime.fromisoformat(c if "-" in c[:5] else f"2000-01-01 {c}") for c in cells]
    except ValueError as error:
        raise InputError(
            f"{table.path}, column {column!r}: times must be numbers, or like "
            f"2024-05-31 13:45:10.25 or 13:45:10.25 ({str(error).replace('2000-01-01 ', '')})"
        ) from None
    return np.array([s.replace(tzinfo=s.tzinfo or UTC).timestamp() for s in stamps]), True


class Sampling(NamedTuple):
    period: float
    """The usual step."""
    in_seconds: bool
    steps: Floats
    """From the row before to each row. It is NaN where a run starts."""

    def off_by(self, share: float) -> Bools:
        return abs(self.steps - self.period) >= share * self.period * (1 - 1e-6)

    def shown(self, step: float) -> str:
        return f"{step:.6g}{' s' * self.in_seconds}"


def sampling_of(times: Floats, starts: Bools, in_seconds: bool) -> Sampling | None:
    """None where time does not advance."""
    steps = np.where(starts, np.nan, np.diff(times, prepend=0))
    if not (steps > 0).any():
        return None
    period = np.quantile(steps[steps > 0], 0.5, method="lower")
    return Sampling(float(f"{period:.6g}"), in_seconds, steps)
