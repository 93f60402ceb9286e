"""The statement tree: loops, buffers and 32-bit arithmetic, in no particular language.

No expression overflows, and `>>` rounds down. Storage compares by identity, the rest by value.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from codegen.arrays import Ints


class Node:
    """Anything that `walk` visits."""


@dataclass(frozen=True)
class Number(Node):
    value: int


@dataclass(eq=False)
class Variable(Node):
    name: str
    wide: bool = False
    """A 64-bit accumulator, which only the `Wide...` statements touch."""


@dataclass(eq=False)
class Buffer(Node):
    """A scratch array. Buffers that are never in use together may end up with one name."""

    name: str
    size: int


@dataclass(eq=False)
class Table(Node):
    """Constants by row. A field holds one number for each row, or a list of them."""

    name: str
    fields: dict[str, Ints] = field(default_factory=dict)
    wide: set[str] = field(default_factory=set)
    """The fields that start a wide sum."""

    def add(self, name: str, values: Ints) -> str:
        """Adds a field, and gives the name that it got."""
        unique = name if name not in self.fields else f"{name}{len(self.fields)}"
        self.fields[unique] = values
        return unique


@dataclass(eq=False)
class Curve(Node):
    """A function held at every 2^shift-th position, and linear in between."""

    name: str
    all_values: Ints
    shift: int
    first: int = 2**31
    last: int = 0
    """The entries that are kept, because some position can reach them."""

    def reach(self, low: int, high: int) -> None:
        self.first = min(self.first, low >> self.shift)
        self.last = max(self.last, (high >> self.shift) + (self.shift > 0))

    @property
    def values(self) -> Ints:
        return self.all_values[self.first : self.last + 1]


@dataclass(frozen=True)
class Element(Node):
    buffer: Buffer
    index: "Expression"


@dataclass(frozen=True)
class Entry(Node):
    table: Table
    field: str
    row: "Expression"
    column: "Expression | None" = None


@dataclass(frozen=True)
class Member(Node):
    """A signal, as the caller stores it."""

    place: Literal["inputs", "outputs", "parameters", "states"]
    identifier: str


@dataclass(frozen=True)
class Binary(Node):
    operator: Literal["+", "-", "*", ">>"]
    left: "Expression"
    right: "Expression"


Expression = Number | Variable | Element | Entry | Member | Binary
Place = Variable | Element | Member


@dataclass(frozen=True)
class Comparison(Node):
    operator: Literal["<", "!="]
    left: Expression
    right: Expression


class Statement(Node):
    @property
    def written(self) -> tuple[Node, ...]:
        """The storage that this statement itself changes."""
        target: Node = vars(self)["target"]
        return (target.buffer if isinstance(target, Element) else target,)

    @property
    def has_effect(self) -> bool:
        """Whether it must run even if nothing reads what it writes."""
        return isinstance(vars(self).get("target"), Member)


@dataclass
class Assign(Statement):
    target: Place
    value: Expression

    @property
    def is_copy(self) -> bool:
        return isinstance(self.value, Number | Element | Entry)


@dataclass(frozen=True)
class Limit(Node):
    value: Expression
    flag: int
    """Set in the status when the limit acts."""


@dataclass
class Clamp(Statement):
    target: Variable
    value: Expression
    low: Limit | None
    high: Limit | None
    refuses_invalid: bool = False
    """The value is an input, and the step ends with safe outputs if it is the invalid code."""

    @property
    def has_effect(self) -> bool:
        return any(limit and limit.flag for limit in (self.low, self.high))


@dataclass
class Interpolate(Statement):
    """Replaces a position by the curve's value there."""

    target: Variable
    position: Variable
    curve: Curve


@dataclass
class Divide(Statement):
    target: Variable
    dividend: Expression
    divisor: Expression
    shift: Expression


@dataclass
class WideStart(Statement):
    """target = constant + base. Only a language with 64-bit integers is given a base."""

    target: Variable
    constant: Number | Entry
    base: Variable | None = None


@dataclass
class WideAdd(Statement):
    """target += left * right. The right factor is the smaller, where that is known."""

    target: Variable
    left: Expression
    right: Expression


@dataclass
class WideShift(Statement):
    """target = total >> shift, held to ±(2^31 - 1) if it `saturates`."""

    target: Variable
    total: Variable
    shift: Expression
    saturates: bool


@dataclass
class Block(Statement):
    """Statements that run together, or not at all."""

    body: list[Statement]

    @property
    def written(self) -> tuple[Node, ...]:
        return ()


@dataclass
class Section(Block):
    """One stage. It opens no scope."""

    title: str
    notes: list[str]


@dataclass
class Braces(Block):
    """A scope of its own, for a C kernel's declarations."""


@dataclass
class If(Block):
    condition: Comparison


@dataclass
class For(Block):
    counter: Variable
    count: int


@dataclass(eq=False)
class Function:
    """The step, or a function from the buffer `argument` to the buffer `result`."""

    name: str
    body: list[Statement]
    argument: Buffer | None = None
    result: Buffer | None = None
    is_kernel: bool = False

    @property
    def raises_flags(self) -> bool:
        return any(isinstance(node, Statement) and node.has_effect for node in walk(self.body))

    @property
    def reads_argument(self) -> bool:
        return any(node is self.argument for node in walk(self.body))

    @property
    def buffers(self) -> dict[str, int]:
        """The name and size of each array that the function must declare."""
        given = (self.argument, self.result)
        nodes = walk(self.body)
        return {n.name: n.size for n in nodes if isinstance(n, Buffer) and n not in given}


@dataclass
class Call(Statement):
    target: Buffer
    function: Function
    argument: Buffer

    @property
    def has_effect(self) -> bool:
        return self.function.raises_flags


def walk(node: object) -> Iterator[Node]:
    """Every node in a node or a list of them, in order, but not those of called functions."""
    pending = [node]
    while pending:
        item = pending.pop()
        if isinstance(item, Node):
            yield item
            pending += reversed(vars(item).values())
        elif isinstance(item, list | tuple):
            pending += reversed(item)


def own_nodes(statement: Statement) -> Iterator[Node]:
    """The nodes of a statement, without those of the statements inside it."""
    return walk([part for name, part in vars(statement).items() if name != "body"])


def functions(step: Function) -> list[Function]:
    """The step and all that it calls, each after those that it needs."""
    found: dict[Function, None] = {}
    for node in walk(step.body):
        if isinstance(node, Call) and node.function not in found:
            found |= dict.fromkeys(functions(node.function))
    return [*found, step]


def used_fields(bodies: list[Function]) -> dict[Table, dict[str, Ints]]:
    """The tables that these functions read, with only the fields that they read."""
    used: dict[Table, dict[str, Ints]] = {}
    for node in walk([function.body for function in bodies]):
        if isinstance(node, Entry):
            used.setdefault(node.table, {})[node.field] = node.table.fields[node.field]
    return used


def used_curves(bodies: list[Function]) -> list[Curve]:
    nodes = walk([function.body for function in bodies])
    return list(dict.fromkeys(node for node in nodes if isinstance(node, Curve)))


def bits_for(values: Ints) -> int:
    """The width of the narrowest signed type that holds the values."""
    peak = int(np.maximum(values, ~values).max(initial=0))
    return next(bits for bits in (8, 16, 32, 64) if peak.bit_length() < bits)


def plus(left: Expression, right: Expression) -> Expression:
    match left, right:
        case Number(a), Number(b):
            return Number(a + b)
        case (Number(0), other) | (other, Number(0)):
            return other
        case _, Number(b) if b < 0:
            return Binary("-", left, Number(-b))
        case _, Binary("*", Number(weight), value) if weight < 0:
            return Binary("-", left, times(Number(-weight), value))
    return Binary("+", left, right)


def times(left: Expression, right: Expression) -> Expression:
    match left, right:
        case Number(a), Number(b):
            return Number(a * b)
        case (Number(0), _) | (_, Number(0)):
            return Number(0)
        case (Number(1), other) | (other, Number(1)):
            return other
        case _, Number():
            return Binary("*", right, left)
    return Binary("*", left, right)


def shifted(value: Expression, places: Expression) -> Expression:
    match value, places:
        case Number(a), Number(b):
            return Number(a >> b)
        case _, Number(0):
            return value
    return Binary(">>", value, places)


def when(condition: Comparison, *body: Statement) -> list[Statement]:
    match condition:
        case Comparison(operator, Number(a), Number(b)):
            return list(body) if (a < b if operator == "<" else a != b) else []
        case Comparison(_, left, right) if left == right:
            return []
    return [If(list(body), condition)]
