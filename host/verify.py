"""Playing golden vectors to a target over the link, and comparing every bit."""

from typing import NamedTuple

import numpy as np

from codegen.arrays import Ints
from codegen.errors import CheckError
from codegen.host.link import Link
from codegen.program.program import Program
from codegen.program.vectors import Vectors


class Comparison(NamedTuple):
    vectors: int
    mismatches: int
    first: str
    """The first mismatch in words, if there is one."""
    cycles: int
    """Of the slowest step, by the target's own counter; 0 where it has none."""


def require_program(link: Link, program: Program) -> None:
    if link.hash32 != program.hash32:
        raise CheckError(
            f"the target on {link.port} runs another program: its hash starts with "
            f"{link.hash32:08x}, and this project's with {program.hash32:08x}"
        )


def compare(link: Link, program: Program, vectors: Vectors, count: int | None = None) -> Comparison:
    """Plays the first `count` vectors, and leaves the target reset."""
    require_program(link, program)
    answers, cycles = [], 0
    for rows in vectors.stretches(count):
        if vectors.reset[rows.start]:
            link.reset()
        if program.parameters:
            link.set_parameters(vectors.parameters[rows.start])
        reply = link.run(vectors.inputs[rows])
        answers.append(np.column_stack([reply.outputs, reply.status]))
        cycles = max(cycles, reply.cycles)
    link.reset()
    return judge(program, vectors, np.vstack(answers), cycles)


def judge(program: Program, vectors: Vectors, actual: Ints, cycles: int = 0) -> Comparison:
    """`actual` has the outputs and the status for each of the first vectors."""
    expected = np.column_stack([vectors.outputs, vectors.status])[: len(actual)]
    wrong = np.flatnonzero((actual != expected).any(axis=1))
    first = _describe(program, vectors, wrong[0], expected, actual) if len(wrong) else ""
    return Comparison(len(actual), len(wrong), first, cycles)


def _describe(program: Program, vectors: Vectors, row: int, expected: Ints, actual: Ints) -> str:
    column = int(np.argmax(expected[row] != actual[row]))
    codes = int(expected[row, column]), int(actual[row, column])
    if column == len(program.outputs):
        name, (wanted, got) = "status", (f"{code} (0x{code:x})" for code in codes)
    else:
        output = program.outputs[column]
        name = output.name
        wanted, got = (f"{c} ({f'{output.in_units(c):.9g} {output.unit}'.strip()})" for c in codes)
    return (
        f"vector {row + 1}, signal {name!r}: expected {wanted}, got {got}, "
        f"for input codes {vectors.inputs[row].tolist()}"
    )
