"""Where values live while a function is lowered: as numbers, in variables or in buffers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from codegen.arrays import Ints
from codegen.emit import tree as t
from codegen.emit.identifiers import Namespace
from codegen.emit.lowering.schedule import Stage

Atom = t.Number | t.Variable | t.Element
Vector = Sequence[Atom]
"""One atom for each element, so that gathering and joining cost nothing."""

ROW, COLUMN = t.Variable("i"), t.Variable("j")
SHORTEST_COPY_LOOP = 9


@dataclass(frozen=True)
class Style:
    """What a target prefers. No choice here changes a result."""

    unrolled_rows: int
    unrolled_products: int
    """A stage within both limits is written out, with its values in variables."""
    terms_per_pass: int = 1
    """Of the loop that adds up a long row."""
    has_64_bits: bool = True
    wide_sums_wrap: bool = False
    """Only the end of a wide sum must fit 64 bits."""
    passes_whole_arrays: bool = False
    """An array given to a function must have exactly the declared size."""
    table_bytes: int = 2**31
    """A larger matrix is split by rows."""
    kernel: "Callable[[Scope, Stage, Vector], Vector | None] | None" = None
    """Lowers a sum with a tuned kernel, or gives None to leave it to plain loops."""


class Scope:
    """Collects the statements of one function."""

    def __init__(self, style: Style, names: Namespace, curves: Callable[[int, int], t.Curve]):
        self.style, self.names, self.curves = style, names, curves
        self.body: list[t.Statement] = []
        self.runs = 1
        """How often the code that is now being lowered runs in a step, at least."""

    def sibling(self) -> "Scope":
        scope = Scope(self.style, self.names, self.curves)
        scope.runs = self.runs
        return scope

    @contextmanager
    def inside(self, block: t.Block) -> Iterator[None]:
        outer, runs = self.body, self.runs
        self.body, self.runs = block.body, runs * (block.count if isinstance(block, t.For) else 1)
        yield
        self.body, self.runs = outer, runs
        outer.append(block)

    def variable(self, name: str, wide: bool = False) -> t.Variable:
        return t.Variable(self.names.claim(name), wide)

    def buffer(self, name: str, size: int) -> t.Buffer:
        return t.Buffer(self.names.claim(name), size)

    def table(self, name: str) -> t.Table:
        return t.Table(self.names.claim(f"{name}_table"))

    def places(self, name: str, size: int) -> Sequence[t.Variable | t.Element]:
        """New storage for a vector: variables if it is short, otherwise a buffer."""
        if size > self.style.unrolled_rows:
            return elements(self.buffer(name, size))
        return [self.variable(element_name(name, i, size)) for i in range(size)]

    def copy(self, targets: Sequence[t.Variable | t.Element], values: Vector) -> None:
        start = 0
        while start < len(values):
            count = min(_regular_run(targets, start), _regular_run(values, start))
            if count < SHORTEST_COPY_LOOP:
                if targets[start] != values[start]:
                    self.body.append(t.Assign(targets[start], values[start]))
                start += 1
                continue
            part = slice(start, start + count)
            target = self.indexed("copy", targets[part])(ROW)
            assert isinstance(target, t.Element)
            if target != (value := self.indexed("copy", values[part])(ROW)):
                self.body.append(t.For([t.Assign(target, value)], ROW, count))
            start += count

    def whole(self, name: str, values: Vector) -> t.Buffer:
        """A buffer that holds exactly these values."""
        first = values[0]
        if isinstance(first, t.Element) and list(values) == elements(first.buffer):
            return first.buffer
        buffer = self.buffer(name, len(values))
        self.copy(elements(buffer), values)
        return buffer

    def indexed(self, name: str, values: Vector) -> Callable[[t.Expression], t.Expression]:
        """How to read the vector at an index that is known only while running."""
        first = values[0]
        if all(value == first for value in values):
            return lambda _: first
        if (constants := numbers(values)) is not None:
            table = self.table(name)
            field = table.add("value", constants)
            return lambda index: t.Entry(table, field, index)
        positions = _positions(values)
        if positions is None or not isinstance(first, t.Element):
            return self.indexed(name, elements(self.whole(name, values)))
        if len(strides := np.unique(np.diff(positions))) == 1:
            start, stride = t.Number(int(positions[0])), t.Number(int(strides[0]))
            return lambda index: t.Element(first.buffer, t.plus(start, t.times(stride, index)))
        order = self.indexed(f"{name}_order", [t.Number(int(at)) for at in positions])
        return lambda index: t.Element(first.buffer, order(index))


class Lane:
    """Straight code that serves some rows of a stage: one row, or one on each pass of a loop."""

    def __init__(
        self,
        scope: Scope,
        rows: Ints,
        value: t.Variable,
        table: t.Table | None = None,
        suffix: str = "",
    ) -> None:
        """Lanes of one loop share `table`; `suffix` keeps their fields apart."""
        self.scope, self.rows, self.value = scope, rows, value
        self.body: list[t.Statement] = []
        self._table, self._suffix = table, suffix

    @property
    def counter(self) -> t.Expression:
        return ROW if len(self.rows) > 1 else t.Number(0)

    def field(self, name: str, values: Ints) -> tuple[t.Table, str]:
        """Puts this lane's rows of `values` in its table."""
        self._table = self._table or self.scope.table(self.value.name)
        return self._table, self._table.add(name + self._suffix, values[self.rows])

    def constant(self, name: str, values: Ints, wide: bool = False) -> t.Number | t.Entry:
        own = values[self.rows]
        if (own == own[0]).all():
            return t.Number(int(own[0]))
        table, field = self.field(name, values)
        if wide:
            table.wide.add(field)
        return t.Entry(table, field, self.counter)

    def element(self, values: Vector) -> t.Expression:
        own = [values[row] for row in self.rows]
        if (constants := numbers(own)) is None:
            return self.scope.indexed(f"{self.value.name}_source", own)(self.counter)
        by_row = np.zeros(len(values), dtype=np.int64)
        by_row[self.rows] = constants
        return self.constant("value", by_row)

    def hold(self, value: t.Expression) -> t.Variable:
        """The lane's own variable, now with this value."""
        if value is not self.value:
            self.body.append(t.Assign(self.value, value))
        return self.value


def run_lanes(
    scope: Scope,
    name: str,
    size: int,
    compute: Callable[[Lane], t.Expression],
    rows_per_loop: int,
) -> Vector:
    """Computes a vector in loops of so many rows each. With one row each, it needs no buffer."""
    if rows_per_loop == 1 and size <= scope.style.unrolled_products:
        values: list[Atom] = []
        for row in range(size):
            lane = Lane(scope, np.array([row]), scope.variable(element_name(name, row, size)))
            value = compute(lane)
            is_atom = isinstance(value, t.Number | t.Variable)
            values.append(value if is_atom else lane.hold(value))  # type: ignore[arg-type]
            scope.body += lane.body
        return values
    buffer, variable = scope.buffer(name, size), scope.variable(f"{name}_now")
    for start in range(0, size, rows_per_loop):
        rows = np.arange(start, min(size, start + rows_per_loop))
        lane = Lane(scope, rows, variable, scope.table(name))
        value = compute(lane)
        lane.body.append(t.Assign(t.Element(buffer, t.plus(lane.counter, t.Number(start))), value))
        scope.body += repeated(lane.body, ROW, len(rows))
    return elements(buffer)


def repeated(body: list[t.Statement], counter: t.Variable, count: int) -> list[t.Statement]:
    """A loop, unless there is one pass; the body must then not use the counter."""
    return body if count == 1 else [t.For(body, counter, count)]


def element_name(name: str, index: int, size: int) -> str:
    return name if size == 1 else f"{name}_{index}"


def elements(buffer: t.Buffer) -> list[t.Element]:
    return [t.Element(buffer, t.Number(index)) for index in range(buffer.size)]


def numbers(values: Vector) -> Ints | None:
    constants = [value.value for value in values if isinstance(value, t.Number)]
    return np.array(constants, dtype=np.int64) if len(constants) == len(values) else None


def _positions(values: Vector) -> Ints | None:
    """Where the values lie, if they are all in one buffer."""
    stored = [value for value in values if isinstance(value, t.Element)]
    if len(stored) < len(values) or len({value.buffer for value in stored}) > 1:
        return None
    return numbers([value.index for value in stored if isinstance(value.index, t.Number)])


def _regular_run(values: Vector, start: int) -> int:
    """How many values from `start` on are numbers, or are neighbours in one buffer."""

    def continues(offset: int) -> bool:
        match values[start], values[start + offset]:
            case t.Element(buffer, t.Number(first)), t.Element(other, t.Number(index)):
                return buffer is other and index == first + offset
            case first_value, value:
                return isinstance(first_value, t.Number) and isinstance(value, t.Number)

    room = len(values) - start
    return next((offset for offset in range(1, room) if not continues(offset)), room)
