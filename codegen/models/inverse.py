"""Training an inverse through a frozen direct model, for a machine with more inputs than outputs.

Many commands reach one pose there. A network that is fitted to the logged commands averages them,
and the average may miss. This one is judged only by the pose that the direct model gives for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from codegen.arrays import Floats
from codegen.errors import InputError
from codegen.graph.build import clip, inline, join, minimum, trace
from codegen.graph.derivative import jacobian
from codegen.graph.evaluate import evaluate
from codegen.graph.nodes import Graph
from codegen.graph.system import Result, System, Variable
from codegen.graph.value import Value
from codegen.models.jobs import Report, part
from codegen.models.marquardt import Marquardt
from codegen.models.mlp import MOST_WEIGHTS_FOR_LM
from codegen.models.network import DEFAULT_ACTIVATION, Network
from codegen.models.scaling import Scaling
from codegen.models.scores import HOLDOUT, plan_scoring, score
from codegen.models.settings import ModelSettings
from codegen.models.train import Trained

HIDDEN = (24, 24)
SAMPLES, CURVATURE_ROWS = 4000, 1000
NEIGHBOURS = 32
PULLS = (1.0, 0.1, 0.02)
"""In each stage, the weight of the distance from the sample's own command. It starts the fit in
the right valley, and then only keeps the command where the direct model has seen data."""
STEPS, LBFGS_PER_STEP = 120, 15
L2 = 1e-8


@dataclass(frozen=True)
class Machine:
    """The direct model, and the commands that it may be given."""

    direct: System
    groups: Sequence[Sequence[int]]
    """Commands that work against each other. The least of each group rests at its low end."""

    def allowed(self, command: Value) -> Value:
        low, high = self.direct.graph.low, self.direct.graph.high
        excess: list[Value | float] = [0.0] * len(low)
        for group in self.groups:
            common = command[group[0]] - low[group[0]]
            for i in group[1:]:
                common = minimum(common, command[i] - low[i])
            for i in group:
                excess[i] = common
        return clip(command - join(excess), low, high)

    def pose(self, command: Value) -> Value:
        return inline(self.direct.graph, self.allowed(command))


@dataclass(frozen=True)
class RoundTrip:
    """The errors of pose -> network -> machine -> pose, all scaled, as a least-squares problem."""

    network: Network
    reach: Graph
    slopes: Graph
    poses: Floats
    commands: Floats
    pull: float
    rng: np.random.Generator

    def residuals(self, weights: Floats) -> Floats:
        asked = self.network.predict(weights, self.poses)
        return np.hstack(
            [evaluate(self.reach, asked) - self.poses, self.pull * (asked - self.commands)]
        )

    @cached_property
    def _pull_slopes(self) -> Floats:
        return np.tile(self.pull * np.eye(self.commands.shape[1]), (len(self.poses), 1, 1))

    def _by_command(self, weights: Floats) -> Floats:
        found = evaluate(self.slopes, self.network.predict(weights, self.poses))
        return np.hstack([found.reshape(*self.poses.shape, -1), self._pull_slopes])

    def _gradient(self, weights: Floats, residuals: Floats, by_command: Floats) -> Floats:
        pulls = np.einsum("re,rec->rc", residuals, by_command)
        return self.network.gradient(weights, self.poses, pulls)

    def linearise(self, weights: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        by_command = self._by_command(weights)
        # As in a plain fit, the curvature comes from a sample that leans to the large errors.
        errors = np.linalg.norm(residuals, axis=1) + 1e-12
        chance = np.minimum(1, CURVATURE_ROWS * (0.5 / len(errors) + 0.5 * errors / errors.sum()))
        drawn = self.rng.random(len(errors)) < chance
        factors = np.linalg.qr(by_command[drawn], mode="r") / chance[drawn, None, None] ** 0.5
        by_weight = self.network.jacobian(
            weights.astype(np.float32), self.poses[drawn].astype(np.float32)
        )
        rows = (factors.astype(np.float32) @ by_weight.swapaxes(0, 1)).reshape(-1, len(weights))
        return (rows.T @ rows).astype(float), self._gradient(weights, residuals, by_command)

    def loss(self, weights: Floats, l2: float) -> tuple[float, Floats]:
        residuals = self.residuals(weights)
        gradient = self._gradient(weights, residuals, self._by_command(weights))
        decay = l2 * residuals.size
        return np.sum(residuals**2) / 2 + decay * (weights @ weights) / 2, gradient + decay * weights


def train_inverse(
    settings: ModelSettings,
    machine: Machine,
    poses: Floats,
    commands: Floats,
    variables: Sequence[Variable],
    results: Sequence[Result],
    seed: int,
    report: Report,
) -> Trained:
    """The scores are those of the round trip, inverse then direct, on held-out measured poses."""
    if machine.direct.states:
        raise InputError("an inverse cannot be trained through a model that has state")
    plan = plan_scoring(ModelSettings(holdout=_share(settings)), commands, seed)
    scored = plan.held_out[0] if plan.held_out else np.arange(len(poses))
    used = np.delete(commands, scored, axis=0) if plan.held_out else commands
    rng, box = np.random.default_rng([seed, 3]), (machine.direct.graph.low, machine.direct.graph.high)
    with threadpool_limits(1):
        tried = evaluate(trace(machine.allowed, *box), _between(used, rng))
        reached = evaluate(machine.direct.graph, tried)
        before, after = Scaling.of(reached), Scaling.of(tried)
        if not (before.varying.size and after.varying.size):
            raise InputError("the direct model gives one pose for every command: it has no inverse")
        x, y = before.apply(reached), after.apply(tried)
        widths = (x.shape[1], *(HIDDEN if settings.hidden is None else settings.hidden), y.shape[1])
        network = Network(widths, settings.activation or DEFAULT_ACTIVATION)

        def reach(asked: Value) -> Value:
            return before.enter(machine.pose(after.leave(asked)))

        ends = np.ones(y.shape[1])
        graphs = (trace(f, -ends, ends) for f in (reach, lambda asked: jacobian(reach, asked)))
        weights = _fit(settings, network, *graphs, x=x, y=y, rng=rng, report=report)

    def compute(pose: Value, _: Value) -> tuple[Value, tuple[()]]:
        return machine.allowed(after.leave(network.build(weights, before.enter(pose)))), ()

    system = System.trace(compute, variables, results)
    back = machine.direct.step(system.step(poses[scored]).outputs).outputs
    method = f"inverse then direct, {plan.method}"
    scores = (
        score(v.name, v.unit, poses[scored, k], back[:, k], method) for k, v in enumerate(variables)
    )
    report(1.0)
    return Trained(system, tuple(scores))


def _share(settings: ModelSettings) -> float:
    return HOLDOUT if settings.holdout is None else settings.holdout


def _between(commands: Floats, rng: np.random.Generator) -> Floats:
    """Commands on the lines from the rows to their near neighbours."""
    scaled = Scaling.of(commands).apply(commands) if np.ptp(commands, axis=0).any() else commands
    start = rng.integers(len(commands), size=SAMPLES)
    ranks = np.arange(min(NEIGHBOURS, len(commands))) + 1
    nearest = np.asarray(KDTree(scaled).query(scaled[start], ranks)[1])
    stop = nearest[np.arange(SAMPLES), rng.integers(len(ranks), size=SAMPLES)]
    share = rng.random((SAMPLES, 1))
    return commands[start] * share + commands[stop] * (1 - share)


def _fit(
    settings: ModelSettings,
    network: Network,
    reach: Graph,
    slopes: Graph,
    *,
    x: Floats,
    y: Floats,
    rng: np.random.Generator,
    report: Report,
) -> Floats:
    weights = network.random_weights(x, rng, np.zeros(network.size))
    l2, total = L2 if settings.l2 is None else settings.l2, settings.epochs or STEPS
    for stage, (pull, share) in enumerate(zip(PULLS, (0.1, 0.2, 0.7), strict=True)):
        problem = RoundTrip(network, reach, slopes, x, y, pull, rng)
        steps, told = max(1, round(share * total)), part(report, stage, len(PULLS))
        if network.size <= MOST_WEIGHTS_FOR_LM:
            weights = Marquardt(steps, l2).solve(problem, weights, told).weights
        else:
            limits = {"maxiter": LBFGS_PER_STEP * steps, "maxcor": 30}
            weights = minimize(problem.loss, weights, (l2,), "L-BFGS-B", True, options=limits).x
            told(1.0)
    return weights
