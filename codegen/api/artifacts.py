"""One target's folder: emitting into it, building there, and knowing what is up to date."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import ValidationError

from codegen.arrays import Ints, Record
from codegen.emit.files import emit_files
from codegen.errors import CheckError
from codegen.files import write_atomically
from codegen.program.program import Program
from codegen.project.store import digest
from codegen.targets.catalog import BOARDS, PLC, PLC_WORK_MEMORY
from codegen.version import VERSION

if TYPE_CHECKING:
    from codegen.host.wiring import Wiring

COST_ROWS, COST_CYCLES = 200, 2e6
"""Cycles are counted on this many rows, or on as many as take this long."""
_COMMENT = re.compile(rb"/\*.*?\*/|\(\*.*?\*\)|//[^\n]*", re.DOTALL)
_NUMBER = re.compile(rb"(?:-\s*)?\b\d[\w.#]*")


class TooLargeError(CheckError):
    """The program does not fit the target, or cannot keep its period there."""


class Build(Record):
    """What a build takes. Cycles are modelled, and the PLC has neither cycles nor flash."""

    format: Literal[1] = 1
    target: str
    image: str
    """The file that goes to the target."""
    sources: str
    """The digest of what it was built from."""
    flash: int | None = None
    ram: int
    """With the stack; on the PLC, an estimate of the work memory."""
    stack: int | None = None
    cycles: int | None = None
    worst_cycles: int | None = None
    """With every instruction at its slowest, and wait states or cache misses."""


class Artifacts:
    def __init__(
        self,
        program: Program,
        target: str,
        folder: Path,
        wiring: Callable[[], Wiring | None] = lambda: None,
    ) -> None:
        self._wiring = wiring
        self._program, self.target, self.folder = program, target, folder
        self._manifest = folder / f"{program.name}.json"
        self._record = folder / f"{program.name}.build.json"

    def _emitted(self) -> dict[str, object]:
        """The manifest in the folder, or nothing if it is not one of ours."""
        try:
            manifest = json.loads(self._manifest.read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        return manifest if isinstance(manifest, dict) else {}

    def sources(self) -> list[Path]:
        listed = self._emitted().get("files")
        names = listed if isinstance(listed, list) else []
        return [self.folder / Path(str(name)).name for name in names]

    def emit(self, optimize: str | None) -> list[Path]:
        """Writes the files, and removes those of an earlier form and what was built from them."""
        files = emit_files(self._program, self.target, optimize)
        paths = {self.folder / name: content for name, content in files.items()}
        before = self.sources()
        if any(not p.is_file() or p.read_bytes() != content for p, content in paths.items()):
            built = [self._manifest.with_suffix(suffix) for suffix in (".elf", ".bin", ".hex")]
            ours = [*built, self._record] if self._record.is_file() else []
            for path in (*ours, self._manifest, *(set(before) - paths.keys())):
                path.unlink(missing_ok=True)
            # The manifest goes last, so a folder that has one has all its files.
            for path in sorted(paths, key=lambda path: path == self._manifest):
                write_atomically(path, paths[path])
        return list(paths)

    def ensure_emitted(self) -> None:
        manifest = self._emitted()
        belongs = (manifest.get("hash"), manifest.get("target")) == (
            self._program.hash,
            self.target,
        )
        if not belongs or not all(path.is_file() for path in self.sources()):
            self.emit(None)

    def changed_constant(self) -> str:
        """Where a file is as emitted but for a number. Vectors cannot show every such change."""
        optimize = self._emitted().get("optimize")
        fresh = emit_files(
            self._program, self.target, optimize if isinstance(optimize, str) else None
        )
        for path in self.sources():
            texts = [_COMMENT.sub(b"", t) for t in (fresh.get(path.name, b""), path.read_bytes())]
            if _NUMBER.sub(b"0", texts[0]).split() == _NUMBER.sub(b"0", texts[1]).split():
                for wanted, found in zip(*map(_NUMBER.findall, texts), strict=True):
                    if wanted != found:
                        return (
                            f"{path} holds {found.decode()} where the program has {wanted.decode()}"
                        )
        return ""

    def _digest(self) -> str:
        parts = [VERSION.encode(), *(path.read_bytes() for path in self.sources())]
        if wiring := self._wiring():
            parts += [b"%d" % wiring.digest32, *(path.read_bytes() for path in wiring.user_files)]
        return digest(b"\0".join(parts))

    def ensure_built(self, inputs: Ints) -> Build:
        """Builds the sources as they stand, unless the image was built from exactly these."""
        self.ensure_emitted()
        try:
            built = Build.model_validate_json(self._record.read_bytes())
        except (FileNotFoundError, ValidationError):
            return self.build(inputs)
        current = built.sources == self._digest() and (self.folder / built.image).is_file()
        return built if current else self.build(inputs)

    def build(self, inputs: Ints) -> Build:
        """`inputs` are rows of codes on which the step's cycles are counted."""
        self._record.unlink(missing_ok=True)
        built = self._check_plc() if self.target == PLC else self._build_board(inputs)
        write_atomically(self._record, built.model_dump_json(indent=2).encode() + b"\n")
        return built

    def _build_board(self, inputs: Ints) -> Build:
        from codegen.host.build import DoesNotFitError, build_firmware
        from codegen.host.cycles import StepCost, step_cost
        from codegen.host.wiring.budget import TooSlowError, require_period

        board, name, wiring = BOARDS[self.target], self._program.name, self._wiring()
        costs: list[StepCost] = []

        def accept(elf: Path) -> None:
            count = min(COST_ROWS, COST_CYCLES / step_cost(board, elf, name, inputs[:2]).cycles)
            rows = inputs[:: max(1, len(inputs) // max(int(count), 4))]
            costs.append(step_cost(board, elf, name, rows))
            if wiring:
                require_period(wiring, name, costs[0].worst_cycles)

        try:
            firmware = build_firmware(
                board, self.sources(), name, self.folder, wiring=wiring, accept=accept
            )
        except (DoesNotFitError, TooSlowError) as error:
            raise TooLargeError(str(error)) from error
        (cost,) = costs
        return Build(
            target=self.target,
            image=firmware.bin.name,
            sources=self._digest(),
            flash=firmware.flash,
            ram=firmware.ram,
            stack=cost.stack,
            cycles=cost.cycles,
            worst_cycles=cost.worst_cycles,
        )

    def _check_plc(self) -> Build:
        from codegen.host.emulator.plc import VirtualPlc

        source = self._manifest.with_suffix(".scl")
        needed = VirtualPlc(source).cpu.work_memory().total
        if needed > PLC_WORK_MEMORY:
            raise TooLargeError(
                f"{self._program.name} does not fit an S7-1200: it needs about {needed:,} bytes of "
                f"work memory, and the largest CPU has {PLC_WORK_MEMORY:,}. Use a smaller model."
            )
        return Build(target=PLC, image=source.name, sources=self._digest(), ram=needed)
