"""Chooses between the speed form and the size form, layer by layer, to fit the part."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from codegen.emit import tree as t
from codegen.emit.c.footprint import Footprint, footprint
from codegen.emit.c.kernels import immediates, packed, shifts, wide
from codegen.emit.c.kernels.blocks import Unrolling
from codegen.emit.c.kernels.layer import Kernel, call_kernel, dense_form
from codegen.emit.identifiers import Interface
from codegen.emit.lowering.schedule import Stage
from codegen.emit.lowering.scope import HOT_RUNS, Scope, Style, Vector
from codegen.emit.lowering.step import lower
from codegen.program.checker import Proof
from codegen.program.program import Program
from codegen.targets.catalog import Board, Core
from codegen.targets.cpus import KERNELS, Cpu

FIRMWARE_BYTES = 4096
"""Flash left for start-up, drivers and the link."""
LOOP_FIRMWARE_BYTES = 12_288
"""A program with a period may also get a stand-alone loop, with its peripherals and CANopen."""
ARM9_CODE_BYTES = 12_000
"""The step then stays in the ARM920T's 16 kB instruction cache, beside its caller."""


class Effort(NamedTuple):
    """How much code the step may spend on speed, apart from kernels with weights in the code."""

    unrolled_rows: int
    unrolled_products: int
    terms_per_pass: int
    unrolling: Unrolling
    has_line_tables: bool
    light_stage_runs: float = math.inf


COMPACT = Effort(4, 12, 2, Unrolling(2, 16, words_per_step=512), False)
FAST = Effort(8, 40, 8, Unrolling(8, 16, words_per_step=512), True)
FASTER = FAST._replace(light_stage_runs=HOT_RUNS)
FASTEST = FAST._replace(light_stage_runs=1, unrolling=Unrolling(8, 32, words_per_step=40))


@dataclass(frozen=True)
class Form:
    name: str
    """speed, size, or mixed where only some of the step has room for its speed form."""
    step: t.Function
    core: Core | None
    has_line_tables: bool
    kernels: list[dict[str, str]] = field(default_factory=list)
    by_halves: bool = False
    """Whether 64-bit products and shifts are spelt in 32-bit operations, for Cortex-M0."""


class _Candidate(NamedTuple):
    """A layer that could have its weights in the code."""

    number: int
    products: int
    runs: int


class Room(NamedTuple):
    """Where the step will run, and the flash that it may take."""

    cpu: Cpu | None
    flash: float = math.inf

    @classmethod
    def on(cls, board: Board, program: Program) -> "Room":
        firmware = LOOP_FIRMWARE_BYTES if program.period else FIRMWARE_BYTES
        return cls(board.core, board.flash - firmware)


def choose_form(
    program: Program, proof: Proof, interface: Interface, room: Room, optimize: str | None
) -> Form:
    if core := KERNELS[room.cpu] if room.cpu else None:
        return _tuned_form(program, proof, interface, core, room.flash, optimize)

    def plain(name: str, effort: Effort) -> Form:
        style = Style(effort.unrolled_rows, effort.unrolled_products)
        if is_m0 := room.cpu == "m0":
            style = replace(style, terms_per_pass=effort.terms_per_pass)
        step = lower(program, proof, interface, style, interface.namespace())
        return Form(name, step, None, effort.has_line_tables, by_halves=is_m0)

    if optimize != "size":
        fast = plain("speed", FAST)
        if optimize or footprint(fast.step, "m0", fast.has_line_tables).flash <= room.flash:
            return fast
    return plain("size", COMPACT)


def _tuned_form(
    program: Program,
    proof: Proof,
    interface: Interface,
    core: Core,
    room: float,
    optimize: str | None,
) -> Form:
    def fits(size: Footprint) -> bool:
        # Overflowing the cache would make the code slower, so not even "speed" may do that.
        in_cache = core != "arm9" or size.code <= ARM9_CODE_BYTES
        return in_cache and (optimize == "speed" or size.flash <= room)

    attempt = partial(_Attempt, program, proof, interface, core)
    if optimize == "size":
        return attempt(COMPACT, set()).form("size")
    for effort in (FASTEST, FASTER, FAST):
        if fits((best := attempt(effort, set())).size):
            break
    else:
        return attempt(COMPACT, set()).form("size")
    candidates = sorted(best.candidates, key=lambda layer: (-layer.runs, -layer.products))
    if fits((fastest := attempt(effort, {layer.number for layer in candidates})).size):
        return fastest.form("speed")
    # Every product gains about the same for its bytes, each time that it runs.
    for layer in candidates:
        if fits((trial := attempt(effort, best.in_code | {layer.number})).size):
            best = trial
    return best.form("mixed" if core == "m3" else "speed")


class _Attempt:
    """The step, lowered with the weights of some layers in the code. Layers count from 0."""

    def __init__(
        self,
        program: Program,
        proof: Proof,
        interface: Interface,
        core: Core,
        effort: Effort,
        in_code: set[int],
    ) -> None:
        self._core, self._effort, self.in_code = core, effort, in_code
        self.candidates: list[_Candidate] = []
        self._kernels: list[dict[str, str]] = []
        style = Style(
            effort.unrolled_rows,
            effort.unrolled_products,
            effort.terms_per_pass,
            effort.light_stage_runs,
            wide_sums_wrap=True,
            kernel=self._lower_layer,
        )
        self._step = lower(program, proof, interface, style, interface.namespace())
        self.size = footprint(self._step, core, effort.has_line_tables)

    def form(self, name: str) -> Form:
        return Form(name, self._step, self._core, self._effort.has_line_tables, self._kernels)

    def _lower_layer(self, scope: Scope, stage: Stage, x: Vector) -> Vector | None:
        if not (form := dense_form(stage, len(x))):
            return None
        number, weights = len(self._kernels), form.weights
        is_m3 = self._core == "m3"
        pays = immediates.pays(weights) if is_m3 else weights.size <= shifts.MOST_PRODUCTS
        if pays and not form.is_wide:
            self.candidates.append(_Candidate(number, weights.size, scope.runs))
        kernel: Kernel | None
        if number in self.in_code:
            name, kernel = (
                ("immediates", immediates.immediates) if is_m3 else ("shifts", shifts.shifts)
            )
        elif form.is_wide:
            name, kernel = "wide", partial(wide.wide, unrolling=self._effort.unrolling)
        elif len(weights) > 2:
            name, kernel = "packed", partial(packed.packed, unrolling=self._effort.unrolling)
        else:
            name, kernel = "loops", None
        self._kernels.append({"stage": stage.title, "kernel": name})
        return call_kernel(scope, stage, form, x, kernel) if kernel else None
