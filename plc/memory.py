"""Where data lies in a standard-access block, and how much work memory a source needs."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from codegen.plc.datatypes import BOOL, Array, DataType, Elementary, Storage, Struct, parts
from codegen.plc.errors import SclError

# A guess: Siemens publishes no figure for the size of compiled SCL.
BYTES_PER_OPERATION = 12


@dataclass(frozen=True)
class WorkMemory:
    """Bytes. `data` is counted in the standard layout; `code` rests on BYTES_PER_OPERATION."""

    data: int
    code: int

    @property
    def total(self) -> int:
        return self.data + self.code


def size(kind: DataType) -> int:
    """Bytes in the standard layout."""
    return -(-_bits(kind) // 8)


def _bits(kind: DataType) -> int:
    if isinstance(kind, Elementary):
        return kind.bits
    if isinstance(kind, Array):
        return _round_up(len(kind.indices) * _bits(kind.element), 16)
    end = 0
    for member in kind.members.values():
        end = _aligned(end, member.type) + _bits(member.type)
    return _round_up(end, 16)


def _round_up(position: int, step: int) -> int:
    return position + -position % step


def _aligned(position: int, kind: DataType) -> int:
    return _round_up(position, min(_bits(kind), 16) or 16)


_Cell = tuple[int, Elementary, Storage, int | str]


def _cells(kind: Array | Struct, storage: Storage, position: int) -> Iterator[_Cell]:
    for key, part in parts(kind):
        position = _aligned(position, part)
        if isinstance(part, Elementary):
            yield position, part, storage, key
        else:
            yield from _cells(part, storage[key], position)
        position += _bits(part)


class Image:
    """A standard-access data block as the big-endian bytes that Modbus and PUT/GET reach."""

    def __init__(self, kind: Struct, storage: Storage) -> None:
        self.size = size(kind)
        self._cells = list(_cells(kind, storage, 0))

    def read(self, offset: int, count: int) -> bytes:
        data = self._encode(self._touched(offset, count))
        return bytes(data[offset : offset + count])

    def write(self, offset: int, content: bytes) -> None:
        cells = self._touched(offset, len(content))
        data = self._encode(cells)
        data[offset : offset + len(content)] = content
        for position, kind, storage, key in cells:
            byte, bit = divmod(position, 8)
            if kind is BOOL:
                storage[key] = bool(data[byte] >> bit & 1)
            else:
                (storage[key],) = struct.unpack_from(f">{kind.packing}", data, byte)

    def _touched(self, offset: int, count: int) -> list[_Cell]:
        if not 0 <= offset <= offset + count <= self.size:
            raise SclError(f"{count} bytes at {offset} leave a data block of {self.size} bytes")
        first = bisect_right(self._cells, 8 * offset, key=lambda cell: cell[0] + cell[1].bits)
        end = bisect_left(self._cells, 8 * (offset + count), key=lambda cell: cell[0])
        return self._cells[first:end]

    def _encode(self, cells: list[_Cell]) -> bytearray:
        data = bytearray(self.size)
        for position, kind, storage, key in cells:
            byte, bit = divmod(position, 8)
            if kind is BOOL:
                data[byte] |= storage[key] << bit
            else:
                struct.pack_into(f">{kind.packing}", data, byte, storage[key])
        return data
