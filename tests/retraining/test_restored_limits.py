"""`restore` never brings back a program that can pass a limit which the project now sets."""

import shutil

import numpy as np
import pytest
from support.command import codegen, write_table
from support.projects import edit, stored

from codegen import Project
from codegen.graph import build
from codegen.graph.held import held_to

SETTINGS = """name = "law"
period = 0.1
controller = "controller.py"
[[models]]
name = "line"
data = "rows.csv"
inputs = ["a"]
outputs = ["y"]
hidden = []
"""
LAW = """from codegen.control import clip, pid
def control(c):
    a = c.input("a", 0, 1)
    y = c.model("line")(a)[0]
    c.output("u", y, 0.25, 1.5, safe=1.0)
    c.output("v", -2 * clip(y, 0.5, 1.75))
    c.output("w", pid(c, "loop", 1.0, y, low=-3, high=3, kp=9))
    c.output("free", y)
"""
PID = """name = "law"
period = 0.1
inputs = [{ name = "a", min = 0, max = 1 }]
pids = [{ name = "u", setpoint = 0.5, measured = "a", kp = 20, min = -4, max = 4 }]
"""


def measure(folder, slope):
    a = np.linspace(0, 1, 30)
    write_table(folder / "rows.csv", a=a, y=slope * a)


@pytest.fixture(scope="module")
def retrained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("law")
    (folder / "codegen.toml").write_text(SETTINGS)
    (folder / "controller.py").write_text(LAW)
    for slope in (2.0, 1.9):
        measure(folder, slope)
        Project(folder).train()
    return folder


@pytest.fixture
def folder(retrained, tmp_path):
    return shutil.copytree(retrained, tmp_path / "law")


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("0.25, 1.5", "0.25, 1.25", "'u' can reach 1.5, and its max is 1.25"),
        ("safe=1.0", "safe=0.5", "the safe value of 'u' is 1, not 0.5"),
        ("0.5, 1.75", "0.5, 1", "'v' can fall to -3.5, and its min is -2"),
        ("high=3", "high=2", "'w' can reach 3, and its max is 2"),
        ('"free", y', '"free", y, high=1', "and its max is 1\n"),
        ('"free", y', '"free", x', "limits that controller.py sets could not be read"),
    ],
)
def test_a_controllers_tighter_limit_stops_it(folder, old, new, told):
    (folder / "controller.py").write_text(LAW.replace(old, new))
    before = stored(folder)
    assert told in codegen("restore", folder, expect=2).err
    assert stored(folder) == before


def test_other_edits_do_not_and_a_new_file_of_limits_is_watched(folder):
    (folder / "bounds.py").write_text("MOST = 1.75")
    law = LAW.replace("0.25, 1.5", "0.25, MOST").replace("kp=9", "kp=5")
    (folder / "controller.py").write_text("from bounds import MOST\n" + law)
    codegen("restore", folder)
    assert Project(folder).predict([1.0]).outputs[0] == pytest.approx([1.5, -3.5, -3, 2], abs=0.01)
    (folder / "bounds.py").write_text("MOST = 1.0")
    assert "since the program was restored" in codegen("emit", folder, "-t", "c", expect=2).err


def test_a_pids_limits_count_although_the_outputs_range_was_kept(tmp_path):
    (tmp_path / "codegen.toml").write_text(PID)
    codegen("train", tmp_path)
    edit(tmp_path, "max = 4", "max = 2")
    tight = Project(tmp_path).train().hash
    assert "'u' can reach 4, and its max is 2" in codegen("restore", tmp_path, expect=2).err
    edit(tmp_path, "kp = 20", "kp = 15")
    codegen("train", tmp_path)
    assert Project(tmp_path).restore().hash == tight


def test_limits_pass_through_sums_and_choices_and_nothing_else():
    def law(x):
        held = build.clip(x[0], -1, 2)
        chosen = build.where(x[1] < 0, held, 5), build.index([3, -4], x[1])
        return build.join([1 - held + 0 * x[1], *chosen, build.maximum(x[1], held), held * held])

    low, high = held_to(build.trace(law, [-9, -9], [9, 9]))
    assert (low.tolist(), high.tolist()) == ([-1, -1, -4, -1, -np.inf], [2, 5, 3, np.inf, np.inf])
