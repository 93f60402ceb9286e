"""The register layout and commands of the mailbox that every target serves (docs/link.md).

Addresses count 16-bit holding registers from 0. A *word* is 32 bits in two registers, high first.
"""

from dataclasses import dataclass
from enum import IntEnum

LINK_VERSION = 0xC601
"""High byte: this is a mailbox. Low byte: the revision of the layout."""
UNIT = 1
BAUD = 115_200
MAX_READ = 125
MAX_WRITE = 123
"""Modbus's limits on the registers in one frame."""
BATCH_WORDS = 512
"""The room that a target gives to a batch, unless a single vector needs more."""
LAST_SEQUENCE = 0xFFFF


class Register(IntEnum):
    # Written by the target.
    VERSION = 0
    HASH_HIGH = 1
    HASH_LOW = 2
    INPUT_COUNT = 3
    OUTPUT_COUNT = 4
    PARAMETER_COUNT = 5
    BATCH = 6
    REPLY_START = 7
    DONE = 8
    RESULT = 9
    CYCLES_HIGH = 10
    CYCLES_LOW = 11
    # Written by the host. 15 is reserved.
    COMMAND = 12
    COUNT = 13
    SEQUENCE = 14
    REQUEST_START = 16


class Command(IntEnum):
    RESET = 1
    RUN = 2
    SET_PARAMETERS = 3


class Result(IntEnum):
    OK = 0
    UNKNOWN_COMMAND = 1
    BAD_COUNT = 2


def next_sequence(done: int) -> int:
    """The only sequence number that a target executes. Never 0, which means 'just started'."""
    return done % LAST_SEQUENCE + 1


@dataclass(frozen=True)
class Layout:
    """Where the two data areas lie, for a program with these numbers of signals."""

    inputs: int
    outputs: int
    parameters: int = 0
    batch_words: int = BATCH_WORDS

    @property
    def batch(self) -> int:
        """The most vectors in one RUN. Each takes its inputs, its outputs and a status."""
        return max(1, self.batch_words // (self.inputs + self.outputs + 1))

    @property
    def reply_start(self) -> int:
        return Register.REQUEST_START + 2 * max(self.batch * self.inputs, self.parameters)

    @property
    def registers(self) -> int:
        return self.reply_start + 2 * self.batch * (self.outputs + 1)

    def identity(self, hash32: int) -> dict[Register, int]:
        """The registers that never change."""
        return {
            Register.VERSION: LINK_VERSION,
            Register.HASH_HIGH: hash32 >> 16,
            Register.HASH_LOW: hash32 & 0xFFFF,
            Register.INPUT_COUNT: self.inputs,
            Register.OUTPUT_COUNT: self.outputs,
            Register.PARAMETER_COUNT: self.parameters,
            Register.BATCH: self.batch,
            Register.REPLY_START: self.reply_start,
        }
