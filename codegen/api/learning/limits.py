"""The limits that the project now puts on its outputs, and whether a stored program keeps them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from codegen.api.learning.fitting import FittedModel, imported
from codegen.api.user_code import run_controller
from codegen.errors import InputError
from codegen.graph import build
from codegen.graph.held import held_to
from codegen.graph.system import System
from codegen.graph.value import as_value
from codegen.program.program import Program
from codegen.project.settings import Settings
from codegen.project.signals import OutputEntry


class Limits(NamedTuple):
    low: float
    high: float
    safe: float | None


def in_project_file(settings: Settings) -> dict[str, Limits]:
    """Each output's own limits, within those of a PID that is its source."""
    pids, found = {pid.name: pid for pid in settings.pids}, {}
    for entry in settings.outputs or [OutputEntry(name=name) for name in pids]:
        ends = np.array([-np.inf, np.inf])
        if entry.gain and (pid := pids.get(entry.source or entry.name)):
            ends = np.sort(np.clip(ends, pid.min, pid.max) * entry.gain + entry.offset)
        low, high = np.clip(ends, entry.min, entry.max).tolist()
        found[entry.name] = Limits(low, high, entry.safe)
    return found


def in_controller(
    folder: Path, settings: Settings, fitted: Mapping[str, FittedModel], sources: list[str]
) -> dict[str, Limits]:
    """Runs the controller's file as it now is. `sources` gets the Python files that were run."""
    models = {}
    for entry in settings.models:
        if not entry.imported and entry.name not in fitted:
            raise InputError(f"the model {entry.name!r} has never been trained")
        models[entry.name] = _opaque(
            imported(folder, settings, entry, None) if entry.imported else fitted[entry.name].system
        )
    system, run = run_controller(folder, settings, models)
    sources.extend(run)
    ends = zip(system.outputs, *held_to(system.graph), strict=False)
    return {output.name: Limits(low, high, output.safe) for output, low, high in ends}


def _opaque(model: System) -> System:
    """A clip inside a model follows its data, and is not the user's. A product hides it."""
    graph = model.graph
    hidden = build.trace(lambda x: build.inline(graph, x) * as_value(1.0), graph.low, graph.high)
    return model.changed(graph=hidden)


def broken(program: Program, system: System, limits: Mapping[str, Limits]) -> Iterator[str]:
    """Each must hold to within a code. An output's range can be wider than its `system` allows."""
    for output, *held in zip(program.outputs, *held_to(system.graph), strict=False):
        if (now := limits.get(output.name)) is None:
            continue
        low, high = np.clip(held, output.in_units(output.low), output.in_units(output.high))
        name, safe = repr(output.name), output.in_units(output.default)
        if now.low - low >= output.scale:
            yield f"{name} can fall to {low:.12g}, and its min is {now.low:.12g}"
        if high - now.high >= output.scale:
            yield f"{name} can reach {high:.12g}, and its max is {now.high:.12g}"
        if now.safe is not None and abs(safe - now.safe) >= output.scale:
            yield f"the safe value of {name} is {safe:.12g}, not {now.safe:.12g}"
