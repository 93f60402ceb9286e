"""How an SCL source, or a call of one of its blocks, fails."""

from collections.abc import Iterator
from contextlib import contextmanager


class SclError(Exception):
    """The source is refused, or running it did something that a PLC would hide."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line

    def __str__(self) -> str:
        return self.reason if self.line is None else f"line {self.line}: {self.reason}"


@contextmanager
def at_line(line: int) -> Iterator[None]:
    """Give this line to any SclError that has none yet."""
    try:
        yield
    except SclError as error:
        error.line = error.line or line
        raise
