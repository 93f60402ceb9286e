"""The figures of docs/examples/actuator.md.

`python benchmarks/actuator.py [3] [4] [paper] [pd]` runs those parts, or all.
"""

import itertools
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from codegen import Project, new_example
from codegen.host.simulation.trace import Trace
from codegen.program import interpreter
from codegen.program.signals import decode

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "examples" / "actuator")]
sys.dont_write_bytecode = True


def report(label, figures):
    print(label, {name: round(float(value), 3) for name, value in figures.items()}, flush=True)


def predictive(folder, horizon):
    from support.search import enumerate_plainly, random_inputs, with_plain_program

    new_example(folder, "actuator")
    law, settings = folder / "controller.py", folder / "codegen.toml"
    if horizon > 3:  # With bindings, the period check refuses it.
        settings.write_text(settings.read_text().partition("[boards.")[0])
    project = Project(folder)
    law.write_text(law.read_text().replace("HORIZON = 3", f"HORIZON = {horizon}"))
    start = time.process_time()
    _, plain = with_plain_program(project.train)
    print(f"horizon {horizon}: trained in {time.process_time() - start:.0f} s of CPU", flush=True)
    print(project.build("stm32f103"), flush=True)

    inputs = random_inputs(plain, 1000)
    numbers, _ = enumerate_plainly(plain, inputs, 5, horizon)
    valves = decode(plain.outputs, interpreter.step(project.program, inputs).outputs)
    actions = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    print("agrees with enumeration:", (valves == actions[numbers]).all(axis=1).sum(), "of 1000")
    # The first episode of horizon 3 runs on the emulated board, and any bit that differs raises.
    simulation = project.simulate("stm32f103" if horizon == 3 else None, save=False)
    report(f"episodes on the board: {simulation.record.episodes_on_target};", simulation.metrics)
    for each in project.verify(count=None if horizon == 3 else 50).targets:
        print(each.target, each.vectors, "vectors", each.fault or "verified", flush=True)


def baseline(plant, push, threshold, episodes):
    """`push` gives +1 to raise the angle and -1 to lower it. Venting comes before filling."""
    rng, steps = np.random.default_rng(0), round(plant.SECONDS / plant.PERIOD)
    actuator, true = plant.Actuator(len(episodes)), []
    angles, rates = (each[episodes % 3] for each in plant.references(steps + 5))
    for now in range(steps):
        state = (actuator.state + rng.normal(0, plant.NOISE, (len(episodes), 4))).T
        direction = push(state, angles[:, now:], rates[:, now:])
        vents = np.where(direction > 0, state[3], state[2]) > threshold
        on_b = (direction > 0) == vents
        true.append(actuator.angle.copy())
        actuator.advance((abs(direction) * (1 - 2 * vents) * [~on_b, on_b]).T)
    true = np.transpose(true)
    signals = {"status": true * 0, "true_angle": true, "wanted_angle": angles[:, :steps]}
    return lambda rows=slice(None): plant.metrics(
        Trace(episodes[rows], plant.PERIOD, {k: v[rows] for k, v in signals.items()}, {})
    )


def baselines():
    import plant

    episodes, total = np.arange(plant.EPISODES), np.zeros(plant.EPISODES)

    def beyond(value, level):
        return np.sign(value) * (abs(value) > level)

    def pulse_density(state, angles, rates):
        total[:] = np.clip(total + 0.025 * (angles[:, 5] - state[0] + 0.273 * state[1]), -1, 1)
        total[:] -= (direction := beyond(total, 0.5))
        return direction

    def pressure_feedback(state, angles, rates):
        angle, rate, a, b = state
        feedback = 0.41 * (angles[:, 1] - angle) - 0.064 * (rate - rates[:, 1])
        return beyond(feedback + plant.stiffness(angles[:, 1], a + b) - 3 * (a - b), 0.95)

    report("pulse-density PD", baseline(plant, pulse_density, 16.66, episodes)())
    report("pressure feedback", baseline(plant, pressure_feedback, 16.0, episodes)())

    # The relay is tuned on the very tasks that it is scored on, which can only flatter it.
    grid = list(itertools.product(np.linspace(-0.3, 0.3, 25), (1, 2, 4, 8, 12), (4, 16, 30)))
    damping, band, threshold = np.repeat(grid, 3, axis=0).T

    def relay(state, angles, rates):
        return beyond(angles[:, 1] - state[0] - damping * (state[1] - rates[:, 1]), band)

    scores = baseline(plant, relay, threshold, np.arange(3 * len(grid)))
    found = [scores(slice(3 * i, 3 * i + 3)) for i in range(len(grid))]
    report("PD relay, best of a grid", min(found, key=lambda each: sum(each.values())))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("3", "4", "paper", "pd"):
        with TemporaryDirectory() as scratch:
            if part == "pd":
                baselines()
            elif part == "paper":
                paper = Project(new_example(scratch, "actuator").folder / "paper")
                report("the paper's recipe", paper.simulate(save=False).metrics)
            else:
                predictive(Path(scratch), int(part))
