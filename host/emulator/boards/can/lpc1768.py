"""CAN1 of the LPC1768, with its first transmit buffer."""

import struct
from collections.abc import Callable
from functools import partial

from codegen.host.emulator.boards.outside import Frame, Outside
from codegen.host.emulator.boards.pins.lpc1768 import Lpc1768Pins
from codegen.host.emulator.boards.registers import Bus, Register
from codegen.host.emulator.device import EmulatorError

SEND_FIRST_BUFFER, ABORT, RELEASE = 0x21, 0x02, 0x04


class Lpc1768Can:
    def __init__(
        self,
        bus: Bus,
        outside: Outside,
        power: Register,
        pins: Lpc1768Pins,
        clock_hz: Callable[[], float],
    ) -> None:
        self._outside, self._pins, self._clock_hz = outside, pins, clock_hz
        self._sending = False
        add, gate = bus.add, (power, 13)
        self._filter = add(Register("CANAF_AFMR", 0x4003C000, 1, gate=gate))
        self._mode = add(Register("CAN1_MOD", 0x40044000, 1, write=self._write_mode, gate=gate))
        add(Register("CAN1_CMR", 0x40044004, write=self._command, gate=gate))
        add(Register("CAN1_GSR", 0x40044008, read=self._has_frame, gate=gate))
        self._timing = add(Register("CAN1_BTR", 0x40044014, write=self._write_timing, gate=gate))
        add(Register("CAN1_SR", 0x4004401C, read=lambda: (not self._sending) << 2, gate=gate))
        for i, name in enumerate(("RFS", "RID", "RDA", "RDB")):
            read = partial(self._read_frame, i)
            add(Register(f"CAN1_{name}", 0x40044020 + 4 * i, read=read, gate=gate))
        self._buffer = [
            add(Register(f"CAN1_{name}1", 0x40044030 + 4 * i, gate=gate))
            for i, name in enumerate(("TFI", "TID", "TDA", "TDB"))
        ]

    def _write_mode(self, value: int) -> None:
        self._mode.value = value
        self._outside.release(every=True)

    def _write_timing(self, value: int) -> None:
        if not self._mode.field(0):
            raise EmulatorError("CAN1_BTR is written outside reset mode")
        self._timing.value = value

    def _has_frame(self) -> bool:
        return not self._mode.value and self._filter.field(1) == 1 and bool(self._outside.waiting())

    def _read_frame(self, part: int) -> int:
        if (frame := self._outside.waiting()) is None:
            raise EmulatorError("CAN1 is read with no frame waiting")
        words = struct.unpack("<2I", frame.data.ljust(8, b"\xa5"))
        return int((len(frame.data) << 16, frame.id, *words)[part])

    def _command(self, value: int) -> None:
        self._sending &= not value & ABORT
        if value & RELEASE:
            self._outside.release()
        if value != SEND_FIRST_BUFFER:
            return
        if self._sending or self._mode.value or {self._pins.function(pin) for pin in (0, 1)} != {1}:
            raise EmulatorError("CAN1 sends while busy, in reset mode or without its pins")
        form, name, low, high = (register.value for register in self._buffer)
        frame = Frame(name, struct.pack("<2I", low, high)[: form >> 16 & 15])
        quanta = 3 + self._timing.field(16, 4) + self._timing.field(20, 3)
        bitrate = self._clock_hz() / (self._timing.field(0, 10) + 1) / quanta
        self._sending = not self._outside.send(frame, bitrate)
