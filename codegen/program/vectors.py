"""Golden vectors: steps with the interpreter's answers, and their form as a text file."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from codegen.arrays import Bools, Ints
from codegen.errors import InputError
from codegen.program import interpreter
from codegen.program.program import Program
from codegen.program.signals import defaults
from codegen.program.status import INT_MAX, INVALID_CODE

TITLE = "# codegen vectors, format 1, for program "


@dataclass(frozen=True)
class Vectors:
    """One row per step, in order. The state is reset before each row that says so."""

    reset: Bools
    parameters: Ints
    inputs: Ints
    outputs: Ints
    status: Ints

    def __len__(self) -> int:
        return len(self.status)

    def first(self, count: int | None) -> "Vectors":
        return Vectors(*(column[:count] for column in vars(self).values()))

    def stretches(self, count: int | None = None) -> Iterator[slice]:
        """The first `count` rows, cut wherever there is a reset or a parameter changes."""
        count = min(count or len(self), len(self))
        changes = self.reset[1:count] | np.diff(self.parameters[:count], axis=0).any(axis=1)
        cuts = [0, *(np.flatnonzero(changes) + 1).tolist(), count]
        return map(slice, cuts, cuts[1:])


def answered(program: Program, reset: Bools, parameters: Ints, inputs: Ints) -> Vectors:
    """The vectors for these steps. The runs between resets are worked out side by side."""
    starts = np.flatnonzero(reset) if program.states else np.arange(len(inputs))
    lengths = np.diff(starts, append=len(inputs))
    outputs = np.empty((len(inputs), len(program.outputs)), dtype=np.int64)
    status = np.empty(len(inputs), dtype=np.int64)
    states = np.tile(defaults(program.states), (len(starts), 1))
    for tick in range(lengths.max()):
        running = lengths > tick
        rows = starts[running] + tick
        result = interpreter.step(program, inputs[rows], parameters[rows], states[running])
        outputs[rows], states[running], status[rows] = result
    return Vectors(reset, parameters, inputs, outputs, status)


def _columns(program: Program) -> list[str]:
    groups = {"parameter": program.parameters, "in": program.inputs, "out": program.outputs}
    names = [f"{kind}:{' '.join(s.name.split())}" for kind, group in groups.items() for s in group]
    return ["reset", *names, "status"]


def as_text(program: Program, vectors: Vectors) -> bytes:
    stream = io.StringIO()
    stream.write(f"{TITLE}{program.hash}\n")
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(_columns(program))
    writer.writerows(np.column_stack(list(vars(vectors).values())).tolist())
    return stream.getvalue().encode()


def from_text(program: Program, content: bytes, origin: object) -> Vectors:
    remedy = "restore it, or make new vectors with `codegen vectors`"
    try:
        title, _, *lines = content.decode("utf-8-sig").splitlines()
        table = np.array([line.split(",") for line in lines if line.strip()], dtype=np.int64)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{origin} is damaged: {remedy}") from error
    if title.rstrip(",") != TITLE + program.hash:
        raise InputError(f"{origin} belongs to another program or format: {remedy}")
    if table.shape[1:] != (len(_columns(program)),) or table[0, 0] != 1:
        raise InputError(f"{origin} is damaged: {remedy}")
    codes = table[:, :-1]
    if codes.min() < INVALID_CODE or codes.max() > INT_MAX or (table[:, -1] >> 32).any():
        raise InputError(f"{origin} holds a number beyond 32 bits: {remedy}")
    cuts = np.cumsum([1, len(program.parameters), len(program.inputs), len(program.outputs)])
    reset, parameters, inputs, outputs, status = np.hsplit(table, cuts)
    return Vectors(reset[:, 0] != 0, parameters, inputs, outputs, status[:, 0])
