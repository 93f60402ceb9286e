"""The STM32F103's bxCAN: its first mailbox, FIFO and filter."""

import struct
from collections.abc import Callable
from functools import partial

from codegen.host.emulator.boards.outside import Frame, Outside
from codegen.host.emulator.boards.pins.stm32f103 import Stm32f103Pins
from codegen.host.emulator.boards.registers import Bus, Register
from codegen.host.emulator.device import EmulatorError

RX_PIN, TX_PIN = 40, 41


class Stm32f103Can:
    def __init__(
        self,
        bus: Bus,
        outside: Outside,
        clocks: tuple[Register, Register],
        pins: Stm32f103Pins,
        clock_hz: Callable[[], float],
    ) -> None:
        def add(
            name: str,
            offset: int,
            value: int = 0,
            read: Callable[[], int] | None = None,
            write: Callable[[int], None] | None = None,
        ) -> Register:
            gate = (clocks[0], 25)
            return bus.add(Register(f"CAN_{name}", 0x40006400 + offset, value, read, write, gate))

        self._outside, self._pins, self._clock_hz = outside, pins, clock_hz
        self._sending = False
        self._remap = bus.add(Register("AFIO_MAPR", 0x40010004, gate=(clocks[1], 0)))
        self._mode = add("MCR", 0, 0x10002, write=self._write_mode)
        add("MSR", 4, read=lambda: self._mode.field(0, 2))
        add("TSR", 8, read=lambda: (not self._sending) << 26, write=self._abort)
        add("RF0R", 0xC, read=self._has_frame, write=self._release)
        self._timing = add("BTR", 0x1C, write=self._write_timing)
        add("TI0R", 0x180, write=self._send)
        self._mailbox = [add(n, 0x184 + 4 * i) for i, n in enumerate(("TDT0R", "TDL0R", "TDH0R"))]
        for i, name in enumerate(("RI0R", "RDT0R", "RDL0R", "RDH0R")):
            add(name, 0x1B0 + 4 * i, read=partial(self._read_frame, i))
        self._filters, self._active = add("FMR", 0x200, 0x2A1C0E01), add("FA1R", 0x21C)
        add("FS1R", 0x20C)
        add("F0R1", 0x240)
        self._mask = add("F0R2", 0x244, 0xA5A5A5A5)

    def _write_mode(self, value: int) -> None:
        self._mode.value = value
        self._outside.release(every=True)

    def _abort(self, value: int) -> None:
        self._sending &= not value & 0x80

    def _release(self, value: int) -> None:
        if value & 0x20:
            self._outside.release()

    def _write_timing(self, value: int) -> None:
        if self._mode.field(0, 2) != 1:
            raise EmulatorError("CAN_BTR is written outside initialisation mode")
        self._timing.value = value

    def _has_frame(self) -> bool:
        closed = self._filters.field(0) or not self._active.field(0) or self._mask.value
        return not (closed or self._mode.field(0, 2)) and bool(self._outside.waiting())

    def _read_frame(self, part: int) -> int:
        if (frame := self._outside.waiting()) is None:
            raise EmulatorError("CAN is read with no frame waiting")
        words = struct.unpack("<2I", frame.data.ljust(8, b"\xa5"))
        return int((frame.id << 21, len(frame.data), *words)[part])

    def _send(self, value: int) -> None:
        pins = self._pins.setting(RX_PIN) in (4, 8) and self._pins.setting(TX_PIN) in (9, 10, 11)
        if self._sending or self._mode.field(0, 2) or not pins or self._remap.field(13, 2) != 2:
            raise EmulatorError("CAN sends while busy, not running or without PB8 and PB9")
        length, low, high = (register.value for register in self._mailbox)
        frame = Frame(value >> 21, struct.pack("<2I", low, high)[: length & 15])
        quanta = 3 + self._timing.field(16, 4) + self._timing.field(20, 3)
        bitrate = self._clock_hz() / (self._timing.field(0, 10) + 1) / quanta
        self._sending = bool(value & 1) and not self._outside.send(frame, bitrate)
