"""Excitations: the points that a recording visits, as a column of values for each signal."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from codegen.arrays import Floats
from codegen.data.table import read_table
from codegen.errors import InputError
from codegen.limits import require_seed
from codegen.program.signals import Signal, encode, limits

Points = dict[str, Floats]
MOST_POINTS = 1_000_000


def grid(axes: Mapping[str, tuple[float, float, int]]) -> Points:
    """Every combination of (first, last, count) per signal, each point a neighbour of the last."""
    counts = [count for _, _, count in axes.values()]
    _check_count(*counts)
    places = np.indices(counts).reshape(len(counts), -1)
    points, sweep = {}, np.zeros_like(places[0])
    for (name, (first, last, count)), place in zip(axes.items(), places, strict=True):
        # Every other sweep of an axis runs backwards, so that the machine never jumps.
        points[name] = np.linspace(first, last, count)[
            np.where(sweep % 2, count - 1 - place, place)
        ]
        sweep = sweep * count + place
    return points


def random(ranges: Mapping[str, tuple[float, float]], count: int, seed: int = 0) -> Points:
    _check_count(count)
    require_seed(seed)
    shares = np.random.default_rng(seed).random((count, len(ranges))).T
    return {
        name: low + (high - low) * share
        for (name, (low, high)), share in zip(ranges.items(), shares, strict=True)
    }


def from_file(path: Path | str) -> Points:
    """A row per point, under a header of signal names."""
    table = read_table(path)
    if not table.has_header:
        raise InputError(f"{path} needs a header that names the signals to excite")
    return dict(zip(table.names, table.columns(list(table.names)).T, strict=True))


def checked(points: Mapping[str, ArrayLike], signals: Sequence[Signal]) -> Points:
    """Refuses a value that the target would have to change, before anything has moved."""
    try:
        columns = np.broadcast_arrays(*(np.ravel(v).astype(float) for v in points.values()))
    except ValueError as error:
        raise InputError("give each signal one number, or one for each point") from error
    _check_count(len(columns[0]))
    by_name = {signal.name: signal for signal in signals}
    for name, values in zip(points, columns, strict=True):
        signal = by_name[name]
        codes, (low, high) = encode([signal], values[:, None])[:, 0], limits([signal])
        for point in np.flatnonzero((codes < low) | (codes > high))[:1]:
            raise InputError(
                f"point {point + 1} sets {name} to {values[point]:g}, outside its range of "
                f"{signal.in_units(signal.low):g} to {signal.in_units(signal.high):g}"
            )
    return dict(zip(points, columns, strict=True))


def _check_count(*counts: int) -> None:
    if min(counts, default=0) < 1 or np.prod(counts, dtype=float) > MOST_POINTS:
        raise InputError(f"an excitation has from 1 to {MOST_POINTS:,} points")
