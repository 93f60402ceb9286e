"""`restore`: the previous program comes back, although the data has moved on."""

from collections.abc import Iterator
from pathlib import Path

from codegen.api.learning.succession import interface_changes, limit_changes, stored_program
from codegen.errors import InputError
from codegen.program.program import Program
from codegen.project import store
from codegen.project.settings import FILE, Settings


def restore(folder: Path, settings: Settings) -> list[str]:
    """Swaps the two stored programs, and tells how that changes the interface and limits."""
    stored = store.Store(folder)
    previous, present = stored.require_previous(), stored_program(stored)
    training = store.read_record(previous / store.TRAINING, store.Training)
    program = store.read_program(previous, training.hash)
    if broken := list(_broken_limits(program, settings)):
        raise InputError(
            f"the previous program does not keep the limits that {FILE} now sets:\n"
            + "".join(f"  - {each}\n" for each in broken)
            + "Nothing was restored. Undo those edits first, or train on the earlier data"
        )
    names = [name for name in (*training.files, *settings.files) if (folder / name).is_file()]
    now = store.Origin(
        settings=store.settings_digest(settings),
        files={name: store.file_digest(folder / name) for name in names},
    )
    files = {path.name: path.read_bytes() for path in previous.iterdir() if path.is_file()}
    stored.replace(files | {store.TRAINING: training.changed(restored_with=now).stored})
    if present is None:
        return []
    return [
        f"The interface is not that of the program it replaces: {change}."
        for change in interface_changes(present, program)
    ] + limit_changes(present, program)


def _broken_limits(program: Program, settings: Settings) -> Iterator[str]:
    """Each output's `min`, `max` and `safe` must hold to within a code."""
    entries = {entry.name: entry for entry in settings.outputs}
    for output in (output for output in program.outputs if output.name in entries):
        entry = entries[output.name]
        low, high, safe = map(output.in_units, (output.low, output.high, output.default))
        if entry.min is not None and entry.min - low >= output.scale:
            yield f"{output.name!r} can fall to {low:.12g}, and its min is {entry.min:.12g}"
        if entry.max is not None and high - entry.max >= output.scale:
            yield f"{output.name!r} can reach {high:.12g}, and its max is {entry.max:.12g}"
        if entry.safe is not None and abs(safe - entry.safe) >= output.scale:
            yield f"the safe value of {output.name!r} is {safe:.12g}, not {entry.safe:.12g}"
