"""Small ONNX models for the importers' tests, and ONNX Runtime as a second opinion on them."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from codegen.importers.load import import_model


def write_model(folder, text, opset=20, **weights):
    """Saves a graph in ONNX's text form. Float weights become float32 initializers."""
    header = (
        f'<ir_version: 9, opset_import: ["": {opset}, "ai.onnx.ml": 1, "com.microsoft": 1, '
        '"local": 1]>'
    )
    model = onnx.parser.parse_model(f"{header} model {text}")
    for name, value in weights.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == float else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def run_in_runtime(path, points):
    runtime, answers = session(path), []
    for point in points.astype(np.float32):
        feeds, start = {}, 0
        for given in runtime.get_inputs():
            shape = [size if isinstance(size, int) else 1 for size in given.shape]
            end = start + int(np.prod(shape))
            feeds[given.name], start = point[start:end].reshape(shape), end
        answers.append(np.concatenate([np.ravel(y) for y in runtime.run(None, feeds)]))
    return np.array(answers)


def import_and_compare(path, count, low=-2.0, high=2.0, tolerance=2e-5):
    system = import_model(path, np.full(count, low), np.full(count, high))
    points = np.random.default_rng(1).uniform(low, high, (25, count))
    found, expected = system.step(points).outputs, run_in_runtime(path, points)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    return system


def functions_in(system):
    """The smooth functions, products and choices that the target would have to compute."""
    costly = ("function", "multiply", "select")
    return [getattr(node, "name", node.op) for node in system.graph.nodes if node.op in costly]
