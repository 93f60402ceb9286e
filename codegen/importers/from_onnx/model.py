"""Translates a whole ONNX model."""

import numpy as np
import onnx

from codegen.arrays import Floats
from codegen.errors import InputError
from codegen.graph.build import join
from codegen.graph.value import Shape, Value
from codegen.importers.from_onnx import signature
from codegen.importers.from_onnx.operation import Context
from codegen.importers.from_onnx.reference import Original
from codegen.importers.from_onnx.walk import walk
from codegen.importers.translation import Translation, record


def translate_model(model: onnx.ModelProto, count: int) -> Translation:
    """`model` has been through `read.prepare`, and `count` is the number of input signals."""
    shapes = signature.input_shapes(signature.declared_inputs(model.graph), count)
    context = Context({entry.domain: entry.version for entry in model.opset_import})
    outputs: list[tuple[str, Shape]] = []

    def compute(x: Value) -> Value:
        results = walk(model.graph, dict(signature.unflatten(x, shapes)), context)
        outputs.extend((o.name, r.shape) for o, r in zip(model.graph.output, results, strict=True))
        return join(results)

    graph, run = record(compute, count), Original(model)
    if not graph.size:
        raise InputError("the model's outputs are empty: export it again")

    def original(points: Floats) -> Floats:
        answers = [run(signature.unflatten(point, shapes)) for point in points]
        return np.array([np.concatenate([y.ravel() for y in answer]) for answer in answers])

    inputs = signature.signal_names(list(shapes.items()), "x")
    return Translation(
        graph, inputs, signature.signal_names(outputs, "y"), original, inputs == list(shapes)
    )
