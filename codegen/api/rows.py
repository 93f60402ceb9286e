"""Inputs and parameters as users give them, put in the program's order."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from codegen.arrays import Floats
from codegen.data.table import read_table
from codegen.data.units import clash
from codegen.errors import InputError
from codegen.program.program import Program


def input_rows(program: Program, rows: Any) -> Floats:
    """NaN stands for a sensor fault."""
    names = [signal.name for signal in program.inputs]
    if isinstance(rows, str | Path):
        table = read_table(rows)
        # A file with no header has nothing to match by but order.
        in_order = not table.has_header and not set(names) <= set(table.names)
        if in_order and len(table.names) == len(names):
            names = list(table.names)
        for name, signal in zip(names, program.inputs, strict=True):
            if clash(stated := table.unit(name), signal.unit):
                raise InputError(f"{rows}: column {name!r} is in {stated}, not in {signal.unit}")
        return table.columns(names, allow_nan=True)
    if hasattr(rows, "keys"):
        for name in names:
            if name not in rows:
                raise InputError(f"the input {name!r} is missing; given are {list(rows.keys())}")
        rows = np.column_stack(np.broadcast_arrays(*(rows[name] for name in names)))
    values = np.asarray(rows, dtype=float)
    values = values.reshape(-1, 1) if len(names) == 1 and values.ndim < 2 else np.atleast_2d(values)
    if values.shape[1:] != (len(names),):
        raise InputError(f"each row needs {', '.join(names)}, but the shape is {values.shape}")
    return values


def parameter_values(program: Program, given: Mapping[str, float]) -> Floats:
    values = {signal.name: signal.in_units(signal.default) for signal in program.parameters}
    for name, value in given.items():
        if name not in values:
            raise InputError(f"unknown parameter {name!r}; there are {', '.join(values) or 'none'}")
        if np.isnan(value):
            raise InputError(f"the parameter {name!r} is NaN")
    return np.array(list((values | dict(given)).values()), dtype=float)
