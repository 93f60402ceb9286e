"""Written tables read back exactly, and their headers stay text."""

import io

import numpy as np

from codegen.data.table import read_table
from codegen.data.write import write_csv


def written(names, columns):
    stream = io.StringIO()
    write_csv(stream, names, columns)
    return stream.getvalue()


def test_floats_read_back_to_the_same_bits(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((5000, 2)) * 10.0 ** rng.integers(-300, 300, (5000, 2))
    values[0] = np.nan, -np.inf
    names = ['force, "N"', "a;b"]
    (tmp_path / "a.csv").write_text(written(names, values.T))
    read = read_table(tmp_path / "a.csv").columns(names, allow_nan=True)
    np.testing.assert_array_equal(read, values)


def test_integers_stay_integers():
    assert written(["y", "status"], [np.array([1.0]), np.array([3])]) == "y,status\n1.0,3\n"


def test_a_header_is_never_a_formula():
    assert written(["=1+1", "@a", "x-y"], [[], [], []]) == "'=1+1,'@a,x-y\n"
