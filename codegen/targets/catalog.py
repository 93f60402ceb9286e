"""The parts that code is generated for."""

from dataclasses import dataclass
from typing import Literal

from codegen.errors import InputError

Core = Literal["m3", "arm9"]
KIB = 1024


@dataclass(frozen=True)
class Board:
    name: str
    core: Core
    clock_hz: int
    flash: int
    """Bytes for code and constants. The S3C2410 runs from SDRAM, a part of which stands in."""
    ram: int


BOARDS = {
    board.name: board
    for board in (
        Board("lpc1768", "m3", 96_000_000, 512 * KIB, 32 * KIB),
        Board("stm32f103", "m3", 72_000_000, 64 * KIB, 20 * KIB),
        Board("s3c2410", "arm9", 202_800_000, 8192 * KIB, 8192 * KIB),
    )
}
PLC = "scl"
PORTABLE, PLAIN_ST = "c", "st"
TARGETS = (*BOARDS, PLC)
"""The targets that can run a program."""
EMITTED = (*TARGETS, PORTABLE, PLAIN_ST)


def require_target(name: str, choices: tuple[str, ...] = TARGETS) -> str:
    if name not in choices:
        fault = "this step does not take the" if name in EMITTED else "unknown"
        raise InputError(f"{fault} target {name!r}: choose one of {', '.join(choices)}")
    return name
