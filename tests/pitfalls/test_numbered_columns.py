"""`predict` for a project whose table had no header."""

import numpy as np
import pytest
from support.command import codegen


def test_a_header_of_numbers_is_never_taken_for_a_row(tmp_path):
    a, b = np.random.default_rng(0).uniform(0, 3, (2, 30))
    table, rows, folder = tmp_path / "table.txt", tmp_path / "rows.csv", tmp_path / "model"
    np.savetxt(table, np.column_stack([a, b, a - b]))
    codegen("new", folder, "--data", table, "--inputs", "1,2", "--outputs", "3", "--hidden", "")
    rows.write_text("1,2\n2.5,1\n")
    assert "names or their values" in codegen("predict", folder, "--input", rows, expect=2).err
    rows.write_text("1.0,2\n2.5,1\n")
    found = codegen("predict", folder, "--input", rows).table
    assert found["3"] == pytest.approx([-1, 1.5], abs=0.005)
