"""A function that plays golden vectors to the step, on whatever the user's compiler builds for."""

import numpy as np

from codegen.arrays import Ints
from codegen.emit.c.kernels.layer import as_word
from codegen.emit.c.tables import records
from codegen.emit.identifiers import Interface
from codegen.emit.layout import render
from codegen.program.program import Program
from codegen.program.vectors import Vectors

CODE_BYTES, CODE_BYTES_PER_SIGNAL = 128, 16


def self_test_files(program: Program, interface: Interface, vectors: Vectors) -> dict[str, str]:
    name = program.name
    context = {
        "name": name,
        "NAME": name.upper(),
        "program": program,
        "interface": interface,
        "count": len(vectors),
        # C99 has no literal for the invalid code: 2147483648 is too large for an int.
        "table": records(f"{name}_vectors", _fields(vectors)).replace("-2147483648", "INT32_MIN"),
    }
    return {
        f"{name}_self_test.{suffix}": render(f"c/self_test.{suffix}.j2", **context)
        for suffix in "hc"
    }


def self_test_bytes(vectors: Vectors) -> int:
    """A generous estimate of its flash."""
    columns = sum(values[0].size for values in _fields(vectors).values())
    return CODE_BYTES + int(columns) * (4 * len(vectors) + CODE_BYTES_PER_SIGNAL)


def _fields(vectors: Vectors) -> dict[str, Ints]:
    fields = {
        "reset": vectors.reset.astype(np.int64),
        "parameters": vectors.parameters,
        "in": vectors.inputs,
        "out": vectors.outputs,
        "status": as_word(vectors.status),
    }
    return {name: values for name, values in fields.items() if values.size}
