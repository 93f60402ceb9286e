"""Each row's nearest rows."""

import numpy as np
from scipy.spatial import KDTree

from codegen.arrays import Floats, Ints

TREE_COLUMNS, TREE_ROWS = 10, 10_000
"""Beyond both, a tree prunes next to nothing, and comparing all pairs by matrix products wins."""


def nearest_rows(rows: Floats, count: int) -> Ints:
    """For each of some distinct rows, the indices of up to `count`, itself first."""
    count = min(count, len(rows))
    if len(rows) <= TREE_ROWS or np.count_nonzero(np.ptp(rows, axis=0)) <= TREE_COLUMNS:
        return np.asarray(KDTree(rows).query(rows, list(range(1, count + 1)))[1])
    from sklearn.neighbors import NearestNeighbors

    centred = rows - rows.mean(axis=0)
    search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(centred)
    return np.asarray(search.kneighbors(centred, return_distance=False))
