"""Levenberg-Marquardt with a weight decay that the data chooses (MacKay's evidence method)."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from codegen.arrays import Floats
from codegen.models.jobs import Report

LEAST_DECAY = 2e-9
"""Per residual. It keeps weights moderate on noise-free data, where the evidence asks for none."""
FIRST_DECAY = 1e-6
ROUND = 10
"""Steps between estimates of the decay."""
SETTLED = 1e-3
"""Training ends when a round gains less than this share of the loss."""


class LeastSquares(Protocol):
    def residuals(self, weights: Floats) -> Floats: ...

    def linearise(self, weights: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """J'J and J'r, for the weights last given to `residuals`."""


class Solution(NamedTuple):
    weights: Floats
    decay: float
    cost: float
    """The misfit, plus a charge for each weight that the rows determine."""


@dataclass(frozen=True)
class Marquardt:
    """Minimises |residuals|^2 + decay |weights|^2."""

    steps: int
    l2: float | None = None
    """The decay per residual, where the user has set it."""
    signs: Floats | None = None
    """The sign that each weight must keep, or 0 where it is free."""
    independent: float = 1.0
    """The share of the residuals that count as independent measurements."""

    def solve(
        self, problem: LeastSquares, weights: Floats, report: Report, decay: float | None = None
    ) -> Solution:
        """`decay` continues an earlier solution."""
        residuals = problem.residuals(weights)
        count = residuals.size
        damping = count * (1e-2 if decay is None else 1e-5)
        decay = decay or FIRST_DECAY * count
        if self.l2 is not None:
            decay = max(self.l2, 1e-14) * count
        before = np.inf
        moved: tuple[Floats, Floats, float] | None = (weights, residuals, damping)
        for step in range(1, self.steps + 1):
            if moved:
                curvature, gradient = problem.linearise(weights, residuals)
            moved = self._step(problem, weights, residuals, curvature, gradient, decay, damping)
            if moved:
                weights, residuals, damping = moved
            if not moved or step % ROUND == 0:
                loss = _loss(residuals, weights, decay)
                if abs(before - loss) < SETTLED * loss:
                    break
                before = loss
                if self.l2 is None and (step > 2 * ROUND or not moved):
                    decay = self._likeliest_decay(curvature, weights, residuals, decay)
            report(step / self.steps)
        return Solution(weights, decay, self._cost(curvature, weights, residuals, decay))

    def _cost(self, curvature: Floats, weights: Floats, residuals: Floats, decay: float) -> float:
        """Minus the log evidence. Where signs are fixed, which the evidence does not allow for,
        the log of the generalised cross-validation error."""
        count = self.independent * residuals.size
        if self.signs is None:
            charge = np.log1p(_spectrum(curvature) / decay).sum()
            return float(count * np.log(_loss(residuals, weights, decay) + 1e-30) + charge) / 2
        spectrum = _spectrum(curvature[weights != 0][:, weights != 0])
        spare = max(count - (spectrum / (spectrum + decay)).sum(), 1e-3)
        return float(np.log(_loss(residuals, weights, 0.0) + 1e-30) - 2 * np.log(spare))

    def _step(
        self,
        problem: LeastSquares,
        weights: Floats,
        residuals: Floats,
        curvature: Floats,
        gradient: Floats,
        decay: float,
        damping: float,
    ) -> tuple[Floats, Floats, float] | None:
        """New weights, residuals and damping, or None where no step lowers the loss."""
        loss, gradient = _loss(residuals, weights, decay), gradient + decay * weights
        free: slice | np.ndarray = slice(None)
        if self.signs is not None:
            free = (weights != 0) | (self.signs * gradient <= 0)
            curvature = curvature[free][:, free]
        for _ in range(12):
            damped = curvature.copy()
            damped.flat[:: len(damped) + 1] += decay + damping
            _, change, failed = lapack.dposv(damped.T, -gradient[free], lower=1, overwrite_a=1)
            if not failed:
                trial = weights.copy()
                trial[free] += change
                if self.signs is not None:
                    trial[self.signs * trial < 0] = 0
                trial_residuals = problem.residuals(trial)
                gain = loss - _loss(trial_residuals, trial, decay)
                if gain > 0:
                    quality = min(1.0, gain / (change @ (damping * change - gradient[free])))
                    return trial, trial_residuals, damping * max(1 / 3, 1 - (2 * quality - 1) ** 3)
            damping = max(4 * damping, 0.01 * decay)
        return None

    def _likeliest_decay(
        self, curvature: Floats, weights: Floats, residuals: Floats, decay: float
    ) -> float:
        """The noise variance over the weights' variance, each from the rows that determine it."""
        spectrum = _spectrum(curvature)
        determined = (spectrum / (spectrum + decay)).sum()
        spare = max(self.independent * residuals.size - determined, 1.0)
        likeliest = determined * np.vdot(residuals, residuals) / spare / (weights @ weights + 1e-12)
        return float(np.clip(likeliest, max(decay / 10, LEAST_DECAY * residuals.size), decay * 10))


def _loss(residuals: Floats, weights: Floats, decay: float) -> float:
    return float(np.vdot(residuals, residuals) + decay * (weights @ weights))


def _spectrum(curvature: Floats) -> Floats:
    spectrum: Floats = np.maximum(np.linalg.eigvalsh(curvature), 0)
    return spectrum
