"""Fitting a dense network to rows."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from codegen.arrays import Floats
from codegen.graph.value import Value
from codegen.models.adam import Adam
from codegen.models.jobs import Report
from codegen.models.marquardt import Marquardt, Solution
from codegen.models.network import DEFAULT_ACTIVATION, Network
from codegen.models.settings import ModelSettings

MOST_WEIGHTS_FOR_LM = 2000
SHARP_DECAY = 1e-7
SHARP_START = 16.0
"""The evidence rounds off steps and dead zones. A monotone network cannot swing between rows, so
most of its restarts begin with steep units and just enough decay to keep the weights moderate."""
SAMPLED_RESIDUALS = 4000
"""The curvature of a longer table is estimated from this many. The gradient is always exact."""


@dataclass(frozen=True)
class Rows:
    """A network's errors on a table, as a least-squares problem."""

    network: Network
    x: Floats
    y: Floats
    rng: np.random.Generator

    def residuals(self, weights: Floats) -> Floats:
        return self.network.predict(weights, self.x) - self.y

    def linearise(self, weights: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        network, rows = self.network, len(self.x)
        count = max(SAMPLED_RESIDUALS, 3 * network.size) // self.y.shape[1] + 1
        if count >= rows and network.size < 200:
            jacobian = network.jacobian(weights, self.x).reshape(-1, network.size)
            return jacobian.T @ jacobian, residuals.T.ravel() @ jacobian
        # Half the draws go where the errors are, which is where the next step acts.
        errors = np.linalg.norm(residuals, axis=1) + 1e-12
        chance = np.minimum(1, count * (0.5 / rows + 0.5 * errors / errors.sum()) + (count >= rows))
        drawn = self.rng.random(rows) < chance
        jacobian = network.jacobian(weights.astype(np.float32), self.x[drawn].astype(np.float32))
        jacobian *= (chance[drawn, np.newaxis] ** -0.5).astype(np.float32)
        jacobian = jacobian.reshape(-1, network.size)
        return (jacobian.T @ jacobian).astype(float), network.gradient(weights, self.x, residuals)


@dataclass(frozen=True)
class NetworkLearner:
    settings: ModelSettings
    network: Network
    residuals: int
    prefix: str = ""

    @classmethod
    def for_table(cls, settings: ModelSettings, x: Floats, y: Floats, prefix: str = "") -> Self:
        hidden = _default_hidden(x, y) if settings.hidden is None else settings.hidden
        network = Network(
            (x.shape[1], *hidden, y.shape[1]), settings.activation or DEFAULT_ACTIVATION
        )
        return cls(settings, network, y.size, prefix)

    @property
    def uses_adam(self) -> bool:
        large = self.network.size > MOST_WEIGHTS_FOR_LM
        return self.settings.asks_for_adam or (large and self.settings.optimizer != "lm")

    @property
    def _seconds_per_step(self) -> float:
        size, sampled = self.network.size, min(self.residuals, SAMPLED_RESIDUALS)
        return 1.5e-4 + 1.2e-11 * size**2 * (sampled + size) + 5e-10 * size * self.residuals

    @property
    def steps(self) -> int:
        return self.settings.epochs or int(np.clip(6 / self._seconds_per_step, 90, 300))

    @property
    def seconds(self) -> float:
        if self.uses_adam:
            return 4e-4 * (self.settings.epochs or 2000) * (1 + self.residuals / 1000)
        return self.steps * self._seconds_per_step / 2

    @property
    def restarts(self) -> int:
        most = 1 if self.uses_adam else 32 if self.settings.monotone else 8
        return self.settings.restarts or int(np.clip(1 / self.seconds, 1, most))

    def fit(
        self, x: Floats, y: Floats, restart: int, rng: np.random.Generator, report: Report
    ) -> "NetworkFit":
        signs, steepest, l2 = np.zeros(self.network.size), 1.0, self.settings.l2
        if self.settings.monotone:
            signs = self.network.monotone_signs(_directions(x, y))
        if self.settings.monotone and restart % 4 != 1:
            steepest, l2 = SHARP_START ** (1 / x.shape[1]), SHARP_DECAY if l2 is None else l2
        start = Solution(self.network.random_weights(x, rng, signs, steepest), 0.0, np.inf)
        return NetworkFit(self, signs, l2, start).refit(x, y, rng, report)


@dataclass(frozen=True)
class NetworkFit:
    learner: NetworkLearner
    signs: Floats
    l2: float | None
    solution: Solution

    @property
    def cost(self) -> float:
        """A sharp monotone fit must beat a smooth one by a standard error of the log cost."""
        sharp = self.l2 != self.learner.settings.l2
        return self.solution.cost + (math.sqrt(2 / self.learner.residuals) if sharp else 0.0)

    def predict(self, x: Floats) -> Floats:
        return self.learner.network.predict(self.solution.weights, x)

    def refit(self, x: Floats, y: Floats, rng: np.random.Generator, report: Report) -> Self:
        learner, (weights, decay, cost) = self.learner, self.solution
        settings, network, trained = learner.settings, learner.network, bool(np.isfinite(cost))
        if learner.uses_adam:
            adam = Adam(settings, network, self.signs, finishing=trained)
            return replace(self, solution=adam.solve(x, y, weights, rng, report))
        steps = learner.steps // 6 + 1 if trained else learner.steps
        solver = Marquardt(steps, self.l2, self.signs if settings.monotone else None)
        solution = solver.solve(Rows(network, x, y, rng), weights, report, decay or None)
        return replace(self, solution=solution)

    def build(self, x: Value, tolerances: Floats) -> Value:
        return self.learner.network.build(self.solution.weights, x, self.learner.prefix)


def _default_hidden(x: Floats, y: Floats) -> tuple[int, ...]:
    """About two measurements a weight in one layer, and two layers for a long table."""
    if len(x) >= 2000 and x.shape[1] > 1:
        return (16, 16)
    return (int(np.clip(y.size / (2 * (x.shape[1] + y.shape[1] + 1)), 2, 16)),)


def _directions(x: Floats, y: Floats) -> Floats:
    """Whether the one output rises or falls with each input, the others held."""
    slopes = np.linalg.lstsq(x - x.mean(axis=0), y[:, 0] - y.mean())[0]
    return np.where(slopes < 0, -1.0, 1.0)
