"""A project's bindings, and its emulated boards with their pins wired up."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from codegen.errors import InputError
from codegen.project.settings import FILE

if TYPE_CHECKING:
    from codegen.api.project import Project
    from codegen.host.emulator.rig import Rig, World
    from codegen.host.wiring import Wiring


def wiring_of(project: Project, target: str) -> Wiring | None:
    """None where the project has no bindings for the target."""
    settings = project.settings
    if (entry := settings.boards.bound().get(target)) is None:
        return None
    from codegen.host.wiring import wire

    return wire(entry, project.program, settings.period, target, project.folder)


def rig_maker(project: Project, target: str, image: bytes | None = None) -> Callable[[], Rig]:
    """Builds the firmware if it is stale. Each rig that is then made is a new board."""
    from codegen.host.emulator.rig import Rig
    from codegen.host.emulator.server import symbols_beside

    if (wiring := wiring_of(project, target)) is None:
        bound = ", ".join(project.settings.boards.bound()) or "none"
        raise InputError(f"{FILE} binds no pins of the {target}. The boards that it binds: {bound}")
    built = project.image(target)
    return partial(Rig, wiring, image or built.read_bytes(), symbols_beside(built))


def wired_device(
    project: Project, target: str, world: World, image: bytes | None = None, closed: bool = False
) -> Rig:
    """`world` is called once a period. `closed` is the run switch's position."""
    rig = rig_maker(project, target, image)()
    rig.world = world
    rig.close_switch(closed)
    return rig
