"""The virtual S7-1200 on a serial line: its scan cycle, and the part of `Modbus_Slave`."""

import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from codegen.host.emulator.device import EmulatorError, Line
from codegen.plc.cpu import Cpu
from codegen.plc.errors import SclError
from codegen.plc.memory import Image
from codegen.targets.mailbox import MAX_READ, MAX_WRITE, UNIT, Register, next_sequence

LINK_SUFFIX = "_Link_DB"
MAILBOX_SUFFIX = "_Mailbox"
SILENCE_SECONDS = 0.02
"""A pause this long ends a frame."""
SCAN_SECONDS = 0.02
"""While a command is under way, the line is served between scans at least this often."""

READ, WRITE_ONE, WRITE_MANY = 3, 6, 16
BAD_FUNCTION, BAD_ADDRESS, BAD_VALUE = 1, 2, 3


class VirtualPlc:
    """Runs the link block of an emitted source, and serves its mailbox as Modbus RTU unit 1."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._reporting():
            self.cpu = Cpu(path.read_text(encoding="utf-8"))
            links = [name for name in self.cpu.names if name.endswith(LINK_SUFFIX)]
            if len(links) != 1:
                raise SclError(f'exactly one block "NAME{LINK_SUFFIX}" is needed')
            self._link = self.cpu.instance(links[0])
            self._mailbox = self.cpu.image(links[0].removesuffix(LINK_SUFFIX) + MAILBOX_SUFFIX)

    def run(self, line: Line) -> None:
        received = b""
        with self._reporting():
            while True:
                is_busy = self._scan()
                data = line.receive(SILENCE_SECONDS if received else 0 if is_busy else None)
                received += data
                # After a silence, whatever has come is one frame.
                while length := _complete_length(received) if data else len(received):
                    frame, received = received[:length], received[length:]
                    if length >= 4 and frame[0] == UNIT and _has_good_crc(frame):
                        reply = frame[:1] + _answer(frame[1], frame[2:-2], self._mailbox)
                        line.send(reply + _crc(reply))

    def _scan(self) -> bool:
        """Scan once, and on for a while if a command is under way. Says whether it still is."""
        deadline = time.monotonic() + SCAN_SECONDS
        while True:
            self._link.call()
            if self._register(Register.SEQUENCE) != next_sequence(self._register(Register.DONE)):
                return False
            if time.monotonic() > deadline:
                return True

    def _register(self, address: int) -> int:
        return int.from_bytes(self._mailbox.read(2 * address, 2))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (SclError, UnicodeDecodeError) as error:
            raise EmulatorError(f"{self._path}: {error}") from error


def _complete_length(received: bytes) -> int:
    """The length of the intact request at the start, or 0."""
    length = 9 + received[6] if len(received) > 6 and received[1] == WRITE_MANY else 8
    return length if len(received) >= length and _has_good_crc(received[:length]) else 0


def _answer(function: int, request: bytes, registers: Image) -> bytes:
    def refusal(code: int) -> bytes:
        return bytes([function | 0x80, code])

    if function not in (READ, WRITE_ONE, WRITE_MANY):
        return refusal(BAD_FUNCTION)
    if len(request) < 4:
        return refusal(BAD_VALUE)
    address, count = struct.unpack_from(">HH", request)
    if function == WRITE_MANY:
        values = request[5:]
        is_valid = 1 <= count <= MAX_WRITE and len(values) == 2 * count == request[4]
    elif function == WRITE_ONE:
        values, count, is_valid = request[2:], 1, len(request) == 4
    else:
        is_valid = 1 <= count <= MAX_READ and len(request) == 4
    if not is_valid:
        return refusal(BAD_VALUE)
    if 2 * (address + count) > registers.size:
        return refusal(BAD_ADDRESS)
    if function == READ:
        return bytes([function, 2 * count]) + registers.read(2 * address, 2 * count)
    registers.write(2 * address, values)
    return bytes([function]) + request[:4]


def _has_good_crc(frame: bytes) -> bool:
    return _crc(frame[:-2]) == frame[-2:]


def _crc(data: bytes) -> bytes:
    crc = 0xFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xA001 if crc & 1 else crc >> 1
    return crc.to_bytes(2, "little")
