"""The few vectors that the self-test block carries. They follow from the program alone."""

import hashlib
from collections.abc import Sequence

import numpy as np

from codegen.arrays import Ints
from codegen.emit.scl.tables import BLOCK_BYTES
from codegen.errors import InputError
from codegen.program.program import Program
from codegen.program.signals import Signal, defaults, limits
from codegen.program.status import INT_MAX, INVALID_CODE
from codegen.program.vectors import answered

USUAL_BYTES, FEWEST, MOST = 2048, 8, 32


def self_test_words(program: Program, count: int | None) -> Ints:
    """One run from the initial state. A row has the inputs, parameters, outputs and status."""
    row_bytes = 4 * (len(program.inputs) + len(program.parameters) + len(program.outputs) + 1)
    room = BLOCK_BYTES // row_bytes
    if count is None:
        count = min(max(USUAL_BYTES // row_bytes, FEWEST), MOST, room)
    if count > room:
        raise InputError(f"self_test_vectors is {count}, and a data block holds {room} of them")
    if not count:
        return np.empty((0, 0), dtype=np.int64)
    inputs = _codes(program.inputs, count, f"inputs {program.hash}")
    parameters = _codes(program.parameters, count, f"parameters {program.hash}")
    parameters[: (count + 1) // 2] = defaults(program.parameters)
    # The ends of the ranges, and beyond them. Ordinary rows lie between, to show the state.
    inputs[2:3], inputs[4:5] = limits(program.inputs)
    inputs[5:6, :1], inputs[6:7, -1:] = INT_MAX, INVALID_CODE
    parameters[7:8, :1] = -INT_MAX
    vectors = answered(program, np.arange(count) == 0, parameters, inputs)
    codes = np.column_stack([inputs, parameters, vectors.outputs, vectors.status])
    return codes.astype(np.int32).astype(np.int64)  # The status's last bit becomes a DInt's sign.


def _codes(signals: Sequence[Signal], count: int, seed: str) -> Ints:
    """From a hash, since NumPy may change its random streams between releases."""
    low, high = limits(signals)
    stream = hashlib.shake_256(seed.encode()).digest(4 * count * len(signals))
    draws = np.frombuffer(stream, "<u4").astype(np.int64).reshape(count, len(signals))
    return low + draws % (high - low + 1)
