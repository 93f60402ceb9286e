"""Both ways of finding neighbours agree with plain distances."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from codegen.data import neighbours


@pytest.mark.parametrize("tree_rows", [10, 10_000])
def test_nearest_rows_far_from_the_origin(tree_rows, monkeypatch):
    monkeypatch.setattr(neighbours, "TREE_ROWS", tree_rows)
    rows = 1e8 + np.random.default_rng(0).random((200, 20))
    assert (neighbours.nearest_rows(rows, 5) == cdist(rows, rows).argsort(axis=1)[:, :5]).all()
