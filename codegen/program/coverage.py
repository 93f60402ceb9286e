"""Choosing the golden vectors: the steps at which a wrong target is most likely to show."""

from collections.abc import Sequence

import numpy as np

from codegen.arrays import Bools, Ints
from codegen.program import interpreter
from codegen.program import operations as ops
from codegen.program.program import Program
from codegen.program.signals import Signal, defaults, limits
from codegen.program.status import INT_MAX, INVALID_CODE
from codegen.program.vectors import Vectors, answered

LEAST_COUNT = 1200
RANDOM_COUNT, ROW_COUNT, CORNER_COUNT, MOST_RARE = 300, 200, 64, 1000
POOL_ELEMENTS = 3e7
"""The rare cases are looked for among as many random rows as give this many values."""
RUN_LENGTH, LONG_RUN = 50, 300


def _random(signals: Sequence[Signal], count: int, rng: np.random.Generator) -> Ints:
    low, high = limits(signals)
    return rng.integers(low, high, (count, len(signals)), endpoint=True)


def _edges(signals: Sequence[Signal], rng: np.random.Generator) -> Ints:
    """Corners of the box; then each signal at, next to and far beyond its ends, and invalid."""
    low, high = limits(signals)
    count = min(CORNER_COUNT, 2 ** len(low))
    is_high = np.arange(count)[:, np.newaxis] >> np.minimum(np.arange(len(low)), 62) & 1
    if 2 ** len(low) > count:
        is_high = rng.integers(2, size=is_high.shape)
    rows = [np.where(is_high, high, low), np.clip([low * 0], low, high)]
    for i in range(len(low)):
        near = [
            low[i] - 1,
            low[i],
            low[i] + 1,
            high[i] - 1,
            high[i],
            high[i] + 1,
            -INT_MAX,
            INT_MAX,
        ]
        rows.append(_random(signals, len(near) + 1, rng))
        rows[-1][:, i] = [*np.clip(near, -INT_MAX, INT_MAX), INVALID_CODE]
    return np.vstack(rows)


def _cases(operation: ops.AnyOperation, args: Sequence[Ints], value: Ints) -> list[Bools]:
    """Per row and element: rounding ties, the values just below them, edges and branches."""
    match operation:
        case ops.Shift():
            mask = (1 << operation.shifts) - 1
            rest = (args[0] + (mask + 1) // 2) & mask
            return [(rest == 0) & (args[0] < 0), (rest == 0) & (args[0] >= 0), rest == mask]
        case ops.Lookup():
            fraction = args[0] & ((1 << operation.shift) - 1)
            return [fraction == 0, fraction == (1 << operation.shift) - 1]
        case ops.Clamp():
            return [args[0] < value, args[0] > value, args[0] == value]
        case ops.Negative():
            return [args[0] < 0, args[0] == 0, args[0] > 0]
        case ops.Extreme():
            return [args[0] < args[1], args[0] > args[1]]
    return []


def _rare(program: Program, pool: Ints, rng: np.random.Generator) -> Ints:
    """Rows of the pool that between them meet every case, and table segment, that any row meets."""
    first: dict[tuple[int, int], Ints] = {}
    start = rows = 0

    def note(key: tuple[int, int], size: int, cases: Ints, where: Ints) -> None:
        np.minimum.at(first.setdefault(key, np.full(size, len(pool))), cases, start + where)

    def observe(operation: ops.AnyOperation, args: Sequence[Ints], value: Ints) -> None:
        nonlocal start, rows
        if operation is program.operations[0]:
            start, rows = start + rows, len(value)
        for kind, met in enumerate(_cases(operation, args, value)):
            # One loop serves all the elements of a long vector, so a few of them are enough.
            if met.shape[1] > 16 and not isinstance(operation, ops.Clamp):
                met = met[:, :: met.shape[1] // 8]
            elements = np.flatnonzero(met.any(axis=0))
            note((id(operation), kind), met.shape[1], elements, met[:, elements].argmax(axis=0))
        if isinstance(operation, ops.Lookup):
            size = len(program.tables[operation.table].values)
            where = np.repeat(np.arange(len(value)), operation.size)
            note((operation.table, -1), size, (args[0] >> operation.shift).ravel(), where)

    interpreter.step(program, pool, observer=observe)
    found = np.setdiff1d(np.concatenate([[len(pool)], *first.values()]), [len(pool)])
    return pool.take(rng.permutation(found)[:MOST_RARE], axis=0)


def _sequences(program: Program, inputs: Ints, rows: Ints, rng: np.random.Generator) -> list[Ints]:
    """Runs that hold inputs for a while, so that states move far and reach their limits."""
    held = np.repeat(_random(program.inputs, 60, rng), rng.integers(1, 20, 60), axis=0)
    corners = _edges(program.inputs, rng)[: min(CORNER_COUNT, 2 ** len(program.inputs))]
    steady = np.repeat(rng.permutation(corners)[:2], LONG_RUN // 2, axis=0)
    mixed = rng.permutation(inputs)
    runs = [*np.array_split(mixed, 1 + len(mixed) // RUN_LENGTH), *np.array_split(held, 6), steady]
    return [run for run in (rows[:LONG_RUN], *runs) if len(run)]


def _elements(program: Program, operations: Sequence[ops.AnyOperation]) -> int:
    total = sum(operation.size for operation in operations)
    for operation in operations:
        if isinstance(operation, ops.Call | ops.Loop):
            times = operation.count if isinstance(operation, ops.Loop) else 1
            total += times * _elements(program, program.routines[operation.routine].operations)
    return total


def golden_vectors(program: Program, rows: Ints, seed: int = 0) -> Vectors:
    """`rows` are the user's, as input codes."""
    rng = np.random.default_rng(seed)
    elements = _elements(program, program.operations)
    pool = _random(program.inputs, int(np.clip(POOL_ELEMENTS / elements, 500, 300_000)), rng)
    parts = [_edges(program.inputs, rng), _rare(program, pool, rng)]
    parts.append(rng.permutation(rows)[:ROW_COUNT])
    missing = LEAST_COUNT - sum(map(len, parts))
    parts.append(_random(program.inputs, max(missing, RANDOM_COUNT), rng))
    inputs = np.vstack(parts)
    runs = _sequences(program, inputs, rows, rng) if program.states else [inputs]

    inputs = np.vstack(runs)
    reset = np.isin(np.arange(len(inputs)), np.cumsum([0, *map(len, runs)]))
    parameters = np.tile(defaults(program.parameters), (len(inputs), 1))
    if program.parameters:
        # The later half of the rows meets other settings, changed without a reset.
        edges = rng.permutation(_edges(program.parameters, rng))[:40]
        settings = np.vstack([edges, _random(program.parameters, 20, rng)])
        later = np.arange(len(inputs) // 2, len(inputs))
        parameters[later] = settings[np.linspace(0, len(settings), len(later), False, dtype=int)]
    return answered(program, reset, parameters, inputs)
