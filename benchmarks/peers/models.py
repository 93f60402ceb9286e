"""The benchmark's models as plain arrays: read from ONNX, or fitted to made-up plants."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from codegen.arrays import Floats

ACTIVATIONS = {"identity": lambda x: x, "relu": lambda x: np.maximum(x, 0), "tanh": np.tanh}
NETWORKS = {
    "dyn": ((6, 50, 4), "tanh"),
    "ik": ((4, 64, 64, 64, 6), "relu"),
    "dk": ((6, 256, 128, 64, 4), "relu"),
    "odd": ((9, 33, 17, 3), "relu"),
    "flat": ((13, 101, 1), "tanh"),
    "many": ((31, 7, 5), "relu"),
    "deep": ((8, 30, 30, 30, 30, 30, 30, 2), "relu"),
}
ROWS = 1000


class Layer(NamedTuple):
    weights: Floats
    """A row for each neuron."""
    bias: Floats
    activation: str = "identity"


class Kernel(NamedTuple):
    kind: str
    vectors: Floats
    coefficients: Floats
    intercept: float
    gamma: float
    constant: float
    degree: int


@dataclass(frozen=True)
class Model:
    """What the peers compute: the model between its input scaling and its output scaling."""

    scaled_rows: Floats
    layers: list[Layer] = field(default_factory=list)
    kernel: Kernel | None = None

    @property
    def shape(self) -> str:
        if self.kernel:
            return f"{self.kernel.kind} SVR, {len(self.kernel.vectors)} vectors"
        sizes = [self.scaled_rows.shape[1], *(len(layer.bias) for layer in self.layers)]
        return f"{'-'.join(map(str, sizes))} {self.layers[0].activation}"

    def outputs(self) -> Floats:
        x = self.scaled_rows
        if k := self.kernel:
            if k.kind == "rbf":
                terms = np.exp(-k.gamma * ((x[:, np.newaxis] - k.vectors) ** 2).sum(axis=2))
            else:
                terms = (k.gamma * x @ k.vectors.T + k.constant) ** k.degree
            return (terms @ k.coefficients + k.intercept)[:, np.newaxis]
        for layer in self.layers:
            x = ACTIVATIONS[layer.activation](x @ layer.weights.T + layer.bias)
        return x


def read_rows(path: Path) -> Floats:
    return np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1, ndmin=2)


def read_model(path: Path) -> Model:
    """A chain of scaling, Gemm and activation nodes, or a Scaler and an SVMRegressor."""
    graph, model = onnx.load(path).graph, Model(read_rows(path))
    constants = {c.name: numpy_helper.to_array(c).astype(float) for c in graph.initializer}
    for node in graph.node:
        given = [constants[name] for name in node.input[1:]]
        options = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        rows = model.scaled_rows
        match node.op_type:
            case "Sub":
                model = replace(model, scaled_rows=rows - given[0])
            case "Div":
                model = replace(model, scaled_rows=rows / given[0])
            case "Scaler":
                model = replace(model, scaled_rows=(rows - options["offset"]) * options["scale"])
            case "Gemm":
                model.layers.append(
                    Layer(given[0] if options.get("transB") else given[0].T, given[1])
                )
            case "Relu" | "Tanh":
                model.layers[-1] = model.layers[-1]._replace(activation=node.op_type.lower())
            case "SVMRegressor":
                gamma, constant, degree = options["kernel_params"]
                vectors = np.reshape(options["support_vectors"], (-1, rows.shape[1]))
                kind, weights = (
                    options["kernel_type"].decode().lower(),
                    np.array(options["coefficients"]),
                )
                kernel = Kernel(
                    kind, vectors, weights, options["rho"][0], gamma, constant, int(degree)
                )
                model = replace(model, kernel=kernel)
            case "Mul" | "Add" | "Cast":
                pass  # Output scaling changes no error that is a share of the span.
            case other:
                raise SystemExit(f"{path}: the peers cannot be given a model with {other}")
    return model


def write_onnx(model: Model, path: Path) -> None:
    nodes, constants, value = [], [], "x"

    def add(operator: str, *arrays: Floats, **options: object) -> None:
        nonlocal value
        names = [f"c{len(constants) + i}" for i in range(len(arrays))]
        constants.extend(map(numpy_helper.from_array, (a.astype("f4") for a in arrays), names))
        nodes.append(helper.make_node(operator, [value, *names], [f"v{len(nodes)}"], **options))
        value = nodes[-1].output[0]

    for layer in model.layers:
        add("Gemm", layer.weights, layer.bias, transB=1)
        if layer.activation != "identity":
            add(layer.activation.title())
    if k := model.kernel:
        add(
            "SVMRegressor",
            domain="ai.onnx.ml",
            kernel_type=k.kind.upper(),
            kernel_params=[k.gamma, k.constant, float(k.degree)],
            n_supports=len(k.vectors),
            support_vectors=k.vectors.ravel().tolist(),
            coefficients=k.coefficients.tolist(),
            rho=[k.intercept],
        )
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, values.shape[1]])]
        for name, values in (("x", model.scaled_rows), (value, model.outputs()))
    ]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    graph = helper.make_graph(nodes, path.stem, *ends, constants)
    onnx.save(helper.make_model(graph, opset_imports=opsets), path)


def write_own_models(folder: Path, names: list[str]) -> None:
    """NAME.onnx and NAME.csv for the named models, or for all."""
    for name, fit in _recipes():
        if not names or name in names:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model = fit()
            write_onnx(model, folder / f"{name}.onnx")
            header = ",".join(f"x{i}" for i in range(model.scaled_rows.shape[1]))
            np.savetxt(folder / f"{name}.csv", model.scaled_rows, delimiter=",", header=header)


def _recipes() -> Iterator[tuple[str, object]]:
    yield "press", _cascade
    for name, (shape, activation) in NETWORKS.items():
        yield name, lambda shape=shape, activation=activation: _network(shape, activation)
    yield "poly", lambda: _support_vectors(2, 70, SVR(kernel="poly", degree=2, gamma=1, coef0=1))
    yield "rbf", lambda: _support_vectors(4, 200, SVR(gamma=0.25, C=10))


def _plant(inputs: int, outputs: int) -> tuple[Floats, Floats]:
    """Rows of a smooth function that is nowhere near linear."""
    rng = np.random.default_rng(inputs * outputs)
    x = rng.uniform(-1.7, 1.7, (ROWS, inputs))
    waves = np.sin(x @ rng.normal(size=(inputs, 8)) / np.sqrt(inputs) + rng.normal(size=8))
    y = waves @ rng.normal(size=(8, outputs))
    return x, (y - y.mean(axis=0)) / y.std(axis=0)


def _layers(x: Floats, y: Floats, hidden: tuple[int, ...], activation: str) -> list[Layer]:
    fitted = MLPRegressor(
        hidden_layer_sizes=hidden,
        activation=activation,
        solver="lbfgs",
        max_iter=150,
        random_state=0,
    ).fit(x, y.squeeze())
    kinds = [activation] * len(hidden) + ["identity"]
    parts = zip(fitted.coefs_, fitted.intercepts_, kinds, strict=True)
    return [Layer(weights.T, bias, kind) for weights, bias, kind in parts]


def _network(shape: tuple[int, ...], activation: str) -> Model:
    x, y = _plant(shape[0], shape[-1])
    return Model(x, _layers(x, y, shape[1:-1], activation))


def _cascade() -> Model:
    x, y = _plant(1, 1)
    return Model(x, _layers(x, y, (4,), "tanh") + _layers(y, y + np.sin(y), (4,), "tanh"))


def _support_vectors(inputs: int, count: int, svr: SVR) -> Model:
    """With no tube, and noise, every training row becomes a support vector."""
    x, y = _plant(inputs, 1)
    noise = np.random.default_rng(0).normal(0, 0.1, count)
    svr.set_params(epsilon=0).fit(x[:count], y[:count, 0] + noise)
    numbers = float(svr.intercept_[0]), float(svr.gamma), float(svr.coef0), svr.degree
    return Model(x, kernel=Kernel(svr.kernel, svr.support_vectors_, svr.dual_coef_[0], *numbers))
