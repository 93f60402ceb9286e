"""A loop's own tolerance holds, although a decision hides its error from every output."""

import numpy as np
import pytest
from support.graphs import respond, system_of

from codegen.graph import build
from codegen.quantize.search import quantize


def squash(counter, y, given):
    return build.function("tanh", y)


def threshold_error(tolerance):
    """How far from the true threshold the integer program decides that tanh(x) > 0.5."""

    def compute(x):
        return build.loop(1, squash, x, (-300, 300), tolerance=tolerance) > 0.5

    program = quantize(system_of(compute, (-300, 300)), None, "model")
    x = np.linspace(0, 2, 200_001)
    return abs(x[respond(program, x)[0].argmax()] - np.arctanh(0.5))


@pytest.mark.parametrize("tolerance", [1e-3, 5e-5])
def test_a_loop_keeps_its_own_tolerance(tolerance):
    assert threshold_error([tolerance]) < 2 * tolerance < threshold_error(None)
