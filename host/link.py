"""The host's side of the mailbox: commands and batches of vectors (docs/link.md)."""

import time
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from codegen.arrays import Ints
from codegen.errors import InputError
from codegen.host.modbus import LinkError, ModbusPort
from codegen.targets.mailbox import LINK_VERSION, Command, Register, Result, next_sequence

__all__ = ["Link", "LinkError", "Reply"]

BATCH_SECONDS = 0.25
"""A board is deaf while it runs a batch, so batches are sized to take no longer than this."""
BATCH_GROWTH = 8
COMMAND_SECONDS = 120.0
"""How long a target that still answers may work on one command."""


class Reply(NamedTuple):
    outputs: Ints
    status: Ints
    cycles: int
    """Of the slowest step, by the target's own counter. 0 where it has none, as in an emulator."""


class Link:
    """A connection to the target on a serial port, or at a pyserial URL.

    `patience` is the time in seconds for which a frame is sent again before the link is dead.
    """

    def __init__(self, port: str, patience: float = 6.0) -> None:
        self.port = port
        self._modbus = ModbusPort(port, patience)
        try:
            self._connect()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._modbus.close()

    def reset(self) -> None:
        """Initialise the program's state. Its parameters return to their defaults."""
        self._execute(Command.RESET, 0)

    def set_parameters(self, codes: ArrayLike) -> None:
        words = _checked_words(codes, "parameters")
        if words.shape != (self.parameter_count,):
            raise InputError(
                f"the target takes {self.parameter_count} parameters, not shape {words.shape}"
            )
        self._execute(Command.SET_PARAMETERS, len(words), _to_registers(words))

    def run(self, inputs: ArrayLike) -> Reply:
        """One step for each row of input codes, in order, from the state as it stands."""
        rows = _checked_words(inputs, "inputs")
        if rows.ndim != 2 or rows.shape[1] != self.input_count:
            raise InputError(
                f"the target takes rows of {self.input_count} inputs, not shape {rows.shape}"
            )
        replies = np.empty((len(rows), self.output_count + 1), np.int64)
        first = cycles = 0
        while first < len(rows):
            batch = rows[first : first + self._batch]
            replies[first : first + len(batch)], slowest = self._run_batch(batch)
            first, cycles = first + len(batch), max(cycles, slowest)
        # A restart after the last command would have wiped the replies as they were read.
        self._await_done(self._done)
        return Reply(replies[:, :-1], replies[:, -1] & 0xFFFF_FFFF, cycles)

    def _connect(self) -> None:
        header = self._modbus.read_header()
        if header[Register.VERSION] != LINK_VERSION:
            raise LinkError(
                f"the device on {self.port} is not a codegen target of this version: register 0 "
                f"holds 0x{header[Register.VERSION]:04X}, not 0x{LINK_VERSION:04X}"
            )
        self.hash32 = _word(header, Register.HASH_HIGH)
        self.input_count = header[Register.INPUT_COUNT]
        self.output_count = header[Register.OUTPUT_COUNT]
        self.parameter_count = header[Register.PARAMETER_COUNT]
        self._capacity, self._batch = header[Register.BATCH], 1
        self._reply_start = header[Register.REPLY_START]
        self._done = header[Register.DONE]
        if (pending := header[Register.SEQUENCE]) == next_sequence(self._done):
            self._await_done(pending)

    def _run_batch(self, rows: Ints) -> tuple[Ints, int]:
        header, seconds = self._execute(Command.RUN, len(rows), _to_registers(rows))
        affordable = int(len(rows) * BATCH_SECONDS / max(seconds, 1e-6))
        self._batch = max(1, min(affordable, BATCH_GROWTH * self._batch, self._capacity))
        registers = self._modbus.read(self._reply_start, 2 * len(rows) * (self.output_count + 1))
        words = np.array(registers, ">u2").view(">i4").astype(np.int64)
        return words.reshape(len(rows), -1), _word(header, Register.CYCLES_HIGH)

    def _execute(
        self, command: Command, count: int, request: Sequence[int] = ()
    ) -> tuple[list[int], float]:
        """Returns the header once the command is done, and the time that the target was deaf."""
        if self._done == 0 and command != Command.RESET:
            # While DONE is 0 a restart cannot be seen. The state is fresh, so this changes nothing.
            self.reset()
        # One span from COMMAND on, with the SEQUENCE 0, which starts nothing.
        self._modbus.write(Register.COMMAND, [command, count, 0, 0, *request])
        sequence, started = next_sequence(self._done), time.monotonic()
        self._modbus.write(Register.SEQUENCE, [sequence])
        deaf = time.monotonic() - started
        header = self._await_done(sequence)
        if (code := header[Register.RESULT]) != Result.OK:
            reason = {r.value: r.name for r in Result}.get(code, code)
            raise LinkError(f"the target on {self.port} refused {command.name}: {reason}")
        return header, deaf

    def _await_done(self, sequence: int) -> list[int]:
        deadline = time.monotonic() + COMMAND_SECONDS
        while time.monotonic() < deadline:
            header = self._modbus.read_header()
            if (
                header[Register.DONE] not in (self._done, sequence)
                or _word(header, Register.HASH_HIGH) != self.hash32
            ):
                raise LinkError(
                    f"the target on {self.port} restarted, or another host is using it: "
                    "its state is lost"
                )
            if header[Register.DONE] == sequence:
                self._done = sequence
                return header
            if header[Register.SEQUENCE] != sequence:
                raise LinkError(f"the target on {self.port} restarted before it began a command")
        raise LinkError(
            f"the target on {self.port} answers, but did not finish a command in "
            f"{COMMAND_SECONDS:.0f} s; on a PLC, check that the mailbox block is called"
        )


def _word(header: Sequence[int], high: Register) -> int:
    return header[high] << 16 | header[high + 1]


def _checked_words(codes: ArrayLike, what: str) -> Ints:
    array = np.asarray(codes)
    if array.size and (
        array.dtype.kind not in "iu" or array.min() < -(2**31) or array.max() >= 2**31
    ):
        raise InputError(f"{what} must be 32-bit integer codes")
    return array.astype(np.int64)


def _to_registers(words: Ints) -> list[int]:
    registers: list[int] = words.ravel().astype(">i4").view(">u2").tolist()
    return registers
