"""Choosing among candidate settings of a model."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from codegen.arrays import Record
from codegen.errors import CheckError
from codegen.models.scores import Score

HELD_OUT = "held-out 1 - R2"


class Candidate(Record):
    keys: dict[str, Any]
    score: float | None = None
    fault: str = ""
    """Why there is no score."""


class Choice(Record):
    """The candidate with the lowest score is chosen; of equal ones, the first."""

    by: str
    candidates: tuple[Candidate, ...]
    chosen: int


def unexplained(scores: Sequence[Score]) -> float:
    """The outputs' mean share of variance that the model misses."""
    return sum(1 - score.r2 for score in scores if score.r2 is not None) / len(scores)


def choose(options: Sequence[dict[str, Any]], by: str, score: Callable[[int], float]) -> Choice:
    """`score` takes an option's number. One that fails a check, or scores NaN, drops out."""
    candidates = []
    for number, keys in enumerate(options):
        try:
            found = score(number)
            if not math.isfinite(found):
                raise CheckError(f"{by} is {found}")
            candidates.append(Candidate(keys=keys, score=found))
        except CheckError as error:
            candidates.append(Candidate(keys=keys, fault=str(error)))
    scored = [(each.score, i) for i, each in enumerate(candidates) if each.score is not None]
    if not scored:
        raise CheckError(f"every candidate failed. The first: {candidates[0].fault}")
    return Choice(by=by, candidates=tuple(candidates), chosen=min(scored)[1])
