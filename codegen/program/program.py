"""A whole controller in integers: what is stored, hashed, interpreted and emitted."""

import hashlib
from functools import cached_property
from typing import Literal

from codegen.arrays import Record, StoredInts
from codegen.program.operations import AnyOperation
from codegen.program.signals import Output, Signal


class Table(Record):
    name: str
    """The function that it holds, such as tanh. Several tables may have one name."""
    values: StoredInts


class Routine(Record):
    """A function of one vector, whose callers are proved to keep it within low..high."""

    name: str
    low: StoredInts
    high: StoredInts
    operations: tuple[AnyOperation, ...]
    result: int


class Program(Record):
    """One step does this, in order:

    1. If an input is the invalid code, the outputs take their safe values, the state holds, and
       the status is exactly `INPUT_INVALID`.
    2. Inputs, parameters and states are clamped to their ranges, which raises `INPUT_CLAMPED`,
       `PARAMETER_CLAMPED` and `SATURATED`. What the caller stored is not changed.
    3. The operations run. Value number `result` holds the outputs, then the next states.
    """

    format: Literal[1] = 1
    name: str
    inputs: tuple[Signal, ...]
    parameters: tuple[Signal, ...] = ()
    states: tuple[Signal, ...] = ()
    outputs: tuple[Output, ...]
    flags: tuple[str, ...] = ()
    """The names of the user's status bits, from bit 16 up."""
    period: float | None = None
    """Seconds between steps, where the controller depends on that."""
    tables: tuple[Table, ...] = ()
    routines: tuple[Routine, ...] = ()
    """Each may call only those before it."""
    operations: tuple[AnyOperation, ...]
    result: int

    @cached_property
    def stored(self) -> bytes:
        return self.model_dump_json().encode()

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.stored).hexdigest()

    @property
    def hash32(self) -> int:
        return int(self.hash[:8], 16)
