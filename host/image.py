"""A linked ELF file, read for its sections, its symbols and the stack that its code can use."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import capstone
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from codegen.targets.catalog import Core
from codegen.targets.cpus import Cpu

_ADJUSTMENT = re.compile(r"sp, (?:sp, )?#(\w+)$")
_WRITE_BACK = re.compile(r"\[sp(?:, #(-?\w+)\]!|\], #(-?\w+))$")


@dataclass(frozen=True)
class Section:
    address: int
    data: bytes
    stored: bool
    writable: bool


def disassembler(core: Cpu) -> capstone.Cs:
    thumb = capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS
    return capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_ARM if core == "arm9" else thumb)


class Image:
    def __init__(self, elf: Path) -> None:
        with elf.open("rb") as stream:
            file = ELFFile(stream)
            self.sections = [
                Section(
                    section["sh_addr"],
                    section.data(),
                    stored=section["sh_type"] != "SHT_NOBITS",
                    writable=bool(section["sh_flags"] & SH_FLAGS.SHF_WRITE),
                )
                for section in file.iter_sections()
                if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_size"]
            ]
            tables = [s for s in file.iter_sections() if isinstance(s, SymbolTableSection)]
            symbols = [symbol for table in tables for symbol in table.iter_symbols()]
        self.symbols: dict[str, int] = {s.name: s["st_value"] for s in symbols}
        self._functions = {
            (s["st_value"] & ~1, s["st_size"])
            for s in symbols
            if s["st_info"]["type"] == "STT_FUNC"
        }
        # ARM's mapping symbols: $d begins data inside a function, $a and $t begin code.
        self._marks = {
            s["st_value"]: not s.name.startswith("$d") for s in symbols if s.name.startswith("$")
        }

    @property
    def variable_bytes(self) -> int:
        return sum(len(section.data) for section in self.sections if section.writable)

    @property
    def stored_bytes(self) -> int:
        return sum(len(section.data) for section in self.sections if section.stored)

    def stack_bound(self, core: Core, entered: Container[int] | None = None) -> int:
        """Bytes of stack if all functions, or those entered, were active at once. None recurses."""
        return sum(
            _frame(self._instructions(core, start, size))
            for start, size in self._functions
            if size and (entered is None or start in entered)
        )

    def calls(self, core: Cpu) -> dict[int, set[int]]:
        """For each function, by its address, the others to which it branches directly."""
        starts = {f"#{start:#x}": start for start, _ in self._functions}
        return {
            start: {
                starts[operands]
                for mnemonic, operands in self._instructions(core, start, size)
                if mnemonic.startswith("b") and starts.get(operands, start) != start
            }
            for start, size in self._functions
            if size
        }

    def _instructions(self, core: Cpu, start: int, size: int) -> Iterator[tuple[str, str]]:
        section = next(s for s in self.sections if 0 <= start - s.address < len(s.data))
        edges = sorted({start, start + size, *(a for a in self._marks if 0 < a - start < size)})
        decoder = disassembler(core)
        for first, end in pairwise(edges):
            if self._marks.get(first, True):
                code = section.data[first - section.address : end - section.address]
                yield from (line[2:] for line in decoder.disasm_lite(code, first))


def _frame(instructions: Iterator[tuple[str, str]]) -> int:
    """Read from the code, since a compiler's own figure leaves out inline assembly."""
    depth = deepest = 0
    for mnemonic, operands in instructions:
        depth += _stack_growth(mnemonic, operands)
        deepest = max(deepest, depth)
        if mnemonic in ("b", "b.w") or mnemonic.startswith("bx") or "pc}" in operands:
            depth = deepest  # What follows an exit is reached from somewhere else.
    return deepest


def _stack_growth(mnemonic: str, operands: str) -> int:
    """The bytes by which one instruction lowers the stack pointer."""
    if mnemonic.startswith(("push", "pop")) or operands.startswith("sp!"):
        size = 4 * len(operands.partition("{")[2].split(","))
        return size if mnemonic.startswith(("push", "stm")) else -size
    if mnemonic.startswith(("sub", "add")) and (match := _ADJUSTMENT.match(operands)):
        return int(match[1], 0) if mnemonic.startswith("sub") else -int(match[1], 0)
    if match := _WRITE_BACK.search(operands):
        return -int(match[1] or match[2], 0)
    return 0
