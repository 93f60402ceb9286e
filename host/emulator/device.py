"""What an emulated target offers to the serving loop, and the serial line that it is given."""

from typing import Protocol

from codegen.errors import CheckError


class EmulatorError(CheckError):
    """The emulated target did something that the real one would not survive."""


class LineClosedError(Exception):
    """Serving has ended. A device lets this pass out of `run`."""


class Line(Protocol):
    """The device's end of a serial cable: bytes, with no framing."""

    def receive(self, timeout: float | None) -> bytes:
        """Wait for bytes from the host: any part of a frame, or more than one frame.

        Gives b"" after `timeout` seconds of silence; None waits for ever, at no cost.
        Raises LineClosedError once serving has ended.
        """

    def send(self, data: bytes) -> None: ...


class Device(Protocol):
    def run(self, line: Line) -> None:
        """Power up and answer Modbus RTU on `line` until it closes. Runs in a thread of its own.

        Framing is the device's job, as is dropping a broken frame after a silence. Any exception
        ends serving and reaches the caller of `serve`; a fault should be a CheckError.
        """
