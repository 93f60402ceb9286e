"""Turns a model that is written for sequences into one step with state."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx

from codegen.arrays import Floats
from codegen.errors import InputError
from codegen.graph.value import Shape, as_value
from codegen.importers.from_onnx import signature
from codegen.importers.from_onnx.layout import MOVERS
from codegen.importers.from_onnx.operation import Array, Context, Tensor
from codegen.importers.from_onnx.recurrent import FIRST_STATE, STATES, SequenceLength
from codegen.importers.from_onnx.reference import Original
from codegen.importers.from_onnx.walk import walk
from codegen.importers.translation import require_size


class Stepping(NamedTuple):
    inputs: dict[str, signature.Declared]
    """The inputs of one step."""
    zeros: dict[str, Array]
    """The inputs through which the caller passed the state, at their initial value."""
    time_axes: dict[str, int]
    """Empty where the file takes one step at a time."""
    length: int | None
    """The length of the time axis, where the file fixes it."""


def layers(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    return [node for node in graph.node if node.op_type in STATES and not node.domain]


def plan(model: onnx.ModelProto, inputs: dict[str, signature.Declared]) -> Stepping:
    require_size(signature.total_size(inputs), "the model's input")
    zeros = {
        name: np.zeros(signature.one_sample(declared))
        for name, declared in inputs.items()
        if _feeds_state_only(model.graph, name)
    }
    signals = {name: declared for name, declared in inputs.items() if name not in zeros}
    shapes = {name: signature.one_sample(declared) for name, declared in inputs.items()}
    length = _steps_seen(model, shapes)
    if length > 1:
        axes = {name: d.index(length) for name, d in signals.items() if length in d}
    else:
        axes = _symbolic_time_axes(model, signals, shapes)
    step = {
        name: [1 if i == axes.get(name) else size for i, size in enumerate(declared)]
        for name, declared in signals.items()
    }
    if axes and axes.keys() != signals.keys():
        raise InputError(
            f"the input {min(signals.keys() - axes.keys())!r} has no time axis, though others do: "
            "export the model for one step at a time"
        )
    return Stepping(step, zeros, axes, length if length > 1 else None)


def _symbolic_time_axes(
    model: onnx.ModelProto, signals: dict[str, signature.Declared], shapes: dict[str, Shape]
) -> dict[str, int]:
    for axis in (0, 1):
        if all(declared[axis : axis + 1] == [None] for declared in signals.values()):
            longer = {
                name: (*shapes[name][:axis], 2, *shapes[name][axis + 1 :]) for name in signals
            }
            if _steps_seen(model, shapes | longer) == 2:
                return dict.fromkeys(signals, axis)
    return {}


def _steps_seen(model: onnx.ModelProto, shapes: dict[str, Shape]) -> int:
    given: dict[str, Tensor] = {name: as_value(np.zeros(shape)) for name, shape in shapes.items()}
    try:
        walk(model.graph, given, Context.of(model, probing=True))
    except SequenceLength as found:
        return int(found.args[0])
    return 1


def _feeds_state_only(graph: onnx.GraphProto, name: str) -> bool:
    carriers, reaches = {name}, False
    for node in graph.node:
        slots = [i for i, given in enumerate(node.input) if given in carriers]
        if not slots or node.op_type == "Shape":
            continue
        if node.op_type in STATES and min(slots) >= FIRST_STATE:
            reaches = True
        elif node.op_type in MOVERS:
            carriers.update(node.output)
        else:
            return False
    return reaches


def drop_state_outputs(graph: onnx.GraphProto) -> None:
    """Removes the outputs that only hand the state back, unless there are no others."""
    carriers = {name for layer in layers(graph) for name in layer.output[1:]}
    for node in graph.node:
        data = node.input if node.op_type == "Concat" else node.input[:1]
        if node.op_type in MOVERS and carriers.issuperset(data):
            carriers.update(node.output)
    if kept := [output for output in graph.output if output.name not in carriers]:
        del graph.output[:]
        graph.output.extend(kept)


def sequence_runner(
    model: onnx.ModelProto, stepping: Stepping, shapes: dict[str, Shape], outputs: list[Shape]
) -> Callable[[Floats], Floats]:
    """Runs the original on a sequence: whole where it has a time axis, or else step by step."""
    if not stepping.time_axes:
        return _step_by_step(model, stepping, shapes)
    run = Original(model)

    def last_step(rows: Floats) -> Floats:
        steps = [signature.unflatten(row, shapes) for row in rows]
        feeds = {
            name: np.concatenate([step[name] for step in steps], axis)
            for name, axis in stepping.time_axes.items()
        }
        results = zip(run(feeds | stepping.zeros), outputs, strict=True)
        ends = [whole[tuple(slice(-n, None) for n in shape)].ravel() for whole, shape in results]
        return np.concatenate(ends)[np.newaxis]

    return last_step


def _step_by_step(
    model: onnx.ModelProto, stepping: Stepping, shapes: dict[str, Shape]
) -> Callable[[Floats], Floats]:
    count = len(model.graph.output)
    first, later = (Original(_with_open_state(model, fed)) for fed in (False, True))

    def every_step(rows: Floats) -> Floats:
        answers, state = [], dict[str, Array]()
        for row in rows:
            feeds = signature.unflatten(row, shapes) | stepping.zeros | state
            results = (later if state else first)(feeds)
            answers.append(np.concatenate([y.ravel() for y in results[:count]]))
            state = {f"state in {i}": value for i, value in enumerate(results[count:])}
        return np.array(answers)

    return every_step


def _with_open_state(model: onnx.ModelProto, fed: bool) -> onnx.ModelProto:
    """A copy that gives its states as further outputs and, if `fed`, takes them as inputs."""
    opened = copy.deepcopy(model)
    slots = [(node, i) for node in layers(opened.graph) for i in range(len(STATES[node.op_type]))]
    for number, (node, i) in enumerate(slots):
        node.output.extend([""] * (2 + i - len(node.output)))
        for j, name in enumerate(node.output):
            node.output[j] = name or f"state out {number} {j}"
        opened.graph.output.append(onnx.helper.make_empty_tensor_value_info(node.output[1 + i]))
        if fed:
            node.input.extend([""] * (FIRST_STATE + i + 1 - len(node.input)))
            node.input[FIRST_STATE + i] = f"state in {number}"
            opened.graph.input.append(
                onnx.helper.make_empty_tensor_value_info(f"state in {number}")
            )
    return opened
