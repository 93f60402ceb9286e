"""Cycles of straight-line code with no wait states, from the two cores' reference manuals."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from codegen.targets.catalog import Core

_MNEMONIC = re.compile(
    r"(b|bl|bx|blx|cbn?z|tb[bh]|push|pop|(?:ldm|stm)(?:[id][ab])?|(?:ldr|str)(?:d|s?[bh])?|[su]div|"
    r"mls|(?:mul|mla|[su]mull|[su]mlal|ls[lr]|asr|ror)s?)"
    r"(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?(?:\.w)?"
)
_REGISTER = re.compile(r"\b(?:r\d+|sb|sl|fp|ip|sp|lr|pc)\b")
_SHIFT_BY_REGISTER = re.compile(r"(?:ls[lr]|asr|ror) [a-z]")
_DIRECT_BRANCHES = ("b", "bl", "cbz", "cbnz")


class Instruction(NamedTuple):
    address: int
    size: int
    name: str
    """The mnemonic, without condition or width wherever the timing depends on it."""
    conditional: bool
    operands: str

    @property
    def registers(self) -> list[str]:
        return _REGISTER.findall(self.operands)

    @property
    def listed(self) -> list[str]:
        """The registers that a block transfer moves."""
        return _REGISTER.findall(self.operands.partition("{")[2])


class Cycles(NamedTuple):
    usual: int
    most: int


def parse(address: int, size: int, mnemonic: str, operands: str) -> Instruction:
    return Instruction(address, size, *_split(mnemonic), operands)


@cache
def _split(mnemonic: str) -> tuple[str, bool]:
    if match := _MNEMONIC.fullmatch(mnemonic):
        name = match[1] if match[1] == "mls" else match[1].removesuffix("s")
        return name, bool(match[2]) or name.startswith("cb")
    return mnemonic, False


_ONE = Cycles(1, 1)
_M3_FIXED = {
    **dict.fromkeys(("mla", "mls"), Cycles(2, 2)),
    **dict.fromkeys(("smull", "umull"), Cycles(4, 5)),
    **dict.fromkeys(("smlal", "umlal"), Cycles(5, 7)),
    **dict.fromkeys(("sdiv", "udiv"), Cycles(7, 12)),
    **dict.fromkeys(("ldrd", "strd"), Cycles(3, 4)),
    **dict.fromkeys(("tbb", "tbh"), Cycles(2, 3)),
}


def _m3_block(block: Sequence[Instruction]) -> Cycles:
    usual = most = 0
    just_loaded = None
    for instruction in block:
        name, loaded = instruction.name, None
        if name in _M3_FIXED:
            cost = _M3_FIXED[name]
        elif name.startswith(("ldr", "str")):
            address = _REGISTER.findall(instruction.operands.partition("[")[2])
            overlaps = just_loaded is not None and just_loaded not in address
            buffered = name.startswith("str") and len(address) == 1
            # At most: no overlap, and a stall on an address that was computed just before.
            cost = Cycles(1, 2) if overlaps or buffered else Cycles(2, 3)
            loaded = instruction.registers[0] if name.startswith("ldr") else None
        elif "{" in instruction.operands:
            cost = Cycles(count := 1 + len(instruction.listed), count)
        else:
            cost = _ONE
        usual, most, just_loaded = usual + cost.usual, most + cost.most, loaded
    return Cycles(usual, most)


def _m3_refill(branch: Instruction) -> Cycles:
    return Cycles(1 if branch.name in _DIRECT_BRANCHES else 2, 3)


_ARM9_MULTIPLIES = {"mul": 2, "mla": 2, "smull": 3, "umull": 3, "smlal": 3, "umlal": 3}
"""Cycles before those that depend on the multiplier. Also the multiplier's place as an operand."""
_ARM9_MULTIPLIER_BYTES = 4
_NO_DESTINATION = ("st", "push", "cmp", "cmn", "tst", "teq", "bx", "smlal", "umlal")


def multiplier(instruction: Instruction) -> str | None:
    """The register whose size adds one to four cycles to an ARM9 multiply."""
    place = _ARM9_MULTIPLIES.get(instruction.name)
    return None if place is None else instruction.registers[place]


def multiplier_cycles(value: int) -> int:
    """One for each byte up to the last that is not all sign."""
    magnitude = min(value, value ^ 0xFFFF_FFFF)
    return (magnitude | 1).bit_length() + 7 >> 3


def _arm9_sources(instruction: Instruction) -> list[str]:
    name, registers = instruction.name, instruction.registers
    if name.startswith(("ldm", "pop")):
        return registers[: -len(instruction.listed)]
    if name.startswith(_NO_DESTINATION):
        return registers
    return registers[2:] if name.endswith("mull") else registers[1:]


def _arm9_issue(instruction: Instruction) -> int:
    if "{" in instruction.operands:
        return max(2, len(instruction.listed))
    if instruction.name in ("lsl", "lsr", "asr", "ror"):
        return 2 if len(instruction.registers) == 3 else 1
    by_register = _SHIFT_BY_REGISTER.search(instruction.operands)
    return _ARM9_MULTIPLIES.get(instruction.name, 2 if by_register else 1)


def _arm9_block(block: Sequence[Instruction]) -> Cycles:
    """The usual figure leaves out the multipliers' part, which only a run can give."""
    now = multiplies = 0
    arrives: dict[str, int] = {}
    for instruction in block:
        name = instruction.name
        start = max([now, *(arrives.get(source, 0) for source in _arm9_sources(instruction))])
        now = start + _arm9_issue(instruction)
        multiplies += name in _ARM9_MULTIPLIES
        if name.startswith(("ldm", "pop")):
            arrives[instruction.listed[-1]] = now + 1
        elif name.startswith("ldr"):
            arrives[instruction.registers[0]] = now + (1 if name == "ldr" else 2)
    # At most: the next block waits for a load that is still under way.
    return Cycles(now, max([now, *arrives.values()]) + _ARM9_MULTIPLIER_BYTES * multiplies)


def _arm9_refill(branch: Instruction) -> Cycles:
    cycles = 4 if branch.name.startswith(("pop", "ldr", "ldm")) else 2
    return Cycles(cycles, cycles)


class Timing(NamedTuple):
    block: Callable[[Sequence[Instruction]], Cycles]
    refill: Callable[[Instruction], Cycles]
    """What a branch costs on top when it is taken."""


TIMINGS: dict[Core, Timing] = {
    "m3": Timing(_m3_block, _m3_refill),
    "arm9": Timing(_arm9_block, _arm9_refill),
}
