"""What the link says before and after a board is flashed."""

import time
from contextlib import suppress

from codegen.errors import CheckError, InputError
from codegen.host.link import ArmedError, Link, LinkError
from codegen.host.loop import Loop
from codegen.host.verify import require_program
from codegen.program.program import Program

LOOK_SECONDS = 1.0
START_SECONDS = 30.0
"""Time for an mbed to program itself, or for the user to press reset."""


def prepare(device: str) -> None:
    """Refuses a board that drives a machine. Marks any other, so that its restart can be seen."""
    # A blank board gives no answer.
    with suppress(LinkError), Link(device, LOOK_SECONDS) as link:
        if link.loop_start and Loop(link).read().mode.armed:
            raise ArmedError(
                f"the board on {device} is driving a machine, so it was not flashed: stop it "
                "first, with its run switch or `codegen stop`"
            )
        link.mark()


def confirm(device: str, program: Program, wiring: int) -> None:
    """Waits for a fresh start with this program and these bindings."""
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            with Link(device, LOOK_SECONDS) as link:
                if link.done == 0:
                    _identify(link, program, wiring)
                    return
            problem = "it still runs its old firmware"
        except (LinkError, InputError) as error:  # A USB port can be absent for a moment.
            problem = str(error)
        if time.monotonic() > deadline:
            raise CheckError(
                f"the image was written, but the board did not start it in {START_SECONDS:g} s: "
                f"{problem}. Press its reset button, and run `codegen verify --port {device}`"
            )
        time.sleep(LOOK_SECONDS / 10)


def _identify(link: Link, program: Program, wiring: int) -> None:
    require_program(link, program)
    if (Loop(link).wiring if link.loop_start else 0) != wiring:
        raise CheckError(f"the board on {link.port} started an image with other bindings")
