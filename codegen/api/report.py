"""`report`: gathers what is known of the stored program, and writes it as one page."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from codegen.api.code import verified
from codegen.api.code.artifacts import Artifacts, TooLargeError
from codegen.api.equipment.simulate import current_simulation, simulate
from codegen.api.learning.fitting import FittedModels, Progress, imported
from codegen.api.learning.tables import read_rows
from codegen.api.results import Verification
from codegen.arrays import Ints
from codegen.errors import CodegenError, InputError
from codegen.files import write_atomically
from codegen.host.simulation.record import FOLDER, PLOT, SimulationRecord
from codegen.program.operations import Loop
from codegen.project import store
from codegen.project.model_entry import ModelEntry
from codegen.project.settings import FILE
from codegen.report.facts import Check, ClosedLoop, Cost, Facts, Model
from codegen.report.page import as_html
from codegen.targets.catalog import TARGETS

if TYPE_CHECKING:
    from codegen.api.project import Project

REPORT = "build/report.html"
OWN_SIMULATION = f"{FOLDER}/report"
"""So that the report never replaces a trace that the user made."""
KINDS = {
    "mlp": "A network",
    "svr": "A support-vector machine",
    "gp": "A Gaussian process",
    "krr": "A kernel ridge model",
}


def report(
    project: Project,
    progress: Progress,
    artifacts: Mapping[str, Artifacts],
    output: Path | None,
    may_simulate: bool,
    after: Verification | None = None,
) -> Path:
    """`after` is the verification that `run` has just made, which must then end quickly."""
    left_out = after.left_out if after else {}
    program, vectors, stored = project.program, project.vectors(), store.Store(project.folder)
    training = stored.read(store.TRAINING, store.Training)
    progress("reporting", 0.0)
    models = list(_models(project, stored, training))
    # Building comes first: it can change a target's files, and so end an earlier pass.
    costs = [
        Cost(target, fault=left_out[target], fits=False)
        if target in left_out
        else _cost(artifacts[target], vectors.inputs)
        for target in TARGETS
    ]
    restored = "This program was restored. The project's files may have changed since its training."
    facts = Facts(
        program=program,
        seed=training.seed,
        period=program.period or project.settings.period,
        files=training.files,
        notes=(*training.notes, *[restored] * bool(training.restored_with)),
        models=models,
        costs=costs,
        plc=project.settings.plc,
        checks=list(_checks(project, costs, len(vectors))),
        vectors=len(vectors),
        closed_loop=_closed_loop(project, progress, may_simulate, in_run=after is not None),
    )
    write_atomically(path := output or project.folder / REPORT, as_html(facts))
    progress("reporting", 1.0)
    return path


def _models(project: Project, stored: store.Store, training: store.Training) -> Iterator[Model]:
    fitted, settings = stored.read(store.MODELS, FittedModels).models, project.settings
    if training.restored_with:
        for name, model in fitted.items():
            yield Model(name, "As it was trained before the restore.", model.scores, (), None)
        return
    for entry in settings.models:
        data, fit = read_rows(project.folder, settings, entry), fitted.get(entry.name)
        system = fit.system if fit else imported(project.folder, settings, entry, data)
        rows = data.columns(entry.present) if data else None
        yield Model(entry.name, _origin(entry), fit.scores if fit else (), system.inputs, rows)


def _origin(entry: ModelEntry) -> str:
    if entry.imported:
        return "Trained elsewhere and imported, so no held-out rows are known here."
    is_chosen = entry.auto or entry.candidates
    kind = "The best of several candidates" if is_chosen else KINDS[entry.kind]
    through = f" through the model {entry.through}," if entry.through else ""
    sentences = [f"{kind}, trained{through} on {', '.join(entry.data)}."]
    if entry.through:
        sentences.append("That model has seen all the rows, and stands in for the machine here.")
    if entry.features:
        sentences.append("It learns from features of its inputs, which can reach beyond the rows.")
    if entry.mirror:
        sentences.append("It also learns from the rows' mirror image, which is not drawn.")
    return " ".join(sentences)


def _cost(artifacts: Artifacts, inputs: Ints) -> Cost:
    try:
        built = artifacts.ensure_built(inputs)
    except CodegenError as error:
        fault = _without_folder(str(error), artifacts.folder)
        return Cost(artifacts.target, fault=fault, fits=not isinstance(error, TooLargeError))
    return Cost(artifacts.target, built.flash, built.ram, built.cycles, built.worst_cycles)


def _without_folder(message: str, folder: Path) -> str:
    """The page is the same wherever the project lies, and gives away no path."""
    for known in (folder.resolve(), folder.absolute(), folder):
        message = message.replace(f"{known}{os.sep}", "") if known.name else message
    return message


def _checks(project: Project, costs: list[Cost], vectors: int) -> Iterator[Check]:
    for cost in costs:
        records = list(verified.records(project.folder, cost.target))
        if not cost.fits:
            yield Check(cost.target, "left out", "The program does not fit.")
        elif not any(record.verdict.source == "emulator" for record in records):
            yield Check(cost.target, "not verified", "No emulator has run it: use codegen verify.")
        for record in records:
            if cost.fits or record.verdict.port:
                yield _check(project, record, vectors)
    for record in verified.records(project.folder, None):
        yield _check(project, record, vectors)


def _check(project: Project, record: verified.Verified, vectors: int) -> Check:
    verdict, now = record.verdict, verified.digests(project.folder, record.verdict.target)
    check = Check(verdict.target or "unnamed target", "out of date", port=verdict.port)
    if record.hash != project.program.hash:
        return replace(check, detail=f"The record is of another program, {record.hash[:8]}.")
    if changed := sorted({name for name, _ in now.items() ^ record.files.items()}):
        return replace(check, detail=f"Changed since: {', '.join(changed)}.")
    check = replace(check, vectors=verdict.vectors, mismatches=verdict.mismatches)
    if verdict.fault or verdict.mismatches:
        return replace(check, state="failed", detail=_without_folder(verdict.fault, project.folder))
    if record.is_partial:
        return replace(check, state="partly", detail="Only the first vectors were played.")
    remarks = ["The slow virtual PLC plays a selection."] * (verdict.vectors < vectors)
    if verdict.counted_cycles:
        remarks.append(f"It counted {verdict.counted_cycles:,} cycles in its slowest step.")
    return replace(check, state="passed", detail=" ".join(remarks))


def _closed_loop(
    project: Project, progress: Progress, may_simulate: bool, in_run: bool
) -> ClosedLoop | str:
    if not project.settings.plant:
        return f"{FILE} names no plant."
    for folder in (FOLDER, OWN_SIMULATION):
        if record := current_simulation(project, folder):
            return _simulated(project, record, folder)
    # The interpreter takes tens of seconds to simulate a controller that searches on every step.
    has_loops = any(isinstance(operation, Loop) for operation in project.program.operations)
    if not may_simulate or (in_run and has_loops):
        return "No simulation is of this program and plant: codegen report runs one."
    try:
        record = simulate(project, progress, into=OWN_SIMULATION).record
    except InputError as error:
        if not in_run:
            raise
        progress(f"not simulated: {error}", 1.0)
        return f"The plant failed: {_without_folder(str(error), project.folder)}"
    return _simulated(project, record, OWN_SIMULATION)


def _simulated(project: Project, record: SimulationRecord, folder: str) -> ClosedLoop:
    module = ast.parse((project.folder / str(project.settings.plant)).read_bytes())
    plot = (project.folder / folder / PLOT).read_bytes()
    return ClosedLoop(record, plot, ast.get_docstring(module) or "")
