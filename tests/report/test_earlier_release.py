"""The report does not vouch for errors that release 0.1.0 measured behind a comparison."""

import shutil
from pathlib import Path

from support import browser
from support.controllers import compiled

from codegen import Project
from codegen.report.stages import unconfirmed

STORED = Path(__file__).parents[1] / "stored"


def test_its_tolerances_are_confirmed_only_after_training_again(tmp_path):
    project = Project(shutil.copytree(STORED / "0.1.0/controller", tmp_path / "old"))
    page = project.report(simulate=False)
    summary = browser.text(page, "summary")
    assert "tolerance is not confirmed" in summary and "Every output" not in summary
    assert "may be too small" in browser.text(page, "arithmetic")
    project.train()
    summary = browser.text(project.report(simulate=False), "summary")
    assert "Every output is within" in summary and "not confirmed" not in summary


def test_an_output_that_seemed_exact_counts_and_so_does_a_bound_above_the_tolerance():
    def law(c):
        x = c.input("x", -1, 1)
        c.output("on", x > 0.123)
        c.output(["proved", "loose"], x * [1, 2])

    program = compiled(law)
    assert unconfirmed(program) == []
    on, proved, loose = program.outputs
    old = on.changed(error_shares={}), proved, loose.changed(error_bound=2 * loose.tolerance)
    assert unconfirmed(program.changed(outputs=old)) == ["on", "loose"]
