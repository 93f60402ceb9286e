"""Fewer vectors, for a step whose loops would keep the virtual PLC busy for minutes."""

from dataclasses import fields

import numpy as np

from codegen.program import operations as ops
from codegen.program.hoist import routine_runs
from codegen.program.program import Program
from codegen.program.vectors import Vectors

LOOPED_ELEMENTS = 2.5e6
"""Computed inside routines, over all the vectors. The virtual PLC takes about ten seconds."""
FEWEST = 50


def thinned(program: Program, vectors: Vectors) -> Vectors:
    """Spread over all kinds of vector, unless the state ties each to those before it."""
    runs = routine_runs(program)
    elements = sum(
        runs[number] * op.size
        for number, routine in enumerate(program.routines)
        for op in routine.operations
        if not isinstance(op, ops.Read | ops.Gather | ops.Constant)
    )
    count = int(np.clip(LOOPED_ELEMENTS / (elements + 1), FEWEST, len(vectors)))
    rows = np.linspace(0, (count if program.states else len(vectors)) - 1, count).round()
    return Vectors(*(getattr(vectors, field.name)[rows.astype(int)] for field in fields(vectors)))
