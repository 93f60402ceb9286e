"""An inverse model's guess, corrected by active-set damped least squares on a direct model."""

import numpy as np

from codegen import control as ct
from codegen.control import Controller, Value, clip, greatest, jacobian, join, least, where

AXES, UNITS = ("x", "y", "z", "theta"), ("mm", "mm", "mm", "deg")
LOW, HIGH = np.array([-62, -45, -62, 0]), np.array([62, 3, 62, 90])
WEIGHTS = np.array([1, 1, 1, 0.5])  # a degree counts as half a millimetre
FULL, LARGEST_STEP = 1.8, 0.2  # bar
JUMP, FAR, LARGEST_ERROR = 5.0, 3.0, 8.0  # mm or degrees
WAIT, HURRY = 3, 20  # steps after a jump of the target


def relaxed(pressures: Value) -> Value:
    """Pressure that all three chambers of a module share bends nothing, so it is let out."""
    modules = pressures.reshape(2, 3)
    return (modules - least(modules)[:, np.newaxis]).reshape(6)


def control(c: Controller) -> None:
    target = c.input([f"target_{axis}" for axis in AXES], LOW, HIGH, UNITS)
    measured = c.input([f"measured_{axis}" for axis in AXES], LOW - 10, HIGH + 10, UNITS)
    gain = c.parameter("gain", 0.0, 0.4, default=0.2)
    damping = c.parameter("damping", 1.0, 10.0, default=1.5, unit="mm/bar")
    correction = c.state("correction", [-FULL] * 6, FULL, unit="bar")
    last_target = c.state("last_target", LOW, HIGH, unit=UNITS)
    steps = c.state("steps", 0, HURRY)

    # A new target starts afresh from the guess. Feedback waits for the arm, then hurries a while.
    jumped = greatest(abs(target - last_target)) > JUMP
    age = where(jumped, 0, steps)
    guess = c.model("inverse")(target)
    u = clip(relaxed(guess + where(jumped, 0, correction)), 0, FULL)
    error = clip((target - measured) * WEIGHTS, -LARGEST_ERROR, LARGEST_ERROR)
    rate = where(age < WAIT - 0.5, 0, where(age < HURRY - 0.5, 1.5 * gain, gain))

    # Leave out each module's lowest chamber, and full chambers that would be pushed further.
    slopes = jacobian(c.model("direct"), u) * WEIGHTS[:, np.newaxis]
    lowest = join([ct.index(np.eye(3), ct.argmin(module)) for module in u.reshape(2, 3)])
    full = (u > FULL - 0.001) & (error @ slopes > 0)
    step = ct.damped_least_squares(where(lowest | full, 0, slopes), rate * error, damping)
    step *= LARGEST_STEP / clip(greatest(abs(step)), low=LARGEST_STEP)

    names = [f"p{chamber}" for chamber in range(1, 7)]
    pressures = c.output(names, relaxed(u + step), 0, FULL, "bar", safe=0)
    c.flag("off_target", (age > HURRY - 0.5) & (greatest(abs(error)) > FAR))
    c.update(correction, pressures - guess)
    c.update(last_target, target)
    c.update(steps, clip(age + 1, high=HURRY))
