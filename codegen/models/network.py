"""A dense network as a function of one flat vector of weights, with its derivatives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from codegen.arrays import Floats
from codegen.graph import build
from codegen.graph.functions import FUNCTIONS, Smooth
from codegen.graph.value import Value

DEFAULT_ACTIVATION = "tanh"


def _rectifier(leak: float) -> Smooth:
    return Smooth(lambda z: np.maximum(z, leak * z), lambda z: np.maximum(np.sign(z), leak))


CURVES = FUNCTIONS | {"relu": _rectifier(0.0), "leaky_relu": _rectifier(build.LEAKY_SLOPE)}


Mask = Callable[[tuple[int, ...]], Floats]
"""Gives a factor for each row and unit of a hidden layer, for dropout."""


class _Pass(NamedTuple):
    layers: list[Floats]
    inputs: list[Floats]
    slopes: list[Floats]


@dataclass(frozen=True)
class Network:
    """A layer's weights are a matrix with a row per input, and then a row of biases."""

    widths: tuple[int, ...]
    activation: str

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return [(before + 1, after) for before, after in pairwise(self.widths)]

    @cached_property
    def parts(self) -> list[slice]:
        ends = np.cumsum([0] + [rows * columns for rows, columns in self.shapes]).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def size(self) -> int:
        return int(self.parts[-1].stop)

    def layers(self, weights: Floats) -> list[Floats]:
        """Views of the weights, layer by layer."""
        return [weights[p].reshape(shape) for p, shape in zip(self.parts, self.shapes, strict=True)]

    def random_weights(
        self, x: Floats, rng: np.random.Generator, signs: Floats, steepest: float = 1.0
    ) -> Floats:
        """Weights that centre each hidden unit on one of the rows, where it can do some good.

        The spread of each first-layer unit's sum over the rows is between 1 and `steepest`.
        """
        weights = rng.standard_normal(self.size)
        weights = np.where(signs, signs * abs(weights), weights)
        x = x[rng.permutation(len(x))[:1000]]
        *hidden, last = self.layers(weights)
        for layer in hidden:
            sums = x @ layer[:-1]
            gain = 1 / np.maximum(sums.std(axis=0), 0.1)
            gain *= steepest ** rng.random(len(gain)) if layer is hidden[0] else 1
            layer[:-1] *= gain
            layer[-1] = -gain * sums[rng.integers(len(x), size=len(gain)), np.arange(len(gain))]
            x = CURVES[self.activation].value(x @ layer[:-1] + layer[-1])
        last *= 0.3 / np.sqrt(len(last))
        return weights

    def monotone_signs(self, directions: Floats) -> Floats:
        """Signs for the weights that make the output follow each input's direction; 0 is free.

        Every second unit falls as the output rises, so that convex activations can bend both ways.
        """
        signs = np.zeros(self.size)
        units = [directions, *((-1.0) ** np.arange(width) for width in self.widths[1:])]
        for layer, (before, after) in zip(self.layers(signs), pairwise(units), strict=True):
            layer[:-1] = np.outer(before, after)
        return signs

    def predict(self, weights: Floats, x: Floats) -> Floats:
        *hidden, last = self.layers(weights)
        for layer in hidden:
            x = CURVES[self.activation].value(x @ layer[:-1] + layer[-1])
        outputs: Floats = x @ last[:-1] + last[-1]
        return outputs

    def _forwards(self, weights: Floats, x: Floats, mask: Mask | None = None) -> _Pass:
        layers, curve = self.layers(weights), CURVES[self.activation]
        ones = np.ones((len(x), 1), x.dtype)
        inputs, slopes = [np.hstack([x, ones])], []
        for layer in layers[:-1]:
            sums = inputs[-1] @ layer
            value, slope = curve.value(sums), curve.slope(sums)
            if mask:
                kept = mask(sums.shape)
                value, slope = value * kept, slope * kept
            inputs.append(np.hstack([value, ones]))
            slopes.append(slope)
        return _Pass(layers, inputs, slopes)

    def _backwards(self, done: _Pass, pull: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """From the last layer: its place, its inputs with a 1, and `pull` carried to its sums."""
        for index in reversed(range(len(done.layers))):
            yield self.parts[index], done.inputs[index], pull
            if index:
                pull = (pull @ done.layers[index][:-1].T) * done.slopes[index - 1]

    def _gradient(self, done: _Pass, pull: Floats) -> Floats:
        gradient = np.empty(self.size, pull.dtype)
        for part, inputs, sums in self._backwards(done, pull):
            gradient[part] = (inputs.T @ sums).ravel()
        return gradient

    def gradient(self, weights: Floats, x: Floats, pull: Floats) -> Floats:
        """The derivative of sum(pull * outputs) by the weights."""
        return self._gradient(self._forwards(weights, x), pull)

    def error_gradient(self, weights: Floats, x: Floats, y: Floats, mask: Mask | None) -> Floats:
        """The derivative of the mean squared error by the weights."""
        done = self._forwards(weights, x, mask)
        return self._gradient(done, (done.inputs[-1] @ done.layers[-1] - y) * (2 / y.size))

    def _each_output(self, x: Floats) -> Floats:
        return np.repeat(np.eye(self.widths[-1], dtype=x.dtype)[:, np.newaxis], len(x), axis=1)

    def jacobian(self, weights: Floats, x: Floats) -> Floats:
        """The derivatives by the weights, indexed by output, row and weight."""
        jacobian = np.empty((self.widths[-1], len(x), self.size), x.dtype)
        for part, inputs, sums in self._backwards(self._forwards(weights, x), self._each_output(x)):
            block = jacobian[:, :, part].reshape(*sums.shape[:2], -1, sums.shape[2])
            np.einsum("ri,orj->orij", inputs, sums, out=block)
        return jacobian

    def input_slopes(self, weights: Floats, x: Floats) -> Floats:
        """The derivatives by the inputs, indexed by output, row and input."""
        *_, (_, _, sums) = self._backwards(self._forwards(weights, x), self._each_output(x))
        return sums @ self.layers(weights)[0][:-1].T

    def build(self, weights: Floats, x: Value, prefix: str = "") -> Value:
        *hidden, last = self.layers(weights)
        for number, layer in enumerate(hidden, start=1):
            sums = (x @ layer[:-1] + layer[-1]).named(f"{prefix}layer{number}")
            x = build.function(self.activation, sums).named(f"{prefix}{self.activation}{number}")
        outputs: Value = x @ last[:-1] + last[-1]
        return outputs.named(f"{prefix}layer{len(hidden) + 1}")
