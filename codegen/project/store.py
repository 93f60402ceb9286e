"""The `trained` folder: a program with its float model, its vectors and what it was made from.

The folder is replaced whole. A command that is killed leaves either the old one or the new one.
"""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from codegen.arrays import Record
from codegen.errors import InputError
from codegen.files import write_atomically
from codegen.limits import STORED_BYTES, TABLE_BYTES
from codegen.models.choice import Choice
from codegen.models.scores import Score
from codegen.models.shapes import Search
from codegen.program.checker import ProofError, check
from codegen.program.program import Program
from codegen.project.settings import FILE, Settings

PROGRAM, SYSTEM, MODELS = "program.json", "system.json", "models.json"
VECTORS, TRAINING = "vectors.csv", "training.json"
FLOATS = SYSTEM, MODELS
Stored = TypeVar("Stored", bound=BaseModel)


class Origin(Record):
    settings: str
    """The digest of the settings that shape the program."""
    files: dict[str, str]
    """The digest of each file that was read, by its path from the project."""


class Training(Origin):
    format: Literal[1] = 1
    hash: str
    """The program's."""
    beside: dict[str, str] = {}  # noqa: RUF012
    """The digests of the float model's files, which the hash does not cover."""
    seed: int
    scores: dict[str, tuple[Score, ...]]
    choices: dict[str, Choice] = {}  # noqa: RUF012
    searches: dict[str, Search] = {}  # noqa: RUF012
    notes: tuple[str, ...] = ()
    restored_with: Origin | None = None
    """The project as it was when this program was restored. The program is current for it too."""

    @property
    def stored(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


def digest(content: bytes) -> str:
    # Git changes line ends on Windows, which must not make a checkout seem out of date.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def file_digest(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path} is missing")
    return digest(TABLE_BYTES.read(path))


def settings_digest(settings: Settings) -> str:
    return digest(
        settings.model_dump_json(exclude_defaults=True, exclude={"plant", "boards", "plc"}).encode()
    )


def read_record(path: Path, kind: type[Stored]) -> Stored:
    if not path.is_file():
        raise InputError(f"{path} is missing: restore it, or run `codegen train`")
    content, remedy = STORED_BYTES.read(path), "restore it, or run `codegen train`"
    try:
        return kind.model_validate_json(content)
    except InputError as error:
        raise InputError(f"{path} is damaged ({error}): {remedy}") from error
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("format",):
            raise InputError(f"{path} is from a newer release of codegen: install that") from error
        detail = " ".join([*map(str, fault["loc"][-3:]), fault["msg"]])
        raise InputError(f"{path} is damaged ({detail}): {remedy}") from error


def _changed_by_hand(path: Path) -> InputError:
    return InputError(f"{path} was changed by hand: restore it, or run `codegen train`")


def read_program(folder: Path, expected: str | None = None) -> Program:
    """The program in a `trained` folder, proved again. `expected` is its hash."""
    program = read_record(path := folder / PROGRAM, Program)
    if expected not in (None, program.hash):
        raise _changed_by_hand(path)
    try:
        check(program)
    except (ProofError, InputError) as error:
        raise InputError(f"{path} is damaged ({error}): run `codegen train`") from error
    return program


class Store:
    def __init__(self, project: Path) -> None:
        self._project = project
        self.folder, self.previous = project / "trained", project / "trained.previous"
        self._draft, self._ready = project / "trained.draft", project / "trained.ready"

    def exists(self) -> bool:
        if self._ready.is_dir():
            self._swap()
        return self.folder.is_dir()

    def read(self, name: str, kind: type[Stored]) -> Stored:
        record = read_record(path := self.folder / name, kind)
        expected = self.read(TRAINING, Training).beside.get(name) if name in FLOATS else None
        if expected and expected != digest(path.read_bytes().strip()):
            raise _changed_by_hand(path)
        return record

    def require_current(self, settings: Settings) -> Training:
        training = self.read(TRAINING, Training)
        origins = [origin for origin in (training.restored_with, training) if origin]
        if all(changes := [self._first_change(origin, settings) for origin in origins]):
            since = "restored" if training.restored_with else "trained"
            raise InputError(f"{changes[0]} since the program was {since}: run `codegen train`")
        return training

    def _first_change(self, origin: Origin, settings: Settings) -> str:
        if origin.settings != settings_digest(settings):
            return f"{FILE} has changed"
        for name, was in origin.files.items():
            if not (self._project / name).is_file():
                return f"{name} has gone missing"
            if file_digest(self._project / name) != was:
                return f"{name} has changed"
        return ""

    def require_previous(self) -> Path:
        self.exists()
        if not self.previous.is_dir():
            raise InputError("there is no previous program: one is kept when `train` replaces it")
        return self.previous

    def replace(self, files: Mapping[str, bytes]) -> None:
        """Stores a new folder. The old one becomes the previous, unless its program is the same."""
        shutil.rmtree(self._draft, ignore_errors=True)
        for name, content in files.items():
            write_atomically(self._draft / name, content)
        self._draft.rename(self._ready)
        self._swap()

    def _swap(self) -> None:
        """Each step can be repeated, so the next command finishes a swap that was cut short."""
        if self.folder.is_dir():
            old, new = self.folder / PROGRAM, self._ready / PROGRAM
            if old.is_file() and old.read_bytes() != new.read_bytes():
                self._discard(self.previous)
                self.folder.rename(self.previous)
            else:
                self._discard(self.folder)
        self._ready.rename(self.folder)

    def _discard(self, folder: Path) -> None:
        if folder.is_dir():
            shutil.rmtree(self._draft, ignore_errors=True)
            shutil.rmtree(folder.rename(self._draft))
