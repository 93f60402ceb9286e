"""Gaussian process and kernel ridge regression, with a length scale per input."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, lapack
from scipy.optimize import minimize

from codegen.arrays import Floats
from codegen.graph.value import Value
from codegen.models.jobs import Report
from codegen.models.reduction import CHUNK, KernelSum, build_reduced, kernel
from codegen.models.settings import ModelSettings

LIKELIHOOD_ROWS = 1000
MOST_CENTRES = 2000
LENGTHS = (0.01, 1000.0)
AMPLITUDES = (0.05, 3.0)
NOISES = (2e-4, 2.0)
"""Standard deviations. Unbounded, smooth data gets a huge amplitude and no noise, and with them
huge coefficients that cancel."""
EVALUATIONS = 40


@dataclass(frozen=True)
class GaussianLearner:
    settings: ModelSettings
    rows: int

    @property
    def restarts(self) -> int:
        return self.settings.restarts or (3 if self.rows < 300 else 1)

    @property
    def seconds(self) -> float:
        return 0.01 + 2e-6 * min(self.rows, LIKELIHOOD_ROWS) ** 2

    def fit(
        self, x: Floats, y: Floats, restart: int, rng: np.random.Generator, report: Report
    ) -> "GaussianFit":
        rows, width = rng.permutation(len(x))[:LIKELIHOOD_ROWS], x.shape[1]
        lengths = 0.6 * np.sqrt(width) * (10 ** rng.uniform(-1, 0, width) if restart else 1)
        shares = iter(np.linspace(0, 0.9, EVALUATIONS))
        best = minimize(
            _unlikelihood,
            np.log(np.r_[np.broadcast_to(lengths, width), 0.7, 0.05]),
            args=(x[rows], y[rows] - y.mean(axis=0)),
            jac=True,
            method="L-BFGS-B",
            bounds=np.log([LENGTHS] * width + [AMPLITUDES, NOISES]),
            options={"maxfun": EVALUATIONS + 2 * width, "ftol": 1e-5},
            callback=lambda _: report(next(shares, 0.9)),
        )
        *lengths, amplitude, _ = np.exp(best.x)
        prior = Prior(self.settings, np.array(lengths), amplitude)
        return GaussianFit(prior, best.fun, x, y.mean(axis=0), prior.regress(x, y, rng))


def _unlikelihood(logs: Floats, x: Floats, y: Floats) -> tuple[float, Floats]:
    """Minus the log marginal likelihood per measurement, and its gradient."""
    lengths, (signal, noise) = np.exp(logs[:-2]), np.exp(2 * logs[-2:])
    covariance = signal * kernel(x, x, lengths)
    factor = np.linalg.cholesky(covariance + noise * np.eye(len(x)))
    solved = cho_solve((factor, True), y, check_finite=False)
    value = np.vdot(y, solved) / (2 * y.shape[1]) + np.log(factor.diagonal()).sum()
    inverse = lapack.dpotri(factor, lower=1)[0]
    inverse += np.tril(inverse, -1).T
    pull = inverse - solved @ solved.T / y.shape[1]
    by_noise = noise * pull.trace()
    pull *= covariance
    z = x / lengths
    by_lengths = pull.sum(axis=1) @ z**2 - (z * (pull @ z)).sum(axis=0)
    return float(value / len(x)), np.r_[by_lengths, pull.sum(), by_noise] / len(x)


@dataclass(frozen=True)
class Prior:
    settings: ModelSettings
    lengths: Floats
    amplitude: float

    def regress(self, x: Floats, y: Floats, rng: np.random.Generator) -> KernelSum:
        """Ridge regression in the span of the centres, which is exact when every row is one."""
        centres, y = self._centres(x, rng), y - y.mean(axis=0)
        values, vectors = np.linalg.eigh(kernel(centres, centres, self.lengths))
        useful = values > 1e-13 * values[-1]
        basis = vectors[:, useful] / np.sqrt(values[useful])
        gram, moments = np.zeros((basis.shape[1],) * 2), np.zeros((basis.shape[1], y.shape[1]))
        for start in range(0, len(x), CHUNK):
            features = kernel(x[start : start + CHUNK], centres, self.lengths) @ basis
            gram += features.T @ features
            moments += features.T @ y[start : start + CHUNK]
        spectrum, axes = np.linalg.eigh(gram)
        spectrum, moments = np.maximum(spectrum, 0)[:, np.newaxis], axes.T @ moments
        ridges = self._ridges(spectrum, moments, y)
        return KernelSum(centres, self.lengths, basis @ (axes @ (moments / (spectrum + ridges))))

    def _centres(self, x: Floats, rng: np.random.Generator) -> Floats:
        """Every distinct row or, of too many, those that the others explain least."""
        centres = np.unique(x, axis=0)
        if len(centres) <= MOST_CENTRES:
            return centres
        centres = rng.permutation(centres)[: 2 * MOST_CENTRES]
        _, order, rank, _ = lapack.dpstrf(kernel(centres, centres, self.lengths).T, tol=1e-9)
        return centres[order[: min(rank, MOST_CENTRES // 2)] - 1]

    def _ridges(self, spectrum: Floats, moments: Floats, y: Floats) -> Floats:
        """Each output's own ridge: the likeliest for a GP, by cross-validation for KRR."""
        rows = len(y)
        if self.settings.l2 is not None:
            return np.full(y.shape[1], max(self.settings.l2 * rows, 1e-12))
        grid = (np.geomspace(*NOISES, 120) / self.amplitude) ** 2
        ridge = grid[:, np.newaxis]
        shrunk = spectrum + ridge[:, np.newaxis]
        loss = np.maximum((y * y).sum(axis=0) - (moments**2 / shrunk).sum(axis=1), 0)
        if self.settings.kind == "gp":
            volume = np.log(shrunk).sum(axis=1) + (rows - len(spectrum)) * np.log(ridge)
            costs = loss / (ridge * self.amplitude**2) + volume
        else:
            misfit = np.maximum(loss - ridge * ((moments / shrunk) ** 2).sum(axis=1), 0)
            costs = misfit / (rows - (spectrum / shrunk).sum(axis=1)) ** 2
        return grid[costs.argmin(axis=0)]


@dataclass(frozen=True)
class GaussianFit:
    prior: Prior
    cost: float
    rows: Floats
    mean: Floats
    kernels: KernelSum

    def predict(self, x: Floats) -> Floats:
        return self.kernels.predict(x) + self.mean

    def refit(self, x: Floats, y: Floats, rng: np.random.Generator, report: Report) -> Self:
        return type(self)(self.prior, self.cost, x, y.mean(axis=0), self.prior.regress(x, y, rng))

    def build(self, x: Value, tolerances: Floats) -> Value:
        return build_reduced(self.kernels, x, self.rows, tolerances) + self.mean
