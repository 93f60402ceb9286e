"""Whether a table has an inverse: do rows with nearly the same pose have different commands?"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from codegen.arrays import Floats
from codegen.errors import InputError


class Ambiguity(NamedTuple):
    crowded: float
    """The share of the rows that have another row within the radius."""
    ambiguous: float
    """The share of the rows for which such a neighbour's command differs by more than the gap."""
    largest_gap: float


def ambiguity(
    poses: Floats, commands: Floats, radius: float, gap: float, neighbours: int = 3
) -> Ambiguity:
    """Compares each row with its nearest few by pose. A gap is that of the worst single command."""
    if len(poses) != len(commands) or len(poses) < 2:
        raise InputError("the analysis needs at least two poses, and a command for each")
    count = min(neighbours + 1, len(poses))
    distances, nearest = map(np.asarray, KDTree(poses).query(poses, count))
    close = (distances <= radius) & (nearest != np.arange(len(poses))[:, np.newaxis])
    gaps = (abs(commands[nearest] - commands[:, np.newaxis]).max(axis=2) * close).max(axis=1)
    return Ambiguity(float(close.any(axis=1).mean()), float((gaps > gap).mean()), float(gaps.max()))
