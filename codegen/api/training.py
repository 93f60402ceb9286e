"""`train`: from the project file and its data to a stored program with its vectors."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from codegen.api.choosing import choose_candidate
from codegen.api.logs import read_task
from codegen.api.through import direct_model, train_through
from codegen.api.user_code import run_controller
from codegen.api.wiring import fed_by, wire
from codegen.arrays import Floats, Record
from codegen.data.table import read_table
from codegen.emit.identifiers import check_name
from codegen.errors import InputError
from codegen.graph.system import Result, System, Variable
from codegen.importers.state_ranges import ImportedModel
from codegen.models.logged import train_logged
from codegen.models.scores import Score
from codegen.models.train import Trained, train_model
from codegen.program.coverage import golden_vectors
from codegen.program.program import Program
from codegen.program.signals import encode
from codegen.program.vectors import as_text
from codegen.project import store
from codegen.project.settings import FILE, InputEntry, ModelEntry, OutputEntry, Settings
from codegen.project.store import Store, Training
from codegen.quantize.search import quantize
from codegen.version import VERSION

Progress = Callable[[str, float], None]
"""Is told what is being done, and the share of it that is done."""


class FittedModel(Record):
    key: str
    """The digest of all that went into it, so that it is trained again only when that changes."""
    system: System
    scores: tuple[Score, ...] = ()


class FittedModels(Record):
    format: Literal[1] = 1
    models: dict[str, FittedModel] = {}  # noqa: RUF012


class _Data(NamedTuple):
    inputs: Floats
    outputs: Floats


def _read_data(folder: Path, entry: ModelEntry) -> _Data | None:
    if entry.data is None:
        return None
    names = [*entry.present, *(() if entry.imported or entry.is_log else entry.outputs)]
    return _Data(*np.hsplit(read_table(folder / entry.data).columns(names), [len(entry.present)]))


def _variables(
    settings: Settings, entry: ModelEntry, low: Floats, high: Floats, data: _Data | None
) -> list[Variable]:
    """A model's inputs. Each has the range of the signal that feeds it, where that is declared."""
    limited = {output.name: output for output in settings.outputs}
    declared = {each.name: each for each in settings.inputs}
    variables = []
    for i, name in enumerate(fed_by(entry)):
        signal: InputEntry | OutputEntry = (
            declared.get(name) or limited.get(name) or InputEntry(name=name)
        )
        least = low[i] if signal.min is None else signal.min
        most = high[i] if signal.max is None else signal.max
        if name in declared and data and not least <= low[i] <= high[i] <= most:
            raise InputError(
                f"{entry.data}: column {entry.present[i]!r} runs from {low[i]:.9g} to "
                f"{high[i]:.9g}, outside the range of the input {name!r}. Widen its min and "
                f"max in {FILE}, or take those rows out"
            )
        if entry.present[i] in entry.mirror:
            least = min(least, -high[i]) if signal.min is None else least
            most = max(most, -low[i]) if signal.max is None else most
        if name not in declared:
            least, most = min(least, low[i]), max(most, high[i])
        if least > most:
            raise InputError(f"{FILE}: the range of the input {name!r} is reversed")
        resolution = signal.resolution if name in declared else None
        variables.append(
            Variable(
                name=entry.present[i], unit=signal.unit, low=least, high=most, resolution=resolution
            )
        )
    return variables


def _imported(folder: Path, settings: Settings, entry: ModelEntry, data: _Data | None) -> System:
    system = store.read_record(folder / str(entry.imported), ImportedModel)
    if (len(entry.inputs), len(entry.outputs)) != (len(system.inputs), len(system.outputs)):
        raise InputError(
            f"{FILE}: model {entry.name!r} needs {len(system.inputs)} names in inputs and "
            f"{len(system.outputs)} in outputs"
        )
    rows = data.inputs if data else np.empty((0, len(system.inputs)))
    ends = rows if data else np.array([(v.low, v.high) for v in system.inputs]).T
    return system.on_box(
        _variables(settings, entry, ends.min(axis=0), ends.max(axis=0), data), rows
    )


def _fit(
    folder: Path,
    settings: Settings,
    entry: ModelEntry,
    data: _Data,
    seed: int,
    earlier: FittedModel | None,
    progress: Progress,
    sources: list[str],
    direct: System | None,
) -> FittedModel:
    variables = _variables(settings, entry, data.inputs.min(axis=0), data.inputs.max(axis=0), data)
    declared = {each.name: each for each in settings.outputs if each.source is None}
    outputs = [declared.get(name) or OutputEntry(name=name) for name in entry.outputs]
    reduces = entry.kind in ("gp", "krr")
    results = [
        Result(name=o.name, unit=o.unit, tolerance=o.tolerance if reduces else None)
        for o in outputs
    ]
    recipe = repr((VERSION, entry.training, variables, results, seed))
    recipe += repr((direct.graph.digest, entry.opposed)) if direct else ""
    task = read_task(folder, settings, entry, variables, results, sources) if entry.is_log else None
    key = store.digest(recipe.encode() + (task.content if task else np.hstack(data).tobytes()))
    if earlier and earlier.key == key:
        return earlier

    def report(doing: str, share: float) -> None:
        progress(f"{doing} {entry.name}", share)

    if task:
        system, scores = train_logged(entry.training, task, seed, report)
    elif direct:
        told = partial(report, "training")
        system, scores = train_through(entry, direct, data, variables, results, seed, told)
    else:
        system, scores = train_model(entry.training, *data, variables, results, seed, report)
    return FittedModel(key=key, system=system, scores=scores)


def _earlier_models(stored: Store) -> dict[str, FittedModel]:
    try:
        return stored.read(store.MODELS, FittedModels).models if stored.exists() else {}
    except InputError:
        return {}


def _input_rows(
    folder: Path, settings: Settings, system: System, tables: dict[str, _Data | None]
) -> Floats | None:
    """The rows on which the tolerances hold: `rows`, or the first table that has every input."""
    names = [variable.name for variable in system.inputs]
    if settings.rows:
        return read_table(folder / settings.rows).columns(names)
    for entry in () if settings.controller else settings.models:
        if (data := tables[entry.name]) and set(names) <= set(fed_by(entry)):
            return data.inputs[:, [fed_by(entry).index(name) for name in names]]
    return None


def train(folder: Path, settings: Settings, seed: int | None, progress: Progress) -> None:
    check_name(settings.name)
    seed, stored = settings.seed if seed is None else seed, Store(folder)
    if seed < 0:
        raise InputError(f"the seed must be a whole number from 0 up, not {seed}")
    read = [name for entry in settings.models for name in (entry.data, entry.imported) if name]
    read += [settings.rows] if settings.rows else []
    files = {name: store.file_digest(folder / name) for name in read}
    tables = {entry.name: _read_data(folder, entry) for entry in settings.models}

    earlier, options, models = _earlier_models(stored), {}, {}
    sources: list[str] = []
    for entry in settings.models:
        if (data := tables[entry.name]) and not entry.imported:
            known = earlier.get(entry.name)
            direct = direct_model(settings, entry, models) if entry.through else None
            options[entry.name] = [
                _fit(folder, settings, each, data, seed, known, progress, sources, direct)
                for each in map(entry.with_keys, entry.candidates or ({},))
            ]
            models[entry.name] = options[entry.name][0].system
        else:
            models[entry.name] = _imported(folder, settings, entry, data)

    def compile_with(models: dict[str, System]) -> tuple[System, Floats | None, Program]:
        if settings.controller:
            system, run = run_controller(folder, settings, models)
            sources.extend(run)
        else:
            system = wire(settings, models)
        rows = _input_rows(folder, settings, system, tables)
        progress("quantising", 0.0)
        program = quantize(system, rows, settings.name, seed)
        progress("quantising", 1.0)
        return system, rows, program

    choices, fitted = {}, {name: fits[0] for name, fits in options.items()}
    for entry in (entry for entry in settings.models if entry.candidates):
        fits, name = [Trained(fit.system, fit.scores) for fit in options[entry.name]], entry.name
        choices[name] = choose_candidate(
            folder, settings, entry, fits, models, lambda m: compile_with(m)[2], seed, sources
        )
        fitted[name] = options[name][choices[name].chosen]
        models[name] = fitted[name].system
    system, rows, program = compile_with(models)
    files |= {name: store.file_digest(folder / name) for name in sources}
    codes = encode(program.inputs, np.empty((0, len(program.inputs))) if rows is None else rows)
    training = Training(
        hash=program.hash,
        seed=seed,
        settings=store.settings_digest(settings),
        files=files,
        scores={name: model.scores for name, model in fitted.items()},
        choices=choices,
    )
    stored.replace(
        {
            store.PROGRAM: program.stored,
            store.SYSTEM: system.model_dump_json().encode(),
            store.MODELS: FittedModels(models=fitted).model_dump_json().encode(),
            store.VECTORS: as_text(program, golden_vectors(program, codes, seed)),
            store.TRAINING: training.model_dump_json(indent=2).encode() + b"\n",
        }
    )
