"""The project file, `codegen.toml`. docs/project-file.md explains each key."""

import difflib
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from codegen.arrays import Record
from codegen.errors import InputError
from codegen.limits import PROJECT_BYTES, SIGNALS
from codegen.models.settings import Positive
from codegen.project.bindings import Boards
from codegen.project.model_entry import ModelEntry
from codegen.project.plc import PlcSettings
from codegen.project.signals import InputEntry, OutputEntry, ParameterEntry, PidEntry

FILE = "codegen.toml"


class Settings(Record):
    format: Literal[1] = 1
    name: str
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    period: Positive | None = None
    target: Literal["lpc1768", "stm32f103", "s3c2410", "scl"] | None = None
    controller: str | None = None
    plant: str | None = None
    rows: str | None = None
    inputs: tuple[InputEntry, ...] = ()
    parameters: tuple[ParameterEntry, ...] = ()
    models: tuple[ModelEntry, ...] = ()
    pids: tuple[PidEntry, ...] = ()
    outputs: tuple[OutputEntry, ...] = ()
    boards: Boards = Field(default_factory=Boards)
    plc: PlcSettings = Field(default_factory=PlcSettings)

    @property
    def files(self) -> list[str]:
        """The tables and imported models that training reads."""
        named = (name for entry in self.models for name in (*entry.data, entry.imported))
        return [name for name in (*named, self.rows) if name]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for entry in self.models:
            SIGNALS.require(len(entry.inputs) + len(entry.outputs), f"model {entry.name!r}")
        for section in ("inputs", "parameters", "models", "pids", "outputs"):
            names = Counter(entry.name for entry in getattr(self, section))
            SIGNALS.require(names.total(), f"[[{section}]]")
            for name in (name for name, uses in names.items() if uses > 1):
                raise ValueError(f"two [[{section}]] are named {name!r}")
        if not (self.models or self.pids or self.controller):
            raise ValueError("a project needs [[models]], [[pids]] or a controller")
        if self.controller and (self.pids or self.parameters):
            raise ValueError(f"with a controller, PIDs and parameters are in {self.controller}")
        for entry in self.models:
            if entry.auto and entry.name in (other.through for other in self.models):
                raise ValueError(f'model {entry.name!r} teaches an inverse, so it cannot be "auto"')
            if entry.candidates and bool(self.plant) != bool(entry.choose_by):
                raise ValueError(
                    f"model {entry.name!r}: set choose_by to the plant's metric that decides"
                    if self.plant
                    else f"model {entry.name!r}: choose_by needs a plant"
                )
        return self


def _keys_at(place: tuple[int | str, ...]) -> list[str]:
    """The keys that are allowed in the table at a place."""
    schema = Settings.model_json_schema()
    table = schema
    for key in (key for key in place if isinstance(key, str)):
        field = table["properties"][key]
        options = [field, field.get("items", {}), *field.get("anyOf", [])]
        reference = next(option["$ref"] for option in options if "$ref" in option)
        table = schema["$defs"][reference.rpartition("/")[2]]
    return list(table["properties"])


def validate(content: dict[str, Any], origin: object) -> Settings:
    try:
        return Settings.model_validate(content)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error
    except ValidationError as error:
        # A misspelt key also makes the right one seem missing, so it is reported first.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        place, message = fault["loc"], fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            place, key, known = place[:-1], str(place[-1]), _keys_at(place[:-1])
            near = difflib.get_close_matches(key, known, n=1)
            hint = f"Did you mean {near[0]!r}?" if near else f"The keys are {', '.join(known)}."
            message = f"unknown key {key!r}. {hint}"
        elif place == ("format",):
            message = "this release of codegen reads format 1: install a newer one"
        where = "".join(f"#{key + 1} " if isinstance(key, int) else f"{key} " for key in place)
        raise InputError(f"{origin}: {where.rstrip() + ': ' if where else ''}{message}") from error


def read_settings(folder: Path) -> Settings:
    path = folder / FILE
    if not path.is_file():
        raise InputError(
            f"{path} is missing: create a project with `codegen new` or `codegen import`"
        )
    try:
        content = tomllib.loads(PROJECT_BYTES.read(path).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    return validate(content, path)


def json_schema() -> dict[str, Any]:
    """The file's schema for editors, with the short forms that the validators expand."""
    schema = Settings.model_json_schema()
    keys = schema["$defs"]["ModelEntry"]["properties"]
    auto, number, text = {"const": "auto"}, {"type": "integer"}, {"type": "string"}
    short = {"hidden": [number, auto], "kind": [auto], "data": [text], "where": [text]}
    for key, forms in (short | {"sheet": [text, number]}).items():
        keys[key] = {"anyOf": [keys[key], *forms]}
    del keys["auto"]
    return schema
