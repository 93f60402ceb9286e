"""The processors of users' own boards, and the room that a program may take there."""

from dataclasses import dataclass
from typing import Literal

from codegen.errors import InputError
from codegen.targets.catalog import Core

Cpu = Literal[Core, "m0", "m4", "m7", "m33"]

KERNELS: dict[Cpu, Core | None] = {
    "m0": None,
    "m3": "m3",
    "m4": "m3",
    "m7": "m3",
    "m33": "m3",
    "arm9": "arm9",
}
"""The core whose tuned kernels each one runs."""
_OTHER_NAMES: dict[str, Cpu] = {
    "m0+": "m0",
    "m0plus": "m0",
    "m4f": "m4",
    "m7f": "m7",
    "arm920t": "arm9",
}


def known_cpu(name: str | None) -> Cpu | None:
    """It takes a compiler's spelling too, such as cortex-m0plus."""
    plain = (name or "").strip().lower().removeprefix("cortex").lstrip("-_ ")
    return ({cpu: cpu for cpu in KERNELS} | _OTHER_NAMES).get(plain)


@dataclass(frozen=True)
class Part:
    """With no `cpu` it gets the portable code. The budgets are bytes for the emitted code alone."""

    cpu: Cpu | None = None
    flash: int | None = None
    ram: int | None = None

    def __post_init__(self) -> None:
        budgets = [budget for budget in (self.flash, self.ram) if budget is not None]
        if budgets and not self.cpu:
            raise InputError(
                f"a budget can be checked only for these cores: {', '.join(KERNELS)}. "
                "Name one with --cpu, or leave out --flash and --ram"
            )
        if budgets and min(budgets) < 1:
            raise InputError(f"a budget must be at least 1 byte, not {min(budgets)}")
