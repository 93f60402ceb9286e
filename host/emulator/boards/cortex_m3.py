"""The Cortex-M3's reset, SysTick and cycle counter."""

import struct
from abc import abstractmethod

from unicorn import arm_const as arm

from codegen.host.emulator.boards.chip import Chip
from codegen.host.emulator.boards.registers import Register
from codegen.host.emulator.device import EmulatorError


class CortexM3(Chip):
    @abstractmethod
    def core_hz(self) -> float: ...

    def add_registers(self) -> None:
        add = self.bus.add
        self._tick = add(Register("SYST_CSR", 0xE000E010, read=self._read_tick))
        self._reload = add(Register("SYST_RVR", 0xE000E014))
        add(Register("SYST_CVR", 0xE000E018))
        add(Register("SCB_VTOR", 0xE000ED08))
        trace = (add(Register("SCB_DEMCR", 0xE000EDFC)), 24)
        self._watch = add(Register("DWT_CTRL", 0xE0001000, gate=trace))
        add(Register("DWT_CYCCNT", 0xE0001004, read=self._read_cycles, gate=trace))
        self._wraps = 0

    def power_up(self) -> int:
        stack, entry = struct.unpack_from("<2I", self.image)
        if not self.ram_start < stack <= self.ram_start + self.board.ram:
            raise EmulatorError(f"the initial stack pointer 0x{stack:08X} is outside RAM")
        if not entry & 1:
            raise EmulatorError(f"the reset vector 0x{entry:08X} lacks the Thumb bit")
        self.cpu.reg_write(arm.UC_ARM_REG_SP, stack)
        return int(entry)

    def _read_tick(self) -> int:
        if self._tick.field(0, 3) != 0b101:
            raise EmulatorError(
                "SysTick is read, but is not counting core cycles without interrupt"
            )
        before = self._wraps
        self._wraps = round(self.uart.seconds * self.core_hz()) // (self._reload.field(0, 24) + 1)
        return self._tick.value | (self._wraps != before) << 16

    def _read_cycles(self) -> int:
        if not self._watch.field(0):
            raise EmulatorError("DWT_CYCCNT is read, but was never started")
        return round(self.counter_seconds() * self.core_hz()) % 2**32
