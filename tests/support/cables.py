"""Devices behind a faulty cable, and raw Modbus frames."""

import struct


class Tampered:
    """A device whose traffic passes through `to_device` and `to_host`: bytes to bytes."""

    def __init__(self, device, to_device=bytes, to_host=bytes):
        self._device, self._to_device, self._to_host = device, to_device, to_host

    def run(self, line):
        self._line = line
        self._device.run(self)

    def receive(self, timeout):
        while data := self._line.receive(timeout):
            if data := self._to_device(data):
                break
        return data

    def send(self, data):
        self._line.send(self._to_host(data))


def framed(text):
    """Hexadecimal bytes, with Modbus's CRC added."""
    data, crc = bytes.fromhex(text), 0xFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xA001 * (crc & 1)
    return data + struct.pack("<H", crc)
