"""Emulated targets behind a serial port."""

from codegen.host.emulator.device import EmulatorError
from codegen.host.emulator.server import Server, serve

__all__ = ["EmulatorError", "Server", "serve"]
