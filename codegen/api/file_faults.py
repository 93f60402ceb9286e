"""The system's complaints about files, in the user's terms."""

import errno
import os
from pathlib import Path


def file_fault(error: OSError) -> str:
    """It names the file that the user knows, and not the draft that would have replaced it."""
    if not error.filename:
        return str(error)
    path = Path(str(error.filename2 or error.filename))
    if error.errno in (errno.EACCES, errno.EROFS) and not os.path.lexists(path):
        return f"cannot write in {path.absolute().parent}: make it writable, or use another folder"
    return f"{path}: {error.strerror}"
