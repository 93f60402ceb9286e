"""The project file, `codegen.toml`. docs/project-file.md explains each key."""

import difflib
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from codegen.arrays import Record
from codegen.data.filters import Filter, Source
from codegen.errors import InputError
from codegen.limits import PROJECT_BYTES, SIGNALS
from codegen.models.logs import Column, Layout
from codegen.models.settings import ModelSettings, Positive
from codegen.project.bindings import Boards
from codegen.project.plc import PlcSettings

FILE = "codegen.toml"
Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Name = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]


class _Signal(Record):
    name: Name
    unit: str = ""
    min: Number | None = None
    max: Number | None = None
    resolution: Positive | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min is above max for {self.name!r}")
        return self


class InputEntry(_Signal):
    """An input of the step. Without min and max, its range is that of the data."""


class OutputEntry(_Signal):
    """An output of the step: gain * source + offset, held to min and max."""

    source: Name | None = None
    gain: Number = 1.0
    offset: Number = 0.0
    safe: Number | None = None
    tolerance: Positive | None = None

    @property
    def is_plain(self) -> bool:
        return (self.source, self.gain, self.offset) == (None, 1, 0)


class ParameterEntry(Record):
    """A setting that can be changed while running, between min and max."""

    name: Name
    unit: str = ""
    min: Number
    max: Number
    default: Number


class PidEntry(Record):
    """A feedback loop that makes the signal `name`. docs/controllers.md explains each key."""

    name: Name
    setpoint: Number | str
    measured: str
    feed_forward: Number | str = 0.0
    kp: Number | str = 0.0
    ki: Number | str = 0.0
    kd: Number | str = 0.0
    filter_seconds: Number | None = None
    reverse: bool = False
    manual: str | None = None
    manual_output: Number | str | None = None
    min: Number | None = None
    max: Number | None = None


class ModelEntry(ModelSettings):
    """A model that is trained on `data`, or was imported into the file `imported`."""

    name: Name = "model"
    data: tuple[str, ...] = ()
    imported: str | None = None
    inputs: tuple[Name, ...] = ()
    outputs: tuple[Name, ...] = ()
    signals: tuple[Name, ...] | None = None

    # docs/data.md, docs/models.md and docs/retraining.md explain these.
    sheet: tuple[Name, ...] = ()
    where: tuple[str, ...] = ()
    time: Name | None = None
    auto: tuple[Literal["hidden", "kind"], ...] = ()
    """The keys that the file sets to "auto"."""
    flag_far: bool | None = None

    # docs/controllers.md explains these.
    through: Name | None = None
    opposed: tuple[tuple[Name, ...], ...] = ()

    # docs/demonstration.md explains these.
    log: bool = False
    run: Name | None = None
    change: bool = False
    mirror: tuple[Name, ...] = ()
    features: str | None = None
    candidates: tuple[dict[str, Any], ...] = ()
    choose_by: Name | None = None

    @property
    def is_log(self) -> bool:
        return self.log or (self.run is not None and not (self.lags or self.imported))

    @property
    def has_memory(self) -> bool:
        columns = (*self.layout.inputs, *self.layout.outputs) if self.is_log else ()
        return bool(self.lags) or any(column.shift for column in columns)

    @property
    def flags_far(self) -> bool:
        """Not by default where a model is meant to leave its rows, as one in a closed loop is."""
        leaves = self.imported or self.through or self.features or (self.is_log and self.has_memory)
        return not leaves if self.flag_far is None else self.flag_far

    @property
    def source(self) -> Source:
        return Source(self.data, self.sheet, self.where, self.run, self.time)

    @property
    def layout(self) -> Layout:
        inputs, outputs = (tuple(map(Column.parse, n)) for n in (self.inputs, self.outputs))
        return Layout(inputs, outputs, self.change, self.mirror)

    @property
    def present(self) -> tuple[str, ...]:
        """The inputs that the model is given. It remembers a log's earlier rows by itself."""
        return tuple(n for n in self.inputs if not (self.is_log and Column.parse(n).shift))

    def with_keys(self, keys: dict[str, Any]) -> Self:
        """The entry that a candidate stands for."""
        return self.changed(**keys, candidates=(), choose_by=None, auto=())

    @property
    def training(self) -> ModelSettings:
        return ModelSettings(**{key: getattr(self, key) for key in ModelSettings.model_fields})

    @property
    def chosen(self) -> set[str]:
        return super().chosen & ModelSettings.model_fields.keys()

    @model_validator(mode="before")
    @classmethod
    def _gather_auto(cls, keys: Any) -> Any:
        auto = [
            key for key in ("hidden", "kind") if isinstance(keys, dict) and keys.get(key) == "auto"
        ]
        return {k: v for k, v in keys.items() if k not in auto} | {"auto": auto} if auto else keys

    @field_validator("data", "sheet", "where", mode="before")
    @classmethod
    def _one_or_more(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str | int) else value

    @model_validator(mode="after")
    def _data_keys_apply(self) -> Self:
        if not self.data and (self.sheet or self.where or self.time or self.run or self.flag_far):
            raise ValueError("sheet, where, time, run and flag_far need data")
        for listed in (self.data, self.sheet):
            for name in {name for name in listed if listed.count(name) > 1}:
                raise ValueError(f"{name!r} is listed twice")
        for text in self.where:
            Filter.parse(text)
        if self.auto and (self.imported or self.through or self.candidates):
            raise ValueError('"auto" does not apply together with imported, through or candidates')
        if self.auto and self.kind != "mlp":
            raise ValueError(f'hidden does not apply to a model of kind "{self.kind}"')
        return self

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.imported:
            for key in sorted(self.chosen):
                raise ValueError(f"{key} does not apply to an imported model")
        elif not (self.data and self.inputs and self.outputs):
            raise ValueError("a model needs data, inputs and outputs")
        if self.signals is not None and len(self.signals) != len(self.present):
            raise ValueError("signals must name one signal for each of inputs")
        return self

    @model_validator(mode="after")
    def _inverse_keys_apply(self) -> Self:
        if self.opposed and not self.through:
            raise ValueError("opposed applies only together with through")
        if self.through and (self.imported or self.is_log):
            raise ValueError("through does not apply to an imported model or a log")
        allowed = {"hidden", "activation", "l2", "epochs", "batch", "learning_rate", "holdout"}
        for key in sorted(self.chosen - allowed) if self.through else ():
            raise ValueError(f"{key} does not apply together with through")
        names = [name for group in self.opposed for name in group]
        if len(set(names) & set(self.outputs)) < len(names) or {0, 1} & {*map(len, self.opposed)}:
            raise ValueError("opposed takes groups of two or more outputs, each output once")
        return self

    @model_validator(mode="after")
    def _log_keys_apply(self) -> Self:
        if self.imported and (self.is_log or self.candidates):
            raise ValueError("log, run and candidates do not apply to an imported model")
        if self.is_log:
            self.layout.check()
            if self.lags:
                raise ValueError("lags does not apply to a log: list inputs such as x[-1]")
        elif self.change or self.mirror or self.features:
            raise ValueError("change, mirror and features need a log: set run, or log = true")
        if self.choose_by and not self.candidates:
            raise ValueError("choose_by needs candidates")
        for number, keys in enumerate(self.candidates, 1):
            for key in keys.keys() - (ModelSettings.model_fields.keys() - {"holdout", "folds"}):
                raise ValueError(f"candidate {number}: {key!r} is not a key that it may set")
            try:
                self.with_keys(keys)
            except ValidationError as error:
                fault = error.errors()[0]
                told = [*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")]
                raise ValueError(f"candidate {number}: {': '.join(told)}") from error
        return self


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
