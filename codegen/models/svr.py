"""Support vector regression by scikit-learn, with unset keys chosen by cross-validation."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.svm import SVR

from codegen.arrays import Floats
from codegen.graph.kernels import polynomial_sum
from codegen.graph.value import Value
from codegen.models.jobs import Report
from codegen.models.reduction import KernelSum, build_reduced
from codegen.models.settings import ModelSettings

SEARCH_ROWS = 600
SEARCH_FOLDS = 3
LEAST_EPSILON = 0.005
KEPT_WHOLE = 200
"""An RBF machine with more support vectors than this is reduced like a Gaussian process."""


@dataclass(frozen=True)
class VectorLearner:
    settings: ModelSettings
    measurements: int
    restarts = 1

    @property
    def seconds(self) -> float:
        return 1e-3 * self.measurements

    def fit(
        self, x: Floats, y: Floats, restart: int, rng: np.random.Generator, report: Report
    ) -> "VectorFit":
        rows = rng.permutation(len(x))[:SEARCH_ROWS]
        return self._tuned(x[rows], y[rows]).fit(x, y, report)

    def _tuned(self, x: Floats, y: Floats) -> "Machine":
        settings, rbf = self.settings, self.settings.kernel in ("rbf", None)
        gammas = [g / x.shape[1] for g in (1.0, 0.25, 4.0, 16.0, 64.0)] if rbf else [1.0]
        penalties = [1.0, 10.0, 100.0] if rbf else [1.0, 10.0]
        degree = None if rbf else 1 if settings.kernel == "linear" else settings.degree or 2
        tube = LEAST_EPSILON if settings.epsilon is None else settings.epsilon
        machines = [
            Machine(degree, gamma, c, np.full(y.shape[1], tube))
            for gamma, c in itertools.product(
                [settings.gamma] if settings.gamma else gammas,
                [settings.c] if settings.c else penalties,
            )
        ]
        if len(x) < 2 * SEARCH_FOLDS or (len(machines) == 1 and settings.epsilon is not None):
            return machines[0]
        errors = [abs(machine.held_out_errors(x, y)) for machine in machines]
        best = int(np.argmin([error.mean() for error in errors]))
        if settings.epsilon is not None:
            return machines[best]
        # A tube as wide as the typical error leaves out many rows at little cost in accuracy.
        return replace(machines[best], epsilons=np.maximum(np.median(errors[best], axis=0), tube))


@dataclass(frozen=True)
class Machine:
    degree: int | None
    """Of the kernel (gamma x.x' + 1)^degree. None stands for exp(-gamma |x - x'|^2)."""
    gamma: float
    c: float
    epsilons: Floats

    def estimator(self, x: Floats, y: Floats, output: int) -> SVR:
        kernel = {"kernel": "poly", "degree": self.degree, "coef0": 1.0} if self.degree else {}
        estimator = SVR(gamma=self.gamma, C=self.c, epsilon=self.epsilons[output], **kernel)
        return estimator.fit(x, y[:, output])

    def held_out_errors(self, x: Floats, y: Floats) -> Floats:
        errors = np.empty_like(y)
        for fold, output in itertools.product(range(SEARCH_FOLDS), range(y.shape[1])):
            held = np.arange(len(x)) % SEARCH_FOLDS == fold
            estimator = self.estimator(x[~held], y[~held], output)
            errors[held, output] = estimator.predict(x[held]) - y[held, output]
        return errors

    def fit(self, x: Floats, y: Floats, report: Report) -> "VectorFit":
        estimators = []
        for output in range(y.shape[1]):
            estimators.append(self.estimator(x, y, output))
            report(len(estimators) / y.shape[1])
        return VectorFit(self, x, estimators)


@dataclass(frozen=True)
class VectorFit:
    machine: Machine
    rows: Floats
    estimators: list[SVR]
    cost = 0.0

    def predict(self, x: Floats) -> Floats:
        return np.column_stack([estimator.predict(x) for estimator in self.estimators])

    def refit(self, x: Floats, y: Floats, rng: np.random.Generator, report: Report) -> Self:
        return replace(self, rows=x, estimators=self.machine.fit(x, y, report).estimators)

    def build(self, x: Value, tolerances: Floats) -> Value:
        """The outputs share one table of support vectors."""
        coefficients = np.zeros((len(self.rows), len(self.estimators)))
        for output, estimator in enumerate(self.estimators):
            coefficients[estimator.support_, output] = estimator.dual_coef_[0]
        used = coefficients.any(axis=1)
        vectors, coefficients = self.rows[used], coefficients[used]
        intercepts = [estimator.intercept_[0] for estimator in self.estimators]
        degree, gamma = self.machine.degree, self.machine.gamma
        if degree:
            return polynomial_sum(x, vectors, gamma, 1.0, degree, coefficients) + intercepts
        kernels = KernelSum(vectors, np.full(x.size, (2 * gamma) ** -0.5), coefficients)
        if len(vectors) <= KEPT_WHOLE:
            return kernels.build(x) + intercepts
        return build_reduced(kernels, x, self.rows, tolerances) + intercepts
