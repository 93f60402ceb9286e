"""What the steps return. The command line prints these as tables, or as JSON."""

from typing import Literal, NamedTuple

from codegen.api.code.artifacts import Build
from codegen.arrays import Floats, Ints, Record
from codegen.models.choice import Choice
from codegen.models.scores import Score
from codegen.models.shapes import Search
from codegen.program.signals import Output


class Summary(Record):
    """A trained program: how well each model fits, and how close the integers are to it."""

    name: str
    hash: str
    seed: int
    scores: dict[str, tuple[Score, ...]]
    choices: dict[str, Choice] = {}  # noqa: RUF012
    searches: dict[str, Search] = {}  # noqa: RUF012
    outputs: tuple[Output, ...]
    notes: tuple[str, ...] = ()


class Verdict(Record):
    target: str | None
    """None for a port whose target was not named."""
    source: Literal["emulator", "port", "host"]
    port: str | None = None
    vectors: int
    mismatches: int
    fault: str = ""
    """The first mismatch, or whatever else failed."""
    build: Build | None = None
    counted_cycles: int | None = None
    """Of the slowest step, by a real board's own counter."""
    compiler: str | None = None
    """For the target c, with its flags."""
    core: str | None = None
    """The emulated one that ran the target c."""
    library_calls: tuple[str, ...] = ()


class Verification(Record):
    hash: str
    passed: bool
    targets: tuple[Verdict, ...]
    left_out: dict[str, str]
    """The targets that the program does not fit, with the figures."""


class Prediction(NamedTuple):
    names: list[str]
    outputs: Floats
    status: Ints
