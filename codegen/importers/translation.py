"""What every importer gives: a model's graph, its signal names, and the original to check it by."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from codegen.arrays import Floats
from codegen.errors import InputError
from codegen.graph.build import trace
from codegen.graph.nodes import Graph
from codegen.graph.value import Operand, Value
from codegen.limits import ELEMENTS


@dataclass(frozen=True)
class Memory:
    """One element of a recurrent layer's state."""

    name: str
    initial: float
    bound: float | None
    """The largest magnitude that it can reach, where the layer's form proves one."""


@dataclass(frozen=True)
class Translation:
    graph: Graph
    """Maps (inputs, memory) to (outputs, next memory). Its box means nothing."""
    inputs: list[str]
    outputs: list[str]
    original: Callable[[Floats], Floats]
    """The original's outputs for rows of inputs, in double precision.

    With memory the rows are one sequence, and it may answer for the last steps only.
    """
    has_own_names: bool = False
    """Whether the model's author named each input."""
    memory: tuple[Memory, ...] = ()
    sequence_length: int | None = None
    """The only length of sequence that the original takes, if it has one."""


def record(compute: Callable[[Value], Operand], size: int) -> Graph:
    return trace(compute, np.zeros(size), np.zeros(size))


def numbered(name: str, size: int) -> list[str]:
    """The names of a flattened vector's elements."""
    return [name] if size == 1 else [f"{name}_{i + 1}" for i in range(size)]


def require_count(needed: int, given: int, tensors: str = "") -> None:
    if needed != given:
        hint = ". --inputs picks columns from a wider table" * (given > needed)
        raise InputError(
            f"the model has {needed} inputs, but {given} ranges or columns were given: "
            f"give one for each input, in order{tensors and ': ' + tensors}{hint}"
        )


def require_size(elements: int, what: str) -> None:
    """For the weights in a model, the elements in a tensor, or the products in an operation."""
    ELEMENTS.require(elements, what)
