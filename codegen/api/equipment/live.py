"""`live` and `stop`: the control loop of a target, from the host."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from codegen.api.equipment.pins import wiring_of
from codegen.errors import CheckError, InputError
from codegen.host.link import Link
from codegen.host.live import Live, Wired
from codegen.host.loop import Loop
from codegen.program.signals import Signal
from codegen.targets.catalog import require_target

if TYPE_CHECKING:
    from codegen.api.project import Project


@contextmanager
def live(
    project: Project,
    target: str | None,
    port: str | None,
    timeout: float | None,
    readings: Sequence[str],
) -> Iterator[Live]:
    if target:
        require_target(target)
    elif not port:
        raise InputError("name a real target with --port, or an emulated one with --target")
    with ExitStack() as stack:
        emulated = None
        if not port:
            from codegen.api.equipment.machine import bench

            emulated = stack.enter_context(bench(project, str(target)))
            port, readings = emulated.server.port, readings or emulated.readings
        loop = Loop(stack.enter_context(project.connect(port=port)))
        wired = (_bound if loop.wiring else _unbound)(project, loop, readings)
        if emulated and wired.is_bound and wired.host_inputs:
            Live(loop, project.program, wired, timeout).read()  # The machine has now had a period.
            sensed, names = emulated.sensed, wired.host_inputs
            wired = wired._replace(
                tracked=lambda: {name: float(v) for name, v in sensed().items() if name in names}
            )
        yield stack.enter_context(Live(loop, project.program, wired, timeout))


def stop(port: str) -> None:
    """Makes the outputs safe. It needs no project, so it works whatever the target runs."""
    with Link(port) as link:
        Loop(link).disarm()


def _bound(project: Project, loop: Loop, readings: Sequence[str]) -> Wired:
    if readings:
        raise InputError("a board's readings are named by its bindings: leave out --readings")
    for target in project.settings.boards.bound():
        if (wiring := wiring_of(project, target)) and wiring.digest32 == loop.wiring:
            timeout = wiring.entry.host_timeout if wiring.host_inputs else None
            return Wired(wiring.readings, wiring.host_inputs, wiring.bound_outputs, True, timeout)
    raise CheckError(
        f"the board on {loop.link.port} was built with other bindings or another period than this "
        "project has now: flash it again"
    )


def _unbound(project: Project, loop: Loop, readings: Sequence[str]) -> Wired:
    if len(readings) > loop.layout.readings or len(set(readings)) < len(readings):
        raise InputError(f"a PLC has {loop.layout.readings} readings, each with a name of its own")
    return Wired(
        [Signal(name=name, scale=1, low=0, high=0) for name in readings],
        [signal.name for signal in project.program.inputs],
        [signal.name for signal in project.program.outputs],
        is_bound=False,
    )
