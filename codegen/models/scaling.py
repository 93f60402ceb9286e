"""Mapping columns to -1..1 for training, and back inside the finished graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from codegen.arrays import Floats, Ints
from codegen.graph.value import Value


@dataclass(frozen=True)
class Scaling:
    """Constant columns are left out: as inputs they have no effect, as outputs they are exact."""

    middle: Floats
    half_span: Floats
    varying: Ints

    @classmethod
    def of(cls, columns: Floats) -> Self:
        low, high = columns.min(axis=0), columns.max(axis=0)
        half_span = high / 2 - low / 2
        rounding = 4 * np.finfo(float).eps * np.maximum(abs(low), abs(high))
        return cls(low + half_span, half_span, np.flatnonzero(half_span > rounding))

    def apply(self, columns: Floats) -> Floats:
        return (columns - self.middle)[:, self.varying] / self.half_span[self.varying]

    def undo(self, scaled: Floats) -> Floats:
        return scaled @ self._spread + self.middle

    def enter(self, x: Value) -> Value:
        return (x - self.middle)[self.varying] / self.half_span[self.varying]

    def leave(self, scaled: Value) -> Value:
        return scaled @ self._spread + self.middle

    @property
    def _spread(self) -> Floats:
        return np.diag(self.half_span)[self.varying]
