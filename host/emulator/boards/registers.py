"""A chip's peripheral registers. Only those that an emulator defines exist."""

from collections.abc import Callable
from dataclasses import dataclass

import unicorn

from codegen.host.cpu import PAGE
from codegen.host.emulator.device import EmulatorError


@dataclass(slots=True)
class Register:
    """Stores what is written, unless it has a `read` or `write` of its own."""

    name: str
    address: int
    value: int = 0
    read: Callable[[], int] | None = None
    write: Callable[[int], None] | None = None
    gate: "tuple[Register, int] | None" = None
    """The register and bit that give this one its clock."""
    size: int = 4

    def field(self, lowest: int, width: int = 1) -> int:
        return self.value >> lowest & (1 << width) - 1


class Bus:
    def __init__(self, cpu: unicorn.Uc) -> None:
        self._cpu = cpu
        self._pages: set[int] = set()
        self.registers: dict[int, Register] = {}
        self.latest: Register | None = None
        self.error: Exception | None = None

    def add(self, register: Register) -> Register:
        page = register.address // PAGE * PAGE
        if page not in self._pages:
            self._pages.add(page)
            self._cpu.mmio_map(page, PAGE, self._read, page, self._write, page)
        self.registers[register.address] = register
        return register

    def _reach(self, address: int, size: int) -> Register:
        register = self.latest = self.registers.get(address)
        if register is None:
            raise EmulatorError(f"access to an unknown register at 0x{address:08X}")
        if size != register.size:
            raise EmulatorError(f"{8 * size}-bit access to {8 * register.size}-bit {register.name}")
        if (gate := register.gate) and not gate[0].value >> gate[1] & 1:
            raise EmulatorError(
                f"access to {register.name} without its clock: bit {gate[1]} of {gate[0].name} is 0"
            )
        return register

    def _read(self, _cpu: unicorn.Uc, offset: int, size: int, page: int) -> int:
        try:
            register = self._reach(page + offset, size)
            return register.read() if register.read else register.value
        except Exception as error:
            self._stop(error)
            return 0

    def _write(self, _cpu: unicorn.Uc, offset: int, size: int, value: int, page: int) -> None:
        register = self._reach(page + offset, size)
        if register.write:
            register.write(value)
        else:
            register.value = value

    def _stop(self, error: Exception) -> None:
        """A read must give Unicorn a number, so its error is kept for later."""
        self.error = self.error or error
        self._cpu.emu_stop()
