"""The parameters that a user sets for a run."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from codegen.errors import InputError
from codegen.program.signals import Signal, encode


def check_parameters(signals: Sequence[Signal], given: Mapping[str, float]) -> None:
    """A target would hold a mistyped gain at its greatest, so it is refused before it is sent."""
    by_name = {signal.name: signal for signal in signals}
    for name, value in given.items():
        if (signal := by_name.get(name)) is None:
            known = ", ".join(by_name) or "none"
            raise InputError(f"unknown parameter {name!r}; there are {known}")
        if math.isnan(value):
            raise InputError(f"the parameter {name!r} is NaN")
        if not signal.low <= encode([signal], np.array([value]))[0] <= signal.high:
            raise InputError(
                f"the parameter {name!r} is set to {value:g}, outside its range of "
                f"{signal.in_units(signal.low):g} to {signal.in_units(signal.high):g}"
            )
