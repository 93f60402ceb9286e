"""The reference: what each integer operation computes, for a batch of rows at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, assert_never

import numpy as np

from codegen.arrays import Ints
from codegen.program import operations as ops
from codegen.program.program import Program, Routine, Table
from codegen.program.signals import Signal, defaults, limits
from codegen.program.status import INT_MAX, INVALID_CODE, Status

BATCH_ELEMENTS = 1 << 17
"""Rows are run in batches whose widest value has about this many elements, to stay in cache."""

Observer = Callable[[ops.AnyOperation, Sequence[Ints], Ints], None]
"""Sees each operation with its arguments and its value."""


class Step(NamedTuple):
    outputs: Ints
    states: Ints
    status: Ints


def round_shift(values: Ints, shifts: Ints | int) -> Ints:
    return (values + ((np.int64(1) << shifts) >> 1)) >> shifts


def rounded_quotient(dividend: Ints, divisor: Ints, shifts: Ints) -> Ints:
    return ((dividend << (shifts + 1)) + divisor) // (2 * divisor)


def interpolate(table: Ints, position: Ints, shift: int) -> Ints:
    segment, fraction = position >> shift, position & ((1 << shift) - 1)
    return table[segment] + round_shift(np.diff(table)[segment] * fraction, shift)


def _sum(operation: ops.Sum, values: Ints) -> Ints:
    total: Ints
    if operation.columns is not None:
        total = np.einsum("nij,ij->ni", values[:, operation.columns], operation.weights)
    elif isinstance(operation, ops.Dot):
        # Doubles hold every 32-bit partial sum exactly, and have the fast matrix product.
        total = (values.astype(float) @ operation.weights.T.astype(float)).astype(np.int64)
    else:
        total = values @ operation.weights.T
    return total + operation.bias


class Machine:
    """Runs operations on `rows` rows at once and collects each row's status."""

    def __init__(
        self,
        tables: Sequence[Table],
        routines: Sequence[Routine],
        rows: int,
        observer: Observer | None = None,
    ) -> None:
        self._tables, self._routines, self._observer = tables, routines, observer
        self.status = np.zeros(rows, dtype=np.int64)

    def run(
        self, operations: Sequence[ops.AnyOperation], places: Mapping[ops.Place, Ints]
    ) -> list[Ints]:
        values: list[Ints] = []
        for operation in operations:
            args = [values[arg] for arg in operation.args]
            values.append(self.apply(operation, args, places))
            if self._observer:
                self._observer(operation, args, values[-1])
        return values

    def clamp(self, values: Ints, low: Ints, high: Ints, flag: int) -> Ints:
        held = np.minimum(np.maximum(values, low), high)
        if flag:
            self.status[(held != values).any(axis=1)] |= flag
        return held

    def _call(self, number: int, argument: Ints) -> Ints:
        routine = self._routines[number]
        return self.run(routine.operations, {"argument": argument})[routine.result]

    def apply(
        self, operation: ops.AnyOperation, args: Sequence[Ints], places: Mapping[ops.Place, Ints]
    ) -> Ints:
        rows = len(self.status)
        match operation:
            case ops.Read():
                return places[operation.place]
            case ops.Constant():
                return np.broadcast_to(operation.values, (rows, operation.size))
            case ops.Gather():
                return np.hstack(args)[:, operation.indices]
            case ops.Dot():
                return _sum(operation, args[0])
            case ops.WideDot():
                wide = round_shift(_sum(operation, args[0]), operation.shifts)
                return np.clip(wide, -INT_MAX, INT_MAX)
            case ops.Shift():
                return round_shift(args[0], operation.shifts)
            case ops.Multiply():
                return round_shift(args[0] * args[1], operation.shifts)
            case ops.Divide():
                return rounded_quotient(args[0], args[1], operation.shifts)
            case ops.Clamp():
                return self.clamp(args[0], operation.low, operation.high, operation.flag)
            case ops.Lookup():
                return interpolate(self._tables[operation.table].values, args[0], operation.shift)
            case ops.Extreme():
                return np.maximum(*args[:2]) if operation.largest else np.minimum(*args[:2])
            case ops.Negative():
                return (args[0] < 0).astype(np.int64)
            case ops.Select():
                return np.where(args[0] != 0, args[1], args[2])
            case ops.Index():
                return args[0].reshape(rows, -1, operation.size)[np.arange(rows), args[1][:, 0]]
            case ops.ArgMin():
                return np.argmin(args[0], axis=1, keepdims=True).astype(np.int64)
            case ops.Call():
                return self._call(operation.routine, args[0])
            case ops.Loop():
                carried, rest = np.hsplit(args[0], [operation.size])
                for counter in range(operation.count):
                    argument = np.hstack([np.full((rows, 1), counter), carried, rest])
                    carried = self._call(operation.routine, argument)
                return carried
            case _:
                assert_never(operation)


def step(
    program: Program,
    inputs: Ints,
    parameters: Ints | None = None,
    states: Ints | None = None,
    observer: Observer | None = None,
) -> Step:
    """One step for each row, apart from the others. Parameters and states have their defaults."""
    rows = len(inputs)

    def each_row(given: Ints | None, signals: Sequence[Signal]) -> Ints:
        return np.broadcast_to(defaults(signals) if given is None else given, (rows, len(signals)))

    parameters, states = each_row(parameters, program.parameters), each_row(states, program.states)
    split = len(program.outputs)
    results = np.empty((rows, split + len(program.states)), dtype=np.int64)
    status = np.empty(rows, dtype=np.int64)
    batch = max(1, BATCH_ELEMENTS // _widest(program))
    for start in range(0, rows, batch):
        part = slice(start, start + batch)
        machine = Machine(program.tables, program.routines, len(status[part]), observer)
        places: dict[ops.Place, Ints] = {
            "inputs": machine.clamp(inputs[part], *limits(program.inputs), Status.INPUT_CLAMPED),
            "parameters": machine.clamp(
                parameters[part], *limits(program.parameters), Status.PARAMETER_CLAMPED
            ),
            "states": machine.clamp(states[part], *limits(program.states), Status.SATURATED),
        }
        results[part] = machine.run(program.operations, places)[program.result]
        status[part] = machine.status

    invalid = (inputs == INVALID_CODE).any(axis=1)
    results[invalid, :split] = defaults(program.outputs)
    results[invalid, split:] = states[invalid]
    status[invalid] = Status.INPUT_INVALID
    return Step(results[:, :split], results[:, split:], status)


def run(
    program: Program,
    inputs: Ints,
    parameters: Ints | None = None,
    observer: Observer | None = None,
) -> Step:
    """The rows as one sequence of steps from the initial state, with the state after each."""
    if not program.states or not len(inputs):
        return step(program, inputs, parameters, observer=observer)
    steps: list[Step] = []
    for row in inputs:
        states = steps[-1].states if steps else None
        steps.append(step(program, row[np.newaxis], parameters, states, observer))
    return Step(*(np.concatenate(column) for column in zip(*steps, strict=True)))


def _widest(program: Program) -> int:
    bodies = [program.operations, *(routine.operations for routine in program.routines)]
    return max(operation.size for body in bodies for operation in body)
