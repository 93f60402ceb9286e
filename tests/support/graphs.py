"""Seeded random systems that use every kind of node, and small helpers to make others."""

import numpy as np

from codegen.graph import build
from codegen.graph.functions import FUNCTIONS
from codegen.graph.system import Result, System, Variable
from codegen.program import interpreter
from codegen.program.signals import decode, encode


def system_of(compute, *ranges, outputs=1, **result):
    """A stateless system of inputs x0, x1, ... and outputs y0, y1, ..."""
    inputs = [Variable(name=f"x{i}", low=low, high=high) for i, (low, high) in enumerate(ranges)]
    results = [Result(name=f"y{i}", **result) for i in range(outputs)]
    return System.trace(lambda x, _: (compute(x), ()), inputs, results)


def respond(program, rows):
    """The outputs in units, and the status, for a sequence of rows in units."""
    rows = np.reshape(rows, (-1, len(program.inputs))).astype(float)
    result = interpreter.run(program, encode(program.inputs, rows))
    return decode(program.outputs, result.outputs), result.status


def _mix(rng, x, size):
    return x @ (rng.normal(size=(x.size, size)) / np.sqrt(x.size)) + rng.normal(size=size) / 3


def _function(rng, x, name):
    if name in ("log", "sqrt"):
        x = x * x + 0.3
    return build.function(name, build.clip(x, high=2.0) if name == "exp" else x)


def _loop(rng, x):
    weights = rng.normal(size=(2, 2)) / 2

    def body(counter, carried, given):
        return build.function("tanh", carried @ weights + given[0]) + 0.1 * counter

    start = build.function("tanh", _mix(rng, x, 2))
    return build.loop(3, body, start, (-2, 2), build.clip(x[0], -3, 3), (-3, 3))


def _call(rng, x):
    inner = build.trace(lambda v: _mix(rng, build.relu(_mix(rng, v, 5)), 2), [-3, -3], [3, 3])
    return build.join([build.call(inner, build.clip(_mix(rng, x, 2), -3, 3)) for _ in range(2)])


def _choice(rng, x):
    options = _mix(rng, x, 3)
    table = build.stack([_mix(rng, x, 2), rng.normal(size=2), _mix(rng, x, 2)])
    return build.index(table, build.argmin(options))


SMOOTH_PARTS = {
    **{
        name: lambda rng, x, name=name: _function(rng, _mix(rng, x, rng.integers(1, 9)), name)
        for name in (*FUNCTIONS, "relu", "leaky_relu")
    },
    "multiply": lambda rng, x: _mix(rng, x, 3) * _mix(rng, x, 3),
    "divide": lambda rng, x: _mix(rng, x, 2) / (abs(_mix(rng, x, 2)) + 0.5),
    "extreme": lambda rng, x: build.minimum(build.maximum(_mix(rng, x, 3), x[0]), 0.7),
    "limit": lambda rng, x: build.limit(_mix(rng, x, 2), -0.4, 0.9),
    "loop": _loop,
    "call": _call,
}
DECIDING_PARTS = {
    "where": lambda rng, x: build.where((x[0] < 0.1) | (x[-1] >= 0.5), _mix(rng, x, 2), 0.25),
    "choice": _choice,
}
PARTS = SMOOTH_PARTS | DECIDING_PARTS


def random_system(seed):
    """Any run of len(PARTS) / 2 seeds uses every part. Every third system has state."""
    rng = np.random.default_rng(seed)
    names = list(PARTS)
    chosen = [names[2 * seed % len(names)], names[(2 * seed + 1) % len(names)]]
    chosen.insert(rng.integers(3), rng.choice(list(SMOOTH_PARTS)))
    sizes = 10.0 ** rng.integers(-3, 5, size=rng.integers(1, 5))
    middles = sizes * rng.choice([0, 1, -7.3], size=len(sizes))
    inputs = [
        Variable(name=f"x{i}", low=middle - size, high=middle + size)
        for i, (middle, size) in enumerate(zip(middles, sizes, strict=True))
    ]
    states = [
        Variable(name=f"s{i}", low=-2, high=2, default=0.5) for i in range(2 * (seed % 3 == 0))
    ]
    outputs = [Result(name=f"y{i}") for i in range(rng.integers(1, 4))]

    def compute(x, state):
        value = build.join([(x - middles) / sizes, state])
        for name in chosen:
            value = build.join([PARTS[name](rng, value).named(name), value[:2]])
        results = _mix(rng, value, len(outputs)) * 10.0 ** rng.integers(-2, 4) + rng.normal()
        following = 0.9 * state + 0.1 * build.function("tanh", value[0])
        return results, following

    return System.trace(compute, inputs, outputs, states)
