"""Arithmetic, comparisons and activations, which act on each element alone."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from codegen.errors import InputError
from codegen.graph import build
from codegen.graph.build import clip, function, relu
from codegen.graph.value import Value, as_value
from codegen.importers.from_onnx import patterns
from codegen.importers.from_onnx.operation import Operation, Tensor, Translator

MAX_EXPONENT = 64
NO_LIMIT = 1e38
"""Exporters write the largest float32 for a side that is not limited."""


def operands(op: Operation) -> tuple[Any, Any]:
    """Before opset 7, broadcasting was an option, with an axis to line the second operand up at."""
    a, b = op.tensor(0), op.tensor(1)
    op.attribute("broadcast")
    op.choice("axis", a.ndim - b.ndim, -b.ndim)
    return a, b


def add(op: Operation) -> Value:
    a, b = operands(op)
    total: Value = a + b
    signals = [x for x in (a, b) if isinstance(x, Value)]
    is_bias = len(signals) == 1 and signals[0].node.stage.startswith("layer")
    return total.named(signals[0].node.stage) if is_bias else total


def multiply(op: Operation) -> Value:
    a, b = operands(op)
    if not (isinstance(a, Value) and isinstance(b, Value)):
        return as_value(a * b)
    if found := patterns.gated_activation(a, b):
        activation, factor = found
        return op.named(activation, getattr(activation.node, "name", "")) * factor
    return op.named(a * b, "product")


def divide(op: Operation) -> Value:
    a, b = operands(op)
    if not isinstance(b, Value):
        return as_value(a / b)
    if isinstance(a, Value) and patterns.is_softsign(a, b):
        return op.named(function("softsign", a), "softsign")
    return op.named(a / b, "quotient")


def power(op: Operation) -> Value:
    x, exponents = operands(op)
    if isinstance(exponents, Value):
        if isinstance(x, Value) or not (x > 0).all():
            raise InputError("the exponent or a positive base must be constant: use Exp and Log")
        return op.named(function("exp", exponents * np.log(x)), "power")
    x = x.broadcast_to(np.broadcast_shapes(x.shape, exponents.shape))
    exponents = np.broadcast_to(exponents, x.shape).ravel()
    groups = [np.flatnonzero(exponents == exponent) for exponent in np.unique(exponents)]
    stage = op.context.stage("power")
    if len(groups) == 1:
        return _power(x, float(exponents[0]), stage)
    parts = [_power(x.take(group), float(exponents[group[0]]), stage) for group in groups]
    return build.join(parts).take(np.argsort(np.concatenate(groups)).reshape(x.shape))


def _power(x: Value, exponent: float, stage: str) -> Value:
    if abs(exponent) > MAX_EXPONENT or exponent % 0.5:
        raise InputError(
            f"the exponent {exponent:g} is not a whole number or a half up to {MAX_EXPONENT}: "
            "use Exp and Log"
        )
    if exponent == 1:
        return x
    whole = int(abs(exponent))
    if exponent % 1:
        root = function("sqrt", x).named(stage)
        result = root * x**whole if whole else root
    else:
        result = x**whole
    return (1.0 / result if exponent < 0 else result).named(stage)


def select(op: Operation) -> Value:
    condition, when_true, when_false = op.tensor(0), op.signal(1), op.signal(2)
    if not isinstance(condition, Value):
        return when_true * condition + when_false * ~condition
    if patterns.is_thresholded_softplus(condition, when_true, when_false):
        return when_false
    return op.named(build.where(condition, when_true, when_false), "choice")


def limit(op: Operation) -> Value:
    x = op.signal()
    low = op.tensor(1) if op.has(1) else np.array(op.attribute("min", -np.inf))
    high = op.tensor(2) if op.has(2) else np.array(op.attribute("max", np.inf))
    if isinstance(low, Value) or isinstance(high, Value):
        return op.named(_extreme(_extreme(x, low, True), high, False), "clip")
    low, high = (
        np.where(abs(end) < NO_LIMIT, end, np.copysign(np.inf, end)) for end in (low, high)
    )
    return op.named(clip(x, np.minimum(low, high), high), "clip")


def _extreme(a: Tensor, b: Tensor, largest: bool) -> Value:
    """Against a constant this is a clip, which is cheaper and has a tighter range."""
    if not isinstance(a, Value):
        a, b = (b, a) if isinstance(b, Value) else (as_value(a), b)
    if isinstance(b, Value):
        return build.maximum(a, b) if largest else build.minimum(a, b)
    x = as_value(a).broadcast_to(np.broadcast_shapes(a.shape, b.shape))
    return clip(x, low=b) if largest else clip(x, high=b)


def extreme(op: Operation, largest: bool) -> Tensor:
    result = functools.reduce(lambda a, b: _extreme(a, b, largest), op.tensors())
    return op.named(as_value(result), op.node.op_type.lower()) if op.has(1) else result


def total(op: Operation) -> Value:
    return as_value(functools.reduce(operator.add, op.tensors()))


def _exponential_unit(x: Value, alpha: float) -> Value:
    """x above zero, and alpha (exp(x) - 1) below."""
    unit = function("elu", x)
    return unit if alpha == 1 else unit * alpha + relu(x) * (1 - alpha)


def _selu(op: Operation, x: Value) -> Value:
    alpha = op.attribute("alpha", 1.67326319217681884765625)
    gamma: float = op.attribute("gamma", 1.05070102214813232421875)
    return _exponential_unit(x, alpha) * gamma


def _celu(op: Operation, x: Value) -> Value:
    if (alpha := op.attribute("alpha", 1.0)) <= 0:
        raise InputError(f"alpha = {alpha:g} is not supported: use a positive one")
    return as_value(function("elu", x / alpha) * alpha)


def _gelu(op: Operation, x: Value) -> Value:
    return function(
        "gelu" if op.choice("approximate", "none", "tanh") == "none" else "gelu_tanh", x
    )


def _swish(op: Operation, x: Value) -> Value:
    alpha = op.attribute("alpha", 1.0)
    return as_value(function("silu", x * alpha) / alpha)


def _hard_sigmoid(op: Operation, x: Value) -> Value:
    return clip(x * op.attribute("alpha", 0.2) + op.attribute("beta", 0.5), 0.0, 1.0)


def _smooth(name: str) -> Callable[[Operation, Value], Value]:
    return lambda _, x: function(name, x)


SMOOTH = (
    "Atan",
    "Erf",
    "Log",
    "Mish",
    "Sigmoid",
    "Sin",
    "Softplus",
    "Softsign",
    "Sqrt",
    "Tanh",
)
CURVES: dict[str, Callable[[Operation, Value], Value]] = {
    **{name: _smooth(name.lower()) for name in SMOOTH},
    "Abs": lambda _, x: abs(x),
    "Celu": _celu,
    "Cos": lambda _, x: function("sin", x + math.pi / 2),
    "Cosh": lambda _, x: (function("exp", x) + function("exp", -x)) / 2,
    "Elu": lambda op, x: _exponential_unit(x, op.attribute("alpha", 1.0)),
    "Erfc": lambda _, x: 1 - function("erf", x),
    "Exp": lambda _, x: function("exp", patterns.scaled_before_clip(x)),
    "Gelu": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda _, x: x * clip(x / 6 + 0.5, 0.0, 1.0),
    "LeakyRelu": lambda op, x: build.leaky_relu(x, op.attribute("alpha", 0.01)),
    "PRelu": lambda op, x: build.leaky_relu(x, np.broadcast_to(op.constant(1), x.shape)),
    "Reciprocal": lambda _, x: 1.0 / x,
    "Relu": lambda _, x: relu(x),
    "Selu": _selu,
    "Sign": lambda _, x: (x > 0) - (x < 0),
    "Sinh": lambda _, x: (function("exp", x) - function("exp", -x)) / 2,
    "Swish": _swish,
    "ThresholdedRelu": lambda op, x: build.where(x > op.attribute("alpha", 1.0), x, 0.0),
}
BINARY: dict[str, Callable[[Any, Any], Value]] = {
    "And": lambda a, b: as_value(a) & b,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Or": lambda a, b: as_value(a) | b,
    "Sub": operator.sub,
    "Xor": lambda a, b: abs(as_value(a) - b),
}


def curve(op: Operation) -> Value:
    return op.named(CURVES[op.node.op_type](op, op.signal()), op.node.op_type.lower())


TRANSLATORS: dict[str, Translator] = {
    **dict.fromkeys(CURVES, curve),
    **dict.fromkeys(BINARY, lambda op: BINARY[op.node.op_type](*operands(op))),
    "Add": add,
    "Clip": limit,
    "Div": divide,
    "Max": lambda op: extreme(op, largest=True),
    "Mean": lambda op: total(op) / len(op.inputs),
    "Min": lambda op: extreme(op, largest=False),
    "Mul": multiply,
    "Neg": lambda op: -op.signal(),
    "Not": lambda op: ~op.signal(),
    "Pow": power,
    "Sum": total,
    "Where": select,
}
