"""An emulated target that is wired to the project's simulated machine."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from codegen.api.user_code import user_module
from codegen.errors import InputError
from codegen.host.emulator import Server
from codegen.project.settings import FILE
from codegen.targets.catalog import PLC, require_target

if TYPE_CHECKING:
    from codegen.api.project import Project

World = Callable[[dict[str, float]], dict[str, float]]
"""One period of the machine: from the outputs to the sensors, by name and in units."""
PLC_PERIOD = 0.1
"""Of the emulated PLC's cyclic OB, where the project sets no period."""


class Bench(NamedTuple):
    server: Server
    readings: tuple[str, ...] = ()
    """The names of a PLC's readings, which no binding gives."""


@contextmanager
def bench(project: Project, target: str) -> Iterator[Bench]:
    """Serves inside the block. The machine's faults become errors that give the user's line."""
    require_target(target)
    name = project.settings.plant
    if name is None:
        raise InputError(
            f"there is no machine to connect to: name a real target with --port, or add plant = "
            f'"plant.py" to {FILE}, with a function machine()'
        )
    with user_module(project.folder, name, []) as module:
        if not callable(module.get("machine")):
            raise InputError(f"{name} must define machine(), to be wired to an emulated target")
        wired = _wired_plc(project, module["machine"]())
        with wired.server:
            yield wired


def _wired_plc(project: Project, world: World) -> Bench:
    """Inputs that the machine does not give are the host's, and its other signals are readings."""
    from codegen.host.emulator.plc import Machine, VirtualPlc

    program = project.program
    inputs = [signal.name for signal in program.inputs]
    safe = {signal.name: signal.in_units(signal.default) for signal in program.outputs}
    sensors = world(safe)
    readings = tuple(name for name in sensors if name not in inputs)

    def respond(outputs: list[float]) -> list[float]:
        values: Mapping[str, float] = world(dict(zip(safe, outputs, strict=True)))
        return [float(values.get(name, math.nan)) for name in (*inputs, *readings)]

    period = project.settings.period or PLC_PERIOD
    machine = Machine(period, [name not in sensors for name in inputs], respond)
    source = project.folder / "build" / PLC / project.build(PLC).image
    return Bench(Server(VirtualPlc(source, machine)), readings)
