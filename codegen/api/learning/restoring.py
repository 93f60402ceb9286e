"""`restore`: the previous program comes back, although the data has moved on."""

from pathlib import Path

from codegen.api.learning.succession import interface_changes, stored_program
from codegen.project import store
from codegen.project.settings import Settings


def restore(folder: Path, settings: Settings) -> list[str]:
    """Swaps the two stored programs, and tells how that changes the interface."""
    stored = store.Store(folder)
    previous, present = stored.require_previous(), stored_program(stored)
    training = store.read_record(previous / store.TRAINING, store.Training)
    program = store.read_program(previous, training.hash)
    names = [name for name in (*training.files, *settings.files) if (folder / name).is_file()]
    now = store.Origin(
        settings=store.settings_digest(settings),
        files={name: store.file_digest(folder / name) for name in names},
    )
    files = {path.name: path.read_bytes() for path in previous.iterdir() if path.is_file()}
    stored.replace(files | {store.TRAINING: training.changed(restored_with=now).stored})
    return interface_changes(present, program) if present else []
