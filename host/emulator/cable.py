"""The emulated cable: a pseudo-terminal, or a loopback socket where the system has none."""

import os
import select
import socket
import sys
from abc import ABC, abstractmethod
from contextlib import suppress

from codegen.host.emulator.device import LineClosedError

CHUNK = 4096


class Cable(ABC):
    """A `Line` for the device, and a `port` that pyserial can open for the host."""

    port: str

    def __init__(self) -> None:
        self._hang_up, self._hung_up = socket.socketpair()

    @abstractmethod
    def receive(self, timeout: float | None) -> bytes: ...

    @abstractmethod
    def send(self, data: bytes) -> None:
        """As on a wire, bytes that no one reads are lost."""

    @abstractmethod
    def unplug(self) -> None:
        """Release the port, so that a host which waits on it fails at once."""

    def hang_up(self) -> None:
        """Make `receive` raise. Any thread may call this."""
        self._hang_up.close()

    def close(self) -> None:
        self._hung_up.close()

    def _readable(self, descriptor: int, timeout: float | None) -> bool:
        ready, _, _ = select.select([descriptor, self._hung_up.fileno()], [], [], timeout)
        if self._hung_up.fileno() in ready:
            raise LineClosedError
        return bool(ready)


class TerminalCable(Cable):
    def __init__(self) -> None:
        import tty

        # Holding the host's end open keeps the terminal alive between connections.
        self._near, self._far = os.openpty()
        super().__init__()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(self._far)

    def receive(self, timeout: float | None) -> bytes:
        while self._readable(self._near, timeout):
            with suppress(BlockingIOError):  # The host may flush what it had just written.
                return os.read(self._near, CHUNK)
        return b""

    def send(self, data: bytes) -> None:
        with suppress(BlockingIOError):
            os.write(self._near, data)

    def unplug(self) -> None:
        os.close(self._near)
        os.close(self._far)


class SocketCable(Cable):
    """Serves one host at a time."""

    def __init__(self) -> None:
        super().__init__()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._host: socket.socket | None = None
        self.port = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"

    def receive(self, timeout: float | None) -> bytes:
        while self._readable((self._host or self._listener).fileno(), timeout):
            if self._host is None:
                self._host, _ = self._listener.accept()
                self._host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                self._host.setblocking(False)
                continue
            with suppress(ConnectionError):
                if data := self._host.recv(CHUNK):
                    return data
            self._host.close()
            self._host = None
        return b""

    def send(self, data: bytes) -> None:
        if self._host:
            with suppress(ConnectionError, BlockingIOError):
                self._host.sendall(data)

    def unplug(self) -> None:
        self._listener.close()
        if self._host:
            self._host.close()


def open_cable() -> Cable:
    if sys.platform != "win32" and hasattr(os, "openpty"):
        with suppress(ImportError, OSError):  # A container may have no terminals to give.
            return TerminalCable()
    return SocketCable()
