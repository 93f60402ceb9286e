"""Random numbers that depend on the seed and the episode, and not on what runs beside it."""

import math
from collections.abc import Callable

import numpy as np

from codegen.arrays import Floats, Ints

BLOCK = 1024
Draw = Callable[[np.random.Generator, int], Floats]


class Stream:
    """One generator for each episode, read in blocks so that a step costs one slice."""

    def __init__(self, seed: int, number: int, episodes: Ints, draw: Draw) -> None:
        self._generators = [np.random.default_rng([seed, number, int(e)]) for e in episodes]
        self._draw, self._unused = draw, np.empty((len(episodes), 0))

    def take(self, shape: tuple[int, ...]) -> Floats:
        """The next numbers, in the shape (episodes, *shape)."""
        count = math.prod(shape)
        if count > self._unused.shape[1]:
            fresh = [self._draw(generator, max(count, BLOCK)) for generator in self._generators]
            self._unused = np.hstack([self._unused, fresh])
        taken, self._unused = self._unused[:, :count], self._unused[:, count:]
        return taken.reshape(len(taken), *shape)
