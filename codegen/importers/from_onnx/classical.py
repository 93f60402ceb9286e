"""The operators that skl2onnx writes for scalers, linear models and kernel machines."""

import numpy as np
import onnx

from codegen.errors import InputError
from codegen.graph.build import function, stack
from codegen.graph.kernels import squared_distances
from codegen.graph.value import Value
from codegen.importers.from_onnx.operation import Operation, Tensor, Translator
from codegen.importers.support_vectors import kernel_sum


def scale(op: Operation) -> Value:
    offset, gain = np.array(op.attribute("offset", 0.0)), np.array(op.attribute("scale", 1.0))
    return (op.signal() - offset) * gain


def impute(op: Operation) -> Value:
    """A NaN never reaches the model: the step reports it as an invalid input."""
    op.attribute("imputed_value_floats")
    if not np.isnan(op.attribute("replaced_value_float", 0.0)):
        raise InputError("it replaces a number, not NaN: export the model without the imputer")
    return op.signal()


def _rows(op: Operation) -> Value:
    x = op.signal()
    return x.reshape(-1, x.shape[-1])


def regress(op: Operation) -> Value:
    op.choice("post_transform", "NONE")
    weights = np.reshape(op.attribute("coefficients"), (op.attribute("targets", 1), -1))
    return op.named(_rows(op) @ weights.T + np.array(op.attribute("intercepts", 0.0)), "layer")


def support_vector_regress(op: Operation) -> Value:
    op.choice("post_transform", "NONE")
    op.choice("one_class", 0)
    rows, count = _rows(op), op.attribute("n_supports", 0)
    kernel = op.choice("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID").lower()
    gamma, constant, degree = op.attribute("kernel_params", (0.0, 0.0, 0.0))
    vectors = np.reshape(op.attribute("support_vectors", []), (count, rows.shape[1]))
    weights = np.reshape(op.attribute("coefficients", []), (-1, 1))
    if count or not len(weights):
        sums = stack(
            [kernel_sum(x, kernel, (gamma, constant, degree), vectors, weights) for x in rows]
        )
    else:
        sums = op.named(rows @ weights, "layer")
    return sums + np.array(op.attribute("rho", 0.0))


def _squared_distances(op: Operation) -> Value:
    return stack([squared_distances(row, op.constant(1)) for row in _rows(op)])


def distances(op: Operation) -> Value:
    squares = _squared_distances(op)
    if op.choice("metric", "sqeuclidean", "euclidean") == "sqeuclidean":
        return squares
    return op.named(function("sqrt", squares), "distance")


def scan(op: Operation) -> list[Tensor]:
    """The loop in which skl2onnx finds the squared distance to each training row."""
    op.choice("num_scan_inputs", 1)
    if len(op.inputs) != 2 or not _is_distance_loop(op.attribute("body")):
        raise InputError(
            "only skl2onnx's loop over squared distances is supported: "
            "export the model with its loop unrolled, or as RNN, GRU or LSTM"
        )
    return [op.signal(), _squared_distances(op).T]


def _is_distance_loop(body: onnx.GraphProto) -> bool:
    spelled = {value.name: f"input{i}" for i, value in enumerate(body.input)}
    spelled |= {t.name: str(onnx.numpy_helper.to_array(t).tolist()) for t in body.initializer}
    for node in body.node:
        terms = [spelled.get(name, "?") for name in node.input]
        settings = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        if node.op_type == "Constant" and "value" in settings:
            text = str(onnx.numpy_helper.to_array(settings["value"]).tolist())
        elif node.op_type == "Identity":
            text = terms[0]
        else:
            terms += [str(settings.pop("axes"))] if "axes" in settings else []
            terms += [f"{name}={value}" for name, value in settings.items() if value]
            text = f"{node.op_type}({', '.join(terms)}{'' if 'keepdims' in settings else ';'})"
        spelled[node.output[0]] = text
    results = [spelled.get(output.name) for output in body.output]
    return results == ["input0", "ReduceSumSquare(Sub(input0, input1;), [1])"]


TRANSLATORS: dict[str, Translator] = {
    "Scan": scan,
    "ai.onnx.ml.Imputer": impute,
    "ai.onnx.ml.LinearRegressor": regress,
    "ai.onnx.ml.SVMRegressor": support_vector_regress,
    "ai.onnx.ml.Scaler": scale,
    "com.microsoft.CDist": distances,
}
