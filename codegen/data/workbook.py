"""Refusing a workbook that is small as a file, but would fill the memory once opened."""

import io
import re
import zipfile
import zlib
from pathlib import Path

from codegen import limits
from codegen.errors import InputError

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def require_modest(path: Path, content: bytes) -> None:
    """A sheet is read as one rectangle, from A1 to its last filled row and column."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as book:
            unpacked = sum(part.file_size for part in book.infolist())
            limits.TABLE_BYTES.require(unpacked, f"{path}, unpacked,")
            for name in book.namelist():
                if name.startswith("xl/worksheets/"):
                    limits.SHEET_CELLS.require(_cells(book.read(name)), f"a sheet of {path}")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is not a workbook that can be read: {error}") from None


def _cells(sheet: bytes) -> int:
    places = _FILLED_CELL.findall(sheet) or [(b"A", b"1")]
    widest = max({letters for letters, _ in places}, key=lambda letters: (len(letters), letters))
    columns = sum(26**i * (code - ord("@")) for i, code in enumerate(reversed(widest)))
    return int(columns * int(places[-1][1]))
