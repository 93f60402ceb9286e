"""Adam in torch, for networks too large for Levenberg-Marquardt. Import it only when needed."""

import math
from dataclasses import dataclass

import numpy as np

from codegen.arrays import Floats
from codegen.errors import CheckError, InputError
from codegen.models.jobs import Report
from codegen.models.marquardt import Solution
from codegen.models.network import Network
from codegen.models.settings import ModelSettings

try:
    import torch
except ImportError:
    raise InputError(
        'this network is trained by Adam, which needs torch: pip install "codegen-control[torch]". '
        'Or set optimizer = "lm", without dropout, batch and learning_rate'
    ) from None

EPOCHS = 200
LEAST_STEPS, MOST_STEPS = 2000, 12_000
BATCH = 256
RATE = 1e-2
L2 = 1e-8
CHECKS = 50
PATIENCE = 15
"""Checks in a row without a new best on the watched rows, after which the rate runs down."""


@dataclass(frozen=True)
class Adam:
    settings: ModelSettings
    network: Network
    signs: Floats
    finishing: bool
    """Whether the weights are trained already, and only need to take in more rows."""

    def solve(
        self, x: Floats, y: Floats, weights: Floats, rng: np.random.Generator, report: Report
    ) -> Solution:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.enable_grad():
                return self._descend(x, y, weights, rng, report)
        finally:
            torch.set_num_threads(threads)

    def _descend(
        self, x: Floats, y: Floats, weights: Floats, rng: np.random.Generator, report: Report
    ) -> Solution:
        watched, used = np.split(rng.permutation(len(x)), [min(len(x) // 10, 2000)])
        watched = watched if len(watched) else used
        batch = min(self.settings.batch or BATCH, len(used))
        rates = self._schedule(math.ceil(len(used) / batch))
        flat = torch.tensor(weights, dtype=torch.float32, requires_grad=True)
        signs, inputs, targets = (torch.tensor(a, dtype=torch.float32) for a in (self.signs, x, y))
        l2 = L2 if self.settings.l2 is None else self.settings.l2
        optimizer = torch.optim.Adam([flat], betas=(0.9, 0.99), weight_decay=2 * l2, fused=True)
        noise = torch.Generator().manual_seed(int(rng.integers(2**62)))

        def checked() -> Solution:
            reached = flat.detach().numpy().astype(float)
            errors = self.network.predict(reached, x[watched]) - y[watched]
            return Solution(reached, l2, float(np.mean(errors**2)))

        best, stale = checked(), 0
        periods = np.array_split(rates, min(CHECKS, len(rates)))
        while periods:
            for rate in periods.pop(0):
                rows = torch.from_numpy(rng.choice(used, batch, replace=False))
                optimizer.param_groups[0]["lr"] = float(rate)
                optimizer.zero_grad()
                errors = self._forward(flat, inputs[rows], noise) - targets[rows]
                torch.autograd.backward(errors.square().mean())
                optimizer.step()
                if self.settings.monotone:
                    flat.data[signs * flat.data < 0] = 0
            report(1 - len(periods) / CHECKS)
            latest = checked()
            if not math.isfinite(latest.cost):
                raise CheckError("training diverged: lower learning_rate")
            best, stale = (latest, 0) if latest.cost < best.cost else (best, stale + 1)
            if stale == PATIENCE:
                periods = [period / 4 ** (i + 1) for i, period in enumerate(periods[:3])]
        return best

    def _schedule(self, steps_per_epoch: int) -> Floats:
        """A short warm-up, then half a cosine down to nothing."""
        steps = min(max(EPOCHS * steps_per_epoch, LEAST_STEPS), MOST_STEPS)
        if self.settings.epochs:
            steps = self.settings.epochs * steps_per_epoch
        peak = self.settings.learning_rate or RATE * min(1, 48 / max(self.network.widths))
        if self.finishing:
            steps, peak = steps // 6 + 1, peak / 20
        share = (np.arange(steps) + 0.5) / steps
        rates: Floats = peak * np.minimum(20 * share, 1) * (1 + np.cos(np.pi * share)) / 2
        return rates

    def _forward(self, flat: torch.Tensor, x: torch.Tensor, noise: torch.Generator) -> torch.Tensor:
        activation = getattr(torch.nn.functional, self.network.activation)
        keep = 1 - self.settings.dropout
        sizes = [
            size for rows, width in self.network.shapes for size in ((rows - 1) * width, width)
        ]
        pieces = torch.split(flat, sizes)
        for index, (matrix, bias) in enumerate(zip(pieces[::2], pieces[1::2], strict=True)):
            if index:
                x = activation(x)
            if index and keep < 1:
                x = x * (torch.rand(x.shape, generator=noise) < keep) / keep
            x = torch.addmm(bias, x, matrix.view(-1, len(bias)))
        return x
