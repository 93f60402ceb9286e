"""A core, its memory and its peripherals, running an image until it faults or the line closes."""

import threading
import time
from abc import ABC, abstractmethod
from typing import ClassVar

import unicorn
from unicorn import arm_const as arm

from codegen.errors import CheckError
from codegen.host.cpu import CODE, DATA, new_cpu, whole_pages
from codegen.host.emulator.boards.alignment import AlignmentAudit
from codegen.host.emulator.boards.registers import Bus
from codegen.host.emulator.boards.uart import Uart
from codegen.host.emulator.device import EmulatorError, Line
from codegen.targets.catalog import Board

NOWHERE = 0xFFFF_FFFE
POWER_UP_BYTE = b"\xa5"
"""RAM does not start as zeros."""


class Chip(ABC):
    board: ClassVar[Board]
    code_start: ClassVar[int]
    ram_start: ClassVar[int]
    send_depth: ClassVar[int]
    """Bytes that the UART takes after one look at its status."""
    runaway_seconds = 2.0
    """Host processor time after which code that neither waits nor ends a step has run away."""

    def __init__(self, image: bytes) -> None:
        self.image = image
        self.cpu = new_cpu(self.board.core)
        self.bus = Bus(self.cpu)
        self.uart = Uart(self.baud, self.send_depth)
        self._audit = AlignmentAudit(self.cpu, self.board.core)
        self._counter_reads = 0
        self._ran_away = False
        self.add_registers()

    @abstractmethod
    def add_registers(self) -> None: ...

    @abstractmethod
    def power_up(self) -> int:
        """Do what the hardware and its loader do before the image runs; return its entry."""

    @abstractmethod
    def baud(self) -> float:
        """The UART's rate. Raises if its pins, format or clock are wrong."""

    def counter_seconds(self) -> float:
        """The time as the cycle counter shows it. Firmware reads that before and after a step."""
        self._counter_reads += 1
        if self._counter_reads == 2:
            self._audit.note_step()
        return self.uart.seconds

    def run(self, line: Line) -> None:
        self.uart.line = line
        ended = threading.Event()
        threading.Thread(target=self._stop_runaway, args=(ended,), daemon=True).start()
        try:
            self._load()
            self._execute(self.power_up())
        except CheckError as fault:
            raise EmulatorError(f"the emulated {self.board.name} faulted: {fault}") from None
        finally:
            ended.set()

    def _load(self) -> None:
        if not 64 <= len(self.image) <= self.board.flash:
            raise EmulatorError(f"{len(self.image):,} bytes are no image for this part")
        self.cpu.mem_map(self.code_start, whole_pages(len(self.image)), CODE)
        self.cpu.mem_write(self.code_start, self.image)
        self.cpu.mem_map(self.ram_start, self.board.ram, DATA)
        self.cpu.mem_write(self.ram_start, POWER_UP_BYTE * self.board.ram)
        self.cpu.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._on_bad_access)

    def _execute(self, entry: int) -> None:
        self._resume(entry)
        if self._audit.remove_if_spent() and not self._ran_away:
            self.cpu.ctl_flush_tb()  # Code translated under the audit stays slow.
            self._resume(self._pc() | (self.board.core == "m3"))
        what = "runs without end" if self._ran_away else "stopped"
        latest = (
            f"; the last register it used was {self.bus.latest.name}" if self.bus.latest else ""
        )
        raise EmulatorError(f"the code {what} near 0x{self._pc():08X}{latest}")

    def _resume(self, address: int) -> None:
        try:
            self.cpu.emu_start(address, NOWHERE)
        except unicorn.UcError as error:
            raise EmulatorError(f"{error} near 0x{self._pc():08X}") from None
        finally:
            if self.bus.error:
                raise self.bus.error

    def _pc(self) -> int:
        return int(self.cpu.reg_read(arm.UC_ARM_REG_PC))

    def _on_bad_access(self, cpu: unicorn.Uc, kind: int, address: int, *_: object) -> bool:
        if kind in (unicorn.UC_MEM_FETCH_UNMAPPED, unicorn.UC_MEM_FETCH_PROT):
            fault = f"jump to 0x{address:08X}, outside the image"
        elif kind == unicorn.UC_MEM_WRITE_PROT:
            fault = f"write to the image at 0x{address:08X}"
        elif cpu.reg_read(arm.UC_ARM_REG_SP) - 64 <= address < self.ram_start:  # 64: one push
            fault = f"stack overflow: 0x{address:08X} is below the start of RAM"
        else:
            fault = f"access to an unknown register or memory at 0x{address:08X}"
        self.bus.error = self.bus.error or EmulatorError(fault)
        return False

    def _stop_runaway(self, ended: threading.Event) -> None:
        """Processor time is what counts, so that a busy host is not taken for a fault."""
        seen, since = None, 0.0
        while not ended.wait(self.runaway_seconds / 8):
            progress = (self.uart.frames, self._counter_reads, self._audit.remaining)
            if self.uart.waiting or progress != seen:
                seen, since = progress, time.process_time()
            elif time.process_time() - since > self.runaway_seconds:
                self._ran_away = True
                self.cpu.emu_stop()
