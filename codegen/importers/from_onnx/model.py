"""Translates a whole ONNX model, as a function of one sample or as one step with state."""

import math

import numpy as np
import onnx

from codegen.arrays import Floats
from codegen.errors import InputError
from codegen.graph.build import join
from codegen.graph.nodes import Graph
from codegen.graph.value import Shape, Value
from codegen.importers.from_onnx import signature, stepping
from codegen.importers.from_onnx.operation import Array, Context
from codegen.importers.from_onnx.recurrent import STATES
from codegen.importers.from_onnx.reference import Original
from codegen.importers.from_onnx.walk import require_known_operators, walk
from codegen.importers.translation import Translation, record, require_size

SCAN_BATCH = 200
"""The reference loops over a Gaussian process's rows in Python, so it gets many points at once."""


def translate_model(model: onnx.ModelProto, count: int) -> Translation:
    """`model` has been through `read.prepare`, and `count` is the number of input signals.

    A recurrent model loses the outputs that only hand its state back.
    """
    require_known_operators(model.graph)
    inputs = signature.declared_inputs(model.graph)
    if stepping.layers(model.graph):
        plan = stepping.plan(model, inputs)
        is_window = count == signature.total_size(inputs) > signature.total_size(plan.inputs)
        if not is_window:
            return _stateful(model, plan, count)
    return _stateless(model, inputs, count)


def _stateless(
    model: onnx.ModelProto, inputs: dict[str, signature.Declared], count: int
) -> Translation:
    batch = signature.fixed_batch(inputs, count)
    if batch > 1:
        inputs = {name: [1, *declared[1:]] for name, declared in inputs.items()}
    shapes = signature.input_shapes(inputs, count)
    graph, outputs = _record(model, shapes, {}, Context.of(model, shrunk=batch), 0)
    run = Original(model)
    if list(inputs.values()) == [[None, count]] and any(
        n.op_type == "Scan" for n in model.graph.node
    ):
        batch = SCAN_BATCH

    def answer(rows: Floats) -> Floats:
        samples = [signature.unflatten(row, shapes) for row in np.resize(rows, (batch, count))]
        feeds = samples[0]
        if batch > 1:
            feeds = {name: np.concatenate([sample[name] for sample in samples]) for name in shapes}
        results = run(feeds)
        if any(y.size % batch for y in results):
            raise InputError(f"the model has {batch * count} inputs, but {count} were given")
        return np.hstack([y.reshape(batch, -1) for y in results])[: len(rows)]

    def original(points: Floats) -> Floats:
        return np.vstack([answer(points[i : i + batch]) for i in range(0, len(points), batch)])

    names = signature.signal_names(list(shapes.items()), "x")
    results = signature.signal_names(outputs, "y")
    return Translation(graph, names, results, original, names == list(shapes))


def _stateful(model: onnx.ModelProto, plan: stepping.Stepping, count: int) -> Translation:
    stepping.drop_state_outputs(model.graph)
    shapes = signature.input_shapes(plan.inputs, count)
    sizes = [
        len(STATES[layer.op_type]) * max(0, attribute.i)
        for layer in stepping.layers(model.graph)
        for attribute in layer.attribute
        if attribute.name == "hidden_size"
    ]
    if len(sizes) != len(stepping.layers(model.graph)):
        raise InputError("a recurrent node has no hidden_size: export the model again")
    require_size(sum(sizes), "the model's state")
    context = Context.of(model, shrunk=plan.length or 1)
    graph, outputs = _record(model, shapes, plan.zeros, context, sum(sizes))
    original = stepping.sequence_runner(model, plan, shapes, [shape for _, shape in outputs])
    names = signature.signal_names(list(shapes.items()), "x")
    results = signature.signal_names(outputs, "y")
    return Translation(
        graph, names, results, original, names == list(shapes), tuple(context.memory), plan.length
    )


def _record(
    model: onnx.ModelProto,
    shapes: dict[str, Shape],
    constants: dict[str, Array],
    context: Context,
    state_size: int,
) -> tuple[Graph, list[tuple[str, Shape]]]:
    """The model's graph, and the name and shape of each output."""
    count = sum(map(math.prod, shapes.values()))
    outputs: list[tuple[str, Shape]] = []

    def compute(x: Value) -> Value:
        context.state = x[count:] if state_size else None
        results = walk(model.graph, {**signature.unflatten(x, shapes), **constants}, context)
        if not all(result.size for result in results):
            raise InputError("an output of the model is empty: export it again")
        outputs.extend((o.name, r.shape) for o, r in zip(model.graph.output, results, strict=True))
        return join([*results, *context.next_state] if state_size else results)

    return record(compute, count + state_size), outputs
