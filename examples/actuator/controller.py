"""Tries every sequence of valve actions on the learned model, and applies the best one's first."""

import numpy as np

from codegen.control import Controller, Value, best_plan, stack

HORIZON = 3
ACTIONS = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
"""(ua, ub): +1 fills a chamber and -1 vents it. Holding comes first, so that it wins a tie."""
LARGEST_ANGLE = 70.0


def cost(state: Value, valves: Value, reference: Value) -> Value:
    angle_error, rate_error = state[:2] - reference
    return angle_error**2 + 0.001 * rate_error**2 + 0.3 * abs(valves).sum()


def control(c: Controller) -> None:
    model = c.model("dynamics")
    state = stack([c.input(v.name, v.low, v.high, v.unit) for v in model.system.inputs[:4]])
    steps = range(1, HORIZON + 1)
    angles = c.input([f"reference_{step}" for step in steps], -90, 90, "deg")
    rates = c.input([f"rate_{step}" for step in steps], -500, 500, "deg/s")
    limits = np.array([LARGEST_ANGLE, np.inf, np.inf, np.inf])
    preview = stack([angles, rates]).T
    plan = best_plan(c, model, state, ACTIONS, HORIZON, cost, preview, low=-limits, high=limits)
    c.output(["ua", "ub"], plan.action, -1, 1, safe=0, resolution=1)
