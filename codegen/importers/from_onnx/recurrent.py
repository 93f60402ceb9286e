"""RNN, GRU and LSTM: one step on the system's state, or a window of steps unrolled."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from codegen.errors import InputError
from codegen.graph.build import function, stack
from codegen.graph.value import Value, as_value
from codegen.importers.from_onnx.operation import Array, Operation, Tensor, Translator
from codegen.importers.translation import Memory, numbered, require_size

STATES = {"RNN": "h", "GRU": "h", "LSTM": "hc"}
"""Each operator's states. They are its inputs from `FIRST_STATE` on, and its outputs from 1 on."""
FIRST_STATE = 5
MAX_WINDOW = 128


class SequenceLength(Exception):  # noqa: N818
    """Ends a walk that only asked how many steps the first recurrent node sees."""


class Gates(NamedTuple):
    """The parts of each gate's sum that come from the input and from h, with a row per gate."""

    given: Value
    recalled: Value
    weights: Array
    bias: Array


Cell = Callable[[Gates, list[Value], str], list[Value]]


def _plain(op: Operation) -> tuple[Cell, list[float | None]]:
    name = op.choice("activations", [b"Tanh"], [b"Relu"], [b"Sigmoid"])[0].decode().lower()

    def cell(gates: Gates, _: list[Value], stage: str) -> list[Value]:
        total = (gates.given + gates.recalled).named(f"{stage}_sum")
        return [function(name, total[0]).named(stage)]

    return cell, [None if name == "relu" else 1.0]


def _gated(op: Operation) -> tuple[Cell, list[float | None]]:
    op.choice("activations", [b"Sigmoid", b"Tanh"])
    linear_first = op.attribute("linear_before_reset")

    def cell(gates: Gates, state: list[Value], stage: str) -> list[Value]:
        sums = (gates.given[:2] + gates.recalled[:2]).named(f"{stage}_sums")
        keep, reset = function("sigmoid", sums).named(f"{stage}_gates")
        recalled = (reset * (gates.recalled[2] if linear_first else state[0])).named(
            f"{stage}_reset"
        )
        if not linear_first:
            recalled = gates.weights[2] @ recalled + gates.bias[2]
        fresh = function("tanh", gates.given[2] + recalled).named(f"{stage}_candidate")
        return [(fresh + (keep * (state[0] - fresh)).named(f"{stage}_kept")).named(stage)]

    return cell, [1.0]


def _long_memory(op: Operation) -> tuple[Cell, list[float | None]]:
    op.choice("activations", [b"Sigmoid", b"Tanh", b"Tanh"])
    op.choice("input_forget", 0)
    if op.constant(7, 0.0).any():
        raise InputError("peephole weights are not supported: train the LSTM without them")

    def cell(gates: Gates, state: list[Value], stage: str) -> list[Value]:
        sums = (gates.given + gates.recalled).named(f"{stage}_sums")
        admit, show, keep = function("sigmoid", sums[:3]).named(f"{stage}_gates")
        fresh = function("tanh", sums[3]).named(f"{stage}_candidate")
        c = (keep * state[1] + admit * fresh).named(f"{stage}_cell")
        return [(show * function("tanh", c).named(f"{stage}_tanh")).named(stage), c]

    return cell, [1.0, None]


def recur(op: Operation) -> list[Tensor]:
    kind, stage = op.node.op_type, op.context.stage(op.node.op_type.lower())
    cell, bounds = {"RNN": _plain, "GRU": _gated, "LSTM": _long_memory}[kind](op)
    op.choice("direction", "forward")
    op.choice("layout", 0)
    x, size = op.signal(), op.choice("hidden_size", op.constant(2).shape[-1])
    if op.context.probing:
        raise SequenceLength(len(x))
    if x.shape[1] != 1 or len(x) > MAX_WINDOW:
        raise InputError(
            f"it takes a batch of {x.shape[1]} and {len(x)} steps at once: "
            f"export it with a batch of 1 and at most {MAX_WINDOW} steps"
        )
    if op.has(4) and op.constant(4).item() != len(x):
        raise InputError("its sequence_lens is not the whole sequence: export it without")
    inward, recurrent = op.constant(1)[0], op.constant(2)[0]
    require_size(len(x) * (inward.size + recurrent.size), "its product")
    biases = op.constant(3, np.zeros(2 * len(inward))).reshape(2, -1, size)
    state, history = _starting_state(op, size, stage, bounds), []
    for row in x:
        given = (inward @ row[0]).reshape(-1, size) + biases[0]
        recalled = (recurrent @ state[0]).reshape(-1, size) + biases[1]
        state = cell(
            Gates(given, recalled, recurrent.reshape(-1, size, size), biases[1]), state, stage
        )
        history.append(state[0])
    op.context.next_state += state
    return [stack(history).reshape(-1, 1, 1, size), *(s.reshape(1, 1, size) for s in state)]


def _starting_state(
    op: Operation, size: int, stage: str, bounds: list[float | None]
) -> list[Value]:
    slots, context = range(FIRST_STATE, FIRST_STATE + len(bounds)), op.context
    if context.state is None:
        return [
            op.signal(i).reshape(size) if op.has(i) else as_value(np.zeros(size)) for i in slots
        ]
    if len(op.signal()) != 1:
        raise InputError("it sees several steps for one step of the input: export it step by step")
    state = []
    for slot, letter, bound in zip(slots, STATES[op.node.op_type], bounds, strict=True):
        initial = op.constant(slot, np.zeros(size)).reshape(size)
        state.append(context.state[len(context.memory) :][:size])
        context.memory += [
            Memory(name, float(value), bound)
            for name, value in zip(numbered(f"{stage}_{letter}", size), initial, strict=True)
        ]
    return state


TRANSLATORS: dict[str, Translator] = dict.fromkeys(STATES, recur)
