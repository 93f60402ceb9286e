"""Devices behind a faulty cable, and raw Modbus frames."""

import random
import struct
import time
from collections import Counter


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


class Damaging:
    """A device behind a cable that damages a share of the frames, in both directions."""

    KINDS = ("dropped", "doubled", "late", "corrupted", "cut", "echoed")

    def __init__(self, device, share, seed, late_seconds):
        self._device = Tampered(device, self._to_device, self._to_host)
        self._random, self._share, self._late = random.Random(seed), share, late_seconds
        self.frames, self.damaged, self._echo = 0, Counter(), b""

    def run(self, line):
        self._device.run(line)

    def _to_device(self, frame):
        return self._damage(frame, echoes=False)

    def _to_host(self, frame):
        # The hardest double: one that arrives after the host has sent its next request.
        earlier, self._echo = self._echo, b""
        return earlier + self._damage(frame, echoes=True)

    def _damage(self, frame, echoes):
        self.frames += 1
        if self._random.random() >= self._share:
            return frame
        kind = self._random.choice(self.KINDS if echoes else self.KINDS[:-1])
        at = self._random.randrange(len(frame))
        self.damaged[kind] += 1
        if kind == "late":
            time.sleep(self._late)
        if kind == "echoed":
            self._echo = frame
        flipped = frame[:at] + bytes([frame[at] ^ self._random.randrange(1, 256)]) + frame[at + 1 :]
        changed = {"dropped": b"", "doubled": 2 * frame, "corrupted": flipped, "cut": frame[:at]}
        return changed.get(kind, frame)
