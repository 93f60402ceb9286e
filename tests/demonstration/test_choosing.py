"""Candidates are chosen in closed loop where there is a plant, and by held-out rows otherwise."""

import numpy as np
import pytest
from support.command import codegen, write_table

from codegen import Project
from codegen.errors import CheckError, InputError
from codegen.models.choice import choose

FILE = """name = "law"
{plant}
[[models]]
data = "runs.csv"
run = "run"
inputs = ["x"]
outputs = ["u"]
kind = "svr"
kernel = "linear"
candidates = [{{ epsilon = 0.5 }}, {{ epsilon = 0.001 }}]
{more}
"""
# The operator's gain makes this plant ring. The wide tube halves it, and so controls better.
PLANT = """import numpy as np
def plant(run):
    x = np.full(run.size, 0.5)
    for _ in range(10):
        x = x + 2 * run.step(x)[:, 0]
        run.log(seed=run.seed)
def metrics(trace):
    return {"late": abs(trace["x"][:, -1]).max(), "as_reported": trace["seed"].max() == 0}
"""


def project(folder, plant="", more=""):
    x = np.random.default_rng(0).uniform(-1, 1, 90)
    write_table(folder / "runs.csv", run=np.repeat([1, 2, 3], 30), x=x, u=-x)
    (folder / "plant.py").write_text(PLANT)
    (folder / "codegen.toml").write_text(FILE.format(plant=plant, more=more))
    return Project(folder)


def looped(folder, metric):
    return project(folder, 'plant = "plant.py"', f'choose_by = "{metric}"')


def test_with_no_plant_the_closest_imitation_wins(tmp_path):
    imitator = project(tmp_path)
    assert "chosen" in codegen("train", tmp_path).out.split("epsilon = 0.001")[1].splitlines()[0]
    assert imitator.predict([0.5]).outputs[0, 0] == pytest.approx(-0.5, abs=0.01)


def test_with_a_plant_the_best_controller_wins_and_the_plant_counts_as_a_source(tmp_path):
    controller = looped(tmp_path, "late")
    assert controller.train().choices["model"].chosen == 0
    assert controller.predict([0.5]).outputs[0, 0] == pytest.approx(-0.25, abs=0.03)
    (tmp_path / "plant.py").write_text(PLANT.replace("2 *", "3 *"))
    with pytest.raises(InputError, match=r"plant\.py has changed"):
        controller.predict([0.5])


def test_a_minus_prefers_the_highest(tmp_path):
    assert looped(tmp_path, "-late").train().choices["model"].chosen == 1


def test_the_runs_that_choose_are_not_those_reported(tmp_path):
    controller = looped(tmp_path, "as_reported")
    assert [each.score for each in controller.train().choices["model"].candidates] == [0, 0]
    assert controller.simulate(save=False).metrics["as_reported"] == 1


def test_faults_of_the_plant_key_and_the_features_are_named(tmp_path):
    with pytest.raises(InputError, match="set choose_by"):
        project(tmp_path, 'plant = "plant.py"')
    with pytest.raises(InputError, match=r"plant\.py gives late, as_reported"):
        looped(tmp_path, "rms").train()
    for text, message in [
        ("def features(a, b): return [a]", "an argument for each of x"),
        ("def features(x): return None", "must return a list of signals"),
        ("def features(x):\n    return [x if x > 0 else -x]", "line 2: a signal has no truth"),
    ]:
        (tmp_path / "features.py").write_text(text)
        with pytest.raises(InputError, match=message):
            project(tmp_path, more='features = "features.py"').train()


def test_a_candidate_that_fails_drops_out():
    assert choose([{}] * 4, "rms", [np.nan, 2.0, 1.0, 1.0].__getitem__).chosen == 2
    with pytest.raises(CheckError, match="every candidate failed"):
        choose([{}], "rms", lambda _: np.inf)
