"""What the three UARTs have in common, and the emulated time that passes while one is idle."""

from collections import deque
from collections.abc import Callable

from codegen.host.emulator.boards.clock import Clock
from codegen.host.emulator.device import EmulatorError, Line
from codegen.targets.mailbox import BAUD

BAUD_TOLERANCE = 0.025
"""An 8N1 frame survives about 5 % between the two ends; each may take half."""
IDLE_POLLS = 2
"""Status reads with no byte moved, after which the firmware is waiting for the host."""
SILENCE_MS = 50


class Uart:
    """`baud` gives the rate that the registers set, or raises if they allow no 8N1 traffic."""

    def __init__(self, baud: Callable[[], float], send_depth: int, clock: Clock) -> None:
        self._baud, self._send_depth, self._clock = baud, send_depth, clock
        self._received: deque[int] = deque()
        self._sent = bytearray()
        self._polls = self._unpaced = self._quiet_ms = 0
        self.line: Line
        self.polled = True
        """Unless interrupts run, the firmware waits here, and time passes only in a silence."""
        self.waiting = False
        self.frames = 0

    @property
    def has_byte(self) -> bool:
        return bool(self._received)

    @property
    def is_silent(self) -> bool:
        """For long enough that polled firmware has dropped a broken frame."""
        return self._quiet_ms >= SILENCE_MS

    def clear(self) -> None:
        self._received.clear()
        self._sent.clear()

    def deliver(self, data: bytes) -> None:
        self._check_settings()
        self._received.extend(data)

    def take_sent(self) -> bytes:
        if sent := bytes(self._sent):
            self._check_settings()
            self._sent.clear()
        return sent

    def poll(self) -> bool:
        """The firmware reads the status: is there a byte? Blocks while there is nothing to do."""
        self._unpaced = 0
        if self.polled and not self._received:
            self._polls += 1
            if self._polls > IDLE_POLLS:
                self._idle()
        return bool(self._received)

    def take(self) -> int:
        if not self._received:
            raise EmulatorError("the UART was read with no byte waiting")
        self._polls = 0
        return self._received.popleft()

    def put(self, value: int) -> None:
        self._polls = 0
        self._unpaced += 1
        if self._unpaced > self._send_depth:
            raise EmulatorError("the UART was written without waiting for room: a byte is lost")
        self._sent.append(value & 0xFF)

    def _idle(self) -> None:
        if sent := self.take_sent():
            self.line.send(sent)
        if 0 < self._quiet_ms < SILENCE_MS:
            self._pass_millisecond()
        elif data := self.wait(None if self._quiet_ms else SILENCE_MS / 1000):
            self.deliver(data)
            self._quiet_ms = 0
        else:
            self._pass_millisecond()

    def _pass_millisecond(self) -> None:
        self._quiet_ms += 1
        self._clock.seconds += 0.001

    def wait(self, timeout: float | None) -> bytes:
        self.waiting = True
        data = self.line.receive(timeout)
        self.frames += 1
        self.waiting = False
        return data

    def _check_settings(self) -> None:
        baud = self._baud()
        if abs(baud / BAUD - 1) > BAUD_TOLERANCE:
            raise EmulatorError(f"the UART's divisor gives {baud:.0f} baud, not {BAUD}")
