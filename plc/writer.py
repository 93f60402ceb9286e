"""Collects the Python text of one block, and maps a failure in it back to the SCL line."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import walk_tb
from typing import Any

from codegen.plc import datatypes, runtime
from codegen.plc.datatypes import Array
from codegen.plc.errors import SclError, at_line

_SELF = "__writer__"


class Writer:
    """No text of the source reaches the Python text, except numbers and `repr` of names."""

    def __init__(self, watchdog: runtime.Watchdog) -> None:
        self.line = 0
        self.operations = 0
        self._rows: list[tuple[str, int]] = []
        self._depth = 0
        self._scratch = 0
        self._variables: dict[str, str] = {}
        self._reads: dict[int, dict[str, Array]] = {}
        self._namespace: dict[str, Any] = {
            **vars(datatypes),
            **vars(runtime),
            "charge": watchdog.charge,
            "clock": watchdog.clock,
            _SELF: self,
        }

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, text: str) -> None:
        self._rows.append((" " * self._depth + text, self.line))

    @contextmanager
    def suite(self, header: str) -> Iterator[None]:
        self.add(f"{header}:")
        self._depth += 1
        start = len(self)
        yield
        if len(self) == start:
            self.add("pass")
        self._depth -= 1

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        outer, self.line = self.line, line
        with at_line(line):
            yield
        self.line = outer

    @contextmanager
    def statement(self, line: int) -> Iterator[None]:
        """Scratch variables live for one statement."""
        scratch = self._scratch
        with self.at(line):
            yield
        self._scratch = scratch

    def scratch(self) -> str:
        self._scratch += 1
        return f"t{self._scratch}"

    def store(self, code: str) -> str:
        """Evaluate the code here and now; gives the variable that holds the result."""
        name = self.scratch()
        self.add(f"{name} = {code}")
        return name

    def variable(self, scl_name: str) -> str:
        return self._variables.setdefault(scl_name, f"v{len(self._variables)}")

    def bind(self, value: object) -> str:
        """A name by which the code reaches this object."""
        name = f"g{id(value)}"
        self._namespace[name] = value
        return name

    def note_read(self, name: str, array: Array) -> None:
        self._reads.setdefault(self.line, {})[name] = array

    def finish(self, function: str) -> Callable[..., Any]:
        try:
            code = compile("\n".join(text for text, _ in self._rows), "<scl>", "exec")
        except SyntaxError as error:
            line = self._rows[(error.lineno or 1) - 1][1]
            raise SclError(f"too deeply nested for the virtual PLC ({error.msg})", line) from None
        exec(code, self._namespace)
        result: Callable[..., Any] = self._namespace[function]
        return result

    def explain(self, error: Exception, row: int) -> SclError:
        line = self._rows[row - 1][1]
        return SclError(self._reason(error, line), line)

    def _reason(self, error: Exception, line: int) -> str:
        if isinstance(error, SclError):
            return error.reason
        if isinstance(error, ZeroDivisionError):
            return "division by zero"
        if isinstance(error, UnboundLocalError):
            (local,) = re.findall(r"'(v\d+)'", str(error))
            name = next(name for name, own in self._variables.items() if own == local)
            return f"#{name} is read before it is assigned, or after the FOR loop that it counts"
        key = error.args[0]
        if isinstance(key, str):
            return f"the member {key} of a temp is read before it is assigned"
        reads = self._reads.get(line, {})
        causes = [
            f"index {key} is outside {name} : {array}"
            if key not in array.indices
            else f"{name}[{key}] is read before it is assigned"
            for name, array in reads.items()
            if key not in array.indices or name.removeprefix("#") in self._variables
        ]
        return ", or ".join(causes) or f"element {key} of a temp is read before it is assigned"


@contextmanager
def running() -> Iterator[None]:
    """Turn a failure of translated code into an SclError with the line that caused it."""
    try:
        yield
    except (SclError, KeyError, UnboundLocalError, ZeroDivisionError) as error:
        frames = [(f.f_globals.get(_SELF), row) for f, row in walk_tb(error.__traceback__)]
        for writer, row in reversed(frames):
            if writer is not None:
                raise writer.explain(error, row) from None
        raise
