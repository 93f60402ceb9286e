import numpy as np
import pytest

from codegen.control import argmin, clip, index, jacobian, join, maximum, minimum, where
from codegen.errors import InputError
from codegen.graph import build, nodes
from codegen.graph.evaluate import evaluate
from codegen.graph.functions import FUNCTIONS

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(5, 3)), RNG.normal(size=(3, 5))
ROUTINE = build.trace(lambda v: build.function("tanh", v) * v[0], [-9] * 3, [9] * 3)
CASES = {
    "network": lambda x: B @ build.function("tanh", A @ x + 0.3),
    "relu": lambda x: B @ build.relu(A @ x - 0.5),
    "square and quotient": lambda x: x * x / (x[::-1] + 1),
    "clip": lambda x: clip(x, [0.5, -np.inf, 1.0], [1.5, 1.0, np.inf]) * x,
    "extremes": lambda x: maximum(x, x[::-1] ** 2) - minimum(x, 1.0) + abs(x - 1),
    "where": lambda x: where(x > 1, x**3, -x[0]),
    "index": lambda x: index(build.stack([x, x * x, 2 * x[::-1]]), argmin(x)),
    "call": lambda x: build.call(ROUTINE, x * x),
    "loop": lambda x: build.loop(3, lambda i, h, g: h * g / 2 + i, x, (-99, 99), x, (0, 2)),
    **{name: lambda x, name=name: build.function(name, x) for name in ("log", "sqrt")},
    **{
        name: lambda x, name=name: build.function(name, 3 * x - 3)
        for name in FUNCTIONS.keys() - {"log", "sqrt"}
    },
}


def graph(compute):
    return build.trace(compute, [0.1] * 3, [2.0] * 3)


@pytest.mark.parametrize("outputs", [2, 6], ids=["reverse", "forward"])
@pytest.mark.parametrize("name", sorted(CASES))
def test_slopes_match_central_differences(name, outputs):
    mix = np.random.default_rng(1).normal(size=(outputs, 3))

    def compute(x):
        return mix @ CASES[name](x)

    points = np.random.default_rng(2).uniform(0.2, 1.9, (40, 3))
    plain = graph(compute)
    steps = [evaluate(plain, points + h) - evaluate(plain, points - h) for h in 1e-6 * np.eye(3)]
    found = evaluate(graph(lambda x: jacobian(compute, x)), points).reshape(-1, outputs, 3)
    np.testing.assert_allclose(found, np.stack(steps, axis=2) / 2e-6, atol=1e-6, rtol=1e-6)


def test_a_signal_and_its_slopes_share_one_tanh():
    def both(x):
        y = CASES["network"](x)
        return join([y, jacobian(y, x)])

    assert sum(isinstance(node, nodes.Function) for node in graph(both).nodes) == 1


def test_a_clip_at_its_limit_still_has_a_slope():
    slopes = graph(lambda x: jacobian(lambda v: clip(v, 0.1, 1.0), x))
    assert evaluate(slopes, np.array([[0.1, 1.0, 1.5]]))[0, ::4].tolist() == [1, 1, 0]


def test_a_function_sees_only_its_own_argument_move():
    slopes = graph(lambda x: jacobian(lambda v: (v * x).sum(), x))
    assert evaluate(slopes, np.array([[0.5, 1.0, 2.0]])).tolist() == [[0.5, 1.0, 2.0]]


def test_a_comparison_has_no_slope():
    assert not evaluate(graph(lambda x: jacobian(x > 1, x)), np.ones((1, 3))).any()


def test_a_slice_made_afterwards_is_refused():
    with pytest.raises(InputError, match="very signal"):
        graph(lambda x: jacobian(x * x, x[:2]))
