"""Holding registers over Modbus RTU, in spans of any length, through lost and damaged frames."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import minimalmodbus
import serial

from codegen.errors import CheckError, InputError
from codegen.targets.mailbox import BAUD, MAX_READ, MAX_WRITE, UNIT, Register

if sys.platform == "win32":
    PORT_ERRORS = (OSError,)
else:
    import termios

    PORT_ERRORS = (OSError, termios.error)  # pyserial lets the second through from a lost port

T = TypeVar("T")

ANSWER_SECONDS = 1.0
SETTLE_SECONDS = 0.1
"""Longer than the silence after which a target drops a broken frame."""
HEADER_REGISTERS = Register.SEQUENCE + 1
"""Odd, while data is read in whole words: the two kinds of answer never have the same length."""
WORDS_READ = MAX_READ - MAX_READ % 2


class LinkError(CheckError):
    """The target could not be reached or understood. This says nothing about its results."""


class ModbusPort:
    def __init__(self, port: str, patience: float) -> None:
        self._port, self._patience = port, patience
        try:
            self._serial = serial.serial_for_url(
                port, BAUD, timeout=min(ANSWER_SECONDS, patience / 4), write_timeout=patience
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot open the port {port}: {error}") from error
        self._client = minimalmodbus.Instrument(self._serial, UNIT)

    def close(self) -> None:
        self._serial.close()

    def read_header(self) -> list[int]:
        return self._persist(self._read_header)

    def read(self, first: int, count: int) -> list[int]:
        registers: list[int] = []
        for offset in range(0, count, WORDS_READ):
            size = min(WORDS_READ, count - offset)
            registers += self._persist(partial(self._client.read_registers, first + offset, size))
        return registers

    def write(self, first: int, values: Sequence[int]) -> None:
        for offset in range(0, len(values), MAX_WRITE):
            part = [int(value) for value in values[offset : offset + MAX_WRITE]]
            self._persist(partial(self._client.write_registers, first + offset, part))

    def _read_header(self) -> list[int]:
        header: list[int] = self._client.read_registers(0, HEADER_REGISTERS)
        return header

    def _persist(self, request: Callable[[], T]) -> T:
        deadline, failed = time.monotonic() + self._patience, False
        while True:
            try:
                if failed:
                    # An answer does not say which address it is for. Once the header has come
                    # back, no late answer is left to be taken for other data.
                    time.sleep(SETTLE_SECONDS)
                    self._read_header()
                return request()
            except minimalmodbus.IllegalRequestError as error:
                raise LinkError(
                    f"the device on {self._port} refused a request ({error}): it is not a codegen "
                    "target, or its mailbox is too short"
                ) from error
            except minimalmodbus.ModbusException as error:
                if time.monotonic() > deadline:
                    raise LinkError(self._diagnose(error)) from error
                failed = True
            except PORT_ERRORS as error:
                raise LinkError(f"the port {self._port} was lost: {error}") from error

    def _diagnose(self, error: Exception) -> str:
        silent = isinstance(error, minimalmodbus.NoResponseError)
        return (
            f"{'no answer' if silent else 'only damaged answers'} on {self._port} for "
            f"{self._patience:g} s: check the cable and the power, and that the target runs "
            f"codegen's firmware as Modbus unit {UNIT} at {BAUD} 8N1"
        )
