"""Writing columns of numbers as CSV that reads back to the same bits."""

import csv
from collections.abc import Sequence
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike
from pydantic_core import to_json

BLOCK_ROWS = 2000
FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(stream: TextIO, names: Sequence[str], columns: Sequence[ArrayLike]) -> None:
    """A header, then the columns side by side. Integer columns are written as integers."""
    arrays = [np.asarray(column) for column in columns]
    if len(arrays) != len(names) or len({array.shape for array in arrays}) > 1:
        raise ValueError("each name needs one column, and all columns one length")
    arrays = [array.astype(int) if array.dtype == bool else array for array in arrays]
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    header = ["'" + name if name.lstrip().startswith(FORMULA_STARTS) else name for name in names]
    awkward = any(mark in name for name in names for mark in ";\t\r")
    writer = csv.writer(stream, "unix", quoting=csv.QUOTE_ALL if awkward else csv.QUOTE_MINIMAL)
    writer.writerow(header)
    for start in range(0, len(arrays[0]) if arrays else 0, BLOCK_ROWS):
        parts = [array[start : start + BLOCK_ROWS].tolist() for array in arrays]
        # The JSON writer gives the shortest exact digits several times faster than `repr`.
        text = to_json(list(zip(*parts, strict=True)), inf_nan_mode="constants").decode()
        stream.write(text[2:-2].replace("],[", "\n") + "\n")
