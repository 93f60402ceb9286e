"""Finds activations that an exporter spelled out, since one table is far cheaper than the parts.

It looks at the signals, not at the file's nodes, so the order of constant factors does not matter.
"""

import math
from typing import NamedTuple

import numpy as np

from codegen.arrays import Floats
from codegen.graph import nodes
from codegen.graph.build import function
from codegen.graph.value import Value

SOFTPLUS_IS_LINEAR = 16.0
"""From here up, softplus(x) exceeds x by less than float32 can show."""


class Line(NamedTuple):
    """gain * base + offset, element by element."""

    base: Value
    gain: Floats
    offset: Floats


def gated_activation(a: Value, b: Value) -> tuple[Value, Floats] | None:
    """a * b as a SiLU or a GELU and a constant factor, if it is one."""
    for x, gate in ((a, _line(b)), (b, _line(a))):
        if a.shape != b.shape or not isinstance(gate.base.node, nodes.Function):
            continue
        inner = gate.base.parents[0]
        if (ratio := _ratio(x, inner)) is None:
            continue
        inner = inner.reshape(*a.shape)
        if gate.base.node.name == "sigmoid" and not gate.offset.any():
            return function("silu", inner), (gate.gain * ratio).reshape(a.shape)
        for sign in (1, -1):
            # 1 + erf(v) = 2 gelu(t) / t with t = v sqrt(2), and 1 - erf(v) = 1 + erf(-v).
            if gate.base.node.name == "erf" and _close(gate.gain, sign * gate.offset):
                factor = gate.gain * ratio * math.sqrt(2)
                return function("gelu", inner * (sign * math.sqrt(2))), factor.reshape(a.shape)
    return None


def is_thresholded_softplus(condition: Value, above: Value, below: Value) -> bool:
    """Whether `where(condition, above, below)` is `below`: torch's guard against overflow."""
    curve, test = _line(below), _line(condition)
    if not (
        isinstance(curve.base.node, nodes.Function)
        and curve.base.node.name == "softplus"
        and isinstance(test.base.node, nodes.Negative)
        and condition.shape == above.shape == below.shape
        and _close(test.gain, 1.0)
        and not (test.offset.any() or curve.offset.any())
    ):
        return False
    inner = curve.base.parents[0]
    argument, margin, ratio = _line(inner), _line(test.base.parents[0]), _ratio(above, inner)
    if ratio is None or margin.base is not argument.base or not _close(ratio, curve.gain):
        return False
    slope = margin.gain / argument.gain
    if not (slope < 0).all():
        return False
    return bool((argument.offset - margin.offset / slope >= SOFTPLUS_IS_LINEAR).all())


def _line(value: Value) -> Line:
    """Looks back through constant factors and terms."""
    gain, offset = np.ones(value.size), np.zeros(value.size)
    while (step := _step_back(value)) is not None:
        value, gain, offset = step.base, gain * step.gain, offset + gain * step.offset
    return Line(value, gain, offset)


def _step_back(value: Value) -> Line | None:
    if not isinstance(value.node, nodes.Affine):
        return None
    constants = [_constant(parent) for parent in value.parents]
    signals = [i for i, constant in enumerate(constants) if constant is None]
    if len(signals) != 1 or (base := value.parents[signals[0]]).size != value.size:
        return None
    start = sum(parent.size for parent in value.parents[: signals[0]])
    block = value.node.weights[:, start : start + base.size]
    if np.count_nonzero(block.diagonal()) != block.nnz:
        return None
    rest = np.concatenate([np.zeros(base.size) if c is None else c for c in constants])
    return Line(base, block.diagonal(), value.node.weights @ rest + value.node.bias)


def _constant(value: Value, depth: int = 3) -> Floats | None:
    """The elements of a constant, which the builder may have negated and broadcast."""
    if not isinstance(value.node, nodes.Affine) or len(value.parents) > 1 or not depth:
        return None
    inner = _constant(value.parents[0], depth - 1) if value.parents else np.zeros(0)
    return None if inner is None else value.node.weights @ inner + value.node.bias


def _ratio(a: Value, b: Value) -> Floats | None:
    """a / b, if it is constant."""
    top, bottom = _line(a), _line(b)
    if top.base is not bottom.base or not bottom.gain.all():
        return None
    ratio = top.gain / bottom.gain
    return ratio if _close(top.offset, ratio * bottom.offset) else None


def _close(a: Floats, b: Floats | float) -> bool:
    return bool(np.allclose(a, b, rtol=2e-7, atol=0))
