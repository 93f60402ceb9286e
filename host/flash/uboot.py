"""The S3C2410's route: U-Boot's console, `loady` and YMODEM."""

import logging
import re
import time
import zlib
from collections.abc import Callable
from pathlib import Path

import serial
from ymodem.Socket import ModemSocket

from codegen.errors import CheckError
from codegen.host.port import SerialLine

ENTRY = 0x3000_8000
"""Where the firmware is linked to run."""
PROMPT_SECONDS = 30.0
"""Time for the user to reset the board."""
ANSWER_SECONDS = 10.0
POLL_SECONDS = 0.2
PROMPT = rb"[\r\n][^\r\n]*[#>$] $"
"""Boards have prompts of their own, such as `SMDK2410 # ` and `=> `."""
INTERRUPT = b"\x03"
"""Stops autoboot and clears the line. An empty line would repeat the last command."""

logging.getLogger("ModemSocket").addHandler(logging.NullHandler())


def load(
    line: SerialLine, image: Path, address: int | None, progress: Callable[[float], None]
) -> int:
    """Loads and starts the image, or only loads it if an address is given. Returns its CRC-32."""
    with line.open(POLL_SECONDS) as port, line.reporting_loss():
        console = Console(port)
        console.stop_autoboot()
        crc = console.load(image, ENTRY if address is None else address, progress)
        if address is None:
            console.start()
    return crc


class Console:
    def __init__(self, port: serial.Serial) -> None:
        self._port = port

    def stop_autoboot(self) -> None:
        deadline = time.monotonic() + PROMPT_SECONDS
        while time.monotonic() < deadline:
            self._port.write(INTERRUPT)
            if self._listen(PROMPT, POLL_SECONDS)[0]:
                self._listen(rb"(?!)", POLL_SECONDS)  # Earlier keys may bring more prompts.
                self._command("version", rb"U-Boot \d.*" + PROMPT)
                return
        raise CheckError(
            f"no U-Boot prompt on {self._port.port} in {PROMPT_SECONDS:g} s: check the cable and "
            "the baud rate, and reset the board while this command waits"
        )

    def load(self, image: Path, address: int, progress: Callable[[float], None]) -> int:
        """Returns the CRC-32 that U-Boot found in its memory, which is the file's."""
        content = image.read_bytes()
        self._command(f"loady {address:x}", rb"Ready for binary.*\n")
        # The library's result is True for some failures, so U-Boot's own figures decide.
        ModemSocket(self._read, self._write).send(
            [str(image)], lambda _index, _name, total, sent: progress(sent / total)
        )
        size = self._expect("the transfer", rb"Total Size\s*= 0x(\w+).*" + PROMPT)
        answer = self._command(f"crc32 {address:x} {len(content):x}", rb"==> (\w{8}).*" + PROMPT)
        found = int(size[1], 16), int(answer[1], 16)
        if found != (wanted := (len(content), zlib.crc32(content))):
            raise CheckError(
                "U-Boot holds {:,} bytes with the CRC-32 {:08x}, but the image has {:,} with "
                "{:08x}. It was not started: flash again".format(*found, *wanted)
            )
        return found[1]

    def start(self) -> None:
        self._command(f"go {ENTRY:x}", rb"Starting application")

    def _read(self, size: int, _timeout: float) -> bytes:
        return self._port.read(size)

    def _write(self, data: bytes, _timeout: float) -> None:
        self._port.write(data)
        self._port.flush()  # The library's wait for the answer must start when all is sent.

    def _command(self, line: str, answer: bytes) -> re.Match[bytes]:
        self._port.reset_input_buffer()
        self._port.write(line.encode() + b"\r")
        return self._expect(f"`{line}`", answer)

    def _expect(self, what: str, answer: bytes) -> re.Match[bytes]:
        match, heard = self._listen(answer + b"|(?P<unknown>Unknown command)", ANSWER_SECONDS)
        if not match or match["unknown"]:
            said = " ".join(heard.decode("ascii", "ignore").split())[-200:]
            raise CheckError(f"{what} failed in U-Boot on {self._port.port}, which said {said!r}")
        return match

    def _listen(self, pattern: bytes, seconds: float) -> tuple[re.Match[bytes] | None, bytes]:
        heard, deadline = b"", time.monotonic() + seconds
        while not (match := re.search(pattern, heard, re.DOTALL)) and time.monotonic() < deadline:
            heard += self._port.read(1)
        return match, heard
