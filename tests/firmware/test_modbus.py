"""The firmware's Modbus server and mailbox, frame by frame."""

import time

import pytest
import serial
from support.cables import framed
from support.firmware import each_board, filter_firmware

from codegen.host.emulator import Server
from codegen.host.emulator.boards import CHIPS
from codegen.host.image import Image
from codegen.targets.mailbox import LAST_SEQUENCE, Layout, Register, next_sequence

LAYOUT = Layout(inputs=1, outputs=3, parameters=2)


class Master:
    def __init__(self, port, chip):
        self.port, self.chip = port, chip

    def exchange(self, request, answer):
        self.port.write(framed(request))
        expected = framed(answer)
        assert self.port.read(len(expected)).hex(" ") == expected.hex(" ")

    def write(self, register, value):
        self.exchange(request := f"01 06 {register:04X} {value:04X}", request)

    def expect(self, register, *values):
        data = "".join(f"{value:04X}" for value in values)
        self.exchange(
            f"01 03 {register:04X} {len(values):04X}", f"01 03 {2 * len(values):02X} {data}"
        )


@pytest.fixture
def master(board):
    chip = CHIPS[board](filter_firmware(board).bin.read_bytes())
    with Server(chip) as server, serial.Serial(server.port, timeout=10) as port:
        yield Master(port, chip)


@each_board
def test_the_header_follows_the_layout(master):
    master.expect(0, *LAYOUT.identity(0xC0DE_1234).values(), *[0] * 8)


@each_board
def test_only_the_next_sequence_number_executes(master):
    master.exchange("01 10 000C 0006 0C 0002 0001 0000 0000 FFFF FFFE", "01 10 000C 0006")
    for sequence, done, h in [(1, 1, -2), (1, 1, -2), (3, 1, -2), (0, 1, -2), (2, 2, -3)]:
        master.write(Register.SEQUENCE, sequence)
        master.expect(Register.DONE, done, 0)
        master.expect(LAYOUT.reply_start, 0xFFFF, 0xFFFE, 0xFFFF, h & 0xFFFF)


@pytest.mark.parametrize("board", ["lpc1768"])
def test_the_sequence_wraps_past_zero(master):
    master.write(Register.COMMAND, 1)
    mailbox = Image(filter_firmware("lpc1768").elf).symbols["fw_mailbox"]
    master.chip.cpu.mem_write(mailbox + 2 * Register.DONE, b"\xff\xff")
    master.write(Register.SEQUENCE, 0)
    master.expect(Register.DONE, LAST_SEQUENCE)
    master.write(Register.SEQUENCE, next_sequence(LAST_SEQUENCE))
    master.expect(Register.DONE, 1)


@each_board
def test_a_wrong_command_or_count_is_reported(master):
    cases = [(9, 0, 1), (2, 0, 2), (2, LAYOUT.batch + 1, 2), (3, 1, 2), (2, LAYOUT.batch, 0)]
    for sequence, (command, count, result) in enumerate(cases, 1):
        master.write(Register.COMMAND, command)
        master.write(Register.COUNT, count)
        master.write(Register.SEQUENCE, sequence)
        master.expect(Register.DONE, sequence, result)


@each_board
def test_a_wrong_request_gets_its_exception(master):
    master.exchange("01 04 0000 0001", "01 84 01")
    master.exchange("01 03 0000 0000", "01 83 03")
    master.exchange("01 03 0000 007E", "01 83 03")
    master.exchange(f"01 03 {LAYOUT.registers:04X} 0001", "01 83 02")
    master.exchange("01 03 FFFF 0002", "01 83 02")
    master.exchange("01 06 0001 0000", "01 86 02")
    master.exchange(f"01 06 {LAYOUT.reply_start:04X} 0000", "01 86 02")
    master.exchange("01 10 0010 0002 02 0001", "01 90 03")
    master.expect(LAYOUT.registers - 1, 0)


@each_board
def test_broken_and_foreign_frames_are_ignored(master):
    write = framed("01 06 0010 0007")
    for junk in (write[:-1] + b"\0", write[:5], framed("02 06 0010 0007"), b"\x01\x10" * 300):
        frames = master.chip.uart.frames
        master.port.write(junk)
        time.sleep(0.1)
        while master.chip.uart.frames == frames or not master.chip.uart.is_silent:
            time.sleep(0.01)
        master.expect(Register.REQUEST_START, 0)
