"""New projects: from an example, from a table, or from a model that was trained elsewhere."""

import re
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tomlkit
from numpy.typing import ArrayLike

from codegen import examples
from codegen.api.project import Project
from codegen.data.table import read_table
from codegen.data.write import write_csv
from codegen.emit.identifiers import check_name
from codegen.errors import InputError
from codegen.files import write_atomically
from codegen.project.settings import FILE, validate

EXAMPLES = Path(examples.__file__).parent
IMPORTED, IMPORTED_ROWS = "model.json", "rows.csv"
IGNORED = "build/\ntrained.*/\n"
Location = str | Path


def example_names() -> list[str]:
    return sorted(path.parent.name for path in EXAMPLES.glob(f"*/{FILE}"))


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files go to `folder` if all goes well. None is ever overwritten."""
    if folder.is_file() or (folder / FILE).exists():
        raise InputError(f"{folder} exists already: choose another folder for the new project")
    with TemporaryDirectory() as scratch:
        yield Path(scratch)
        made = (path for path in Path(scratch).rglob("*") if path.is_file())
        files = {folder / path.relative_to(scratch): path.read_bytes() for path in made}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists already: choose another folder for the new project")
    if not (folder / ".gitignore").exists():
        files[folder / ".gitignore"] = IGNORED.encode()
    for path in sorted(files, key=lambda path: path.name == FILE):
        write_atomically(path, files[path])


def _name_for(folder: Path) -> str:
    plain = unicodedata.normalize("NFKD", folder.resolve().name).encode("ascii", "ignore").decode()
    name = "_".join(re.findall("[A-Za-z0-9]+", plain[:24]))
    try:
        return check_name(name)
    except InputError:
        return f"model_{name}".rstrip("_")


def _write_settings(
    scratch: Path, name: str, model: dict[str, Any], inputs: list[dict[str, Any]], tolerance: Any
) -> None:
    names = model["outputs"]
    if np.size(tolerance) not in (1, len(names)):
        raise InputError(f"give one tolerance, or one for each of the {len(names)} outputs")
    tolerances = np.broadcast_to(np.array(tolerance, dtype=object), len(names))
    outputs = [
        {"name": name, "unit": ""} | ({} if each is None else {"tolerance": each})
        for name, each in zip(names, tolerances, strict=True)
    ]
    content = {"format": 1, "name": check_name(name), "inputs": inputs, "models": [model]}
    content["outputs"] = outputs
    validate(content, "the new project")
    guide = (
        "# An input may have min and max; without them, its range is that of the data.\n"
        "# An output may have min, max, safe and tolerance, all in its unit.\n"
    )
    write_atomically(scratch / FILE, (guide + tomlkit.dumps(content)).encode())


def _copy_table(data: Path, scratch: Path) -> str:
    name = data.name if data.name not in (FILE, IMPORTED, "build", "trained") else "data.csv"
    shutil.copyfile(data, scratch / name)
    return name


def new_example(folder: Location, example: str) -> Project:
    if example not in example_names():
        raise InputError(f"unknown example {example!r}: choose one of {', '.join(example_names())}")
    with _staged(Path(folder)) as scratch:
        left_out = shutil.ignore_patterns("__pycache__", "build", "trained*")
        shutil.copytree(EXAMPLES / example, scratch, ignore=left_out, dirs_exist_ok=True)
    return Project(folder)


def new_project(
    folder: Location,
    data: Location,
    inputs: Sequence[str],
    outputs: Sequence[str],
    name: str | None = None,
    tolerance: float | Sequence[float] | None = None,
    **training: Any,
) -> Project:
    """A project that learns the output columns from the input columns. The table is copied.

    `training` are keys of a model in the project file, such as `hidden=[32, 32]`.
    """
    inputs, outputs = list(map(str, inputs)), list(map(str, outputs))
    read_table(data).columns([*inputs, *outputs])
    with _staged(Path(folder)) as scratch:
        model = {"data": _copy_table(Path(data), scratch), "inputs": inputs, "outputs": outputs}
        declared = [{"name": each, "unit": ""} for each in inputs]
        _write_settings(
            scratch, name or _name_for(Path(folder)), model | training, declared, tolerance
        )
    return Project(folder)


def import_project(
    model: object,
    folder: Location,
    data: Location | ArrayLike | None = None,
    ranges: Sequence[tuple[float, float]] | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    name: str | None = None,
    tolerance: float | Sequence[float] | None = None,
) -> Project:
    """A trained project for an ONNX file, a torch module or a scikit-learn estimator.

    `data` is a table or an array of input rows, and `ranges` has (low, high) for each input. Give
    either or both. `inputs` picks the table's columns, or otherwise names the inputs.
    """
    from codegen.importers.load import import_model

    rows, names = _input_rows(data, inputs)
    if ranges is None and rows is None:
        raise InputError("the inputs' ranges are needed: give rows with --data, or --range")
    box = np.array(ranges if rows is None or ranges else [rows.min(0), rows.max(0)], dtype=float)
    box = box.T if ranges else box
    if box.ndim != 2 or len(box) != 2:
        raise InputError("each range needs a low and a high end")
    with _staged(Path(folder)) as scratch:
        system = import_model(model, box[0], box[1], rows, names)
        entry: dict[str, Any] = {"imported": IMPORTED, "inputs": [v.name for v in system.inputs]}
        entry["outputs"] = list(outputs or (result.name for result in system.outputs))
        write_atomically(scratch / IMPORTED, system.model_dump_json().encode())
        if rows is not None:
            entry["data"] = IMPORTED_ROWS
            with (scratch / IMPORTED_ROWS).open("w", encoding="utf-8", newline="") as stream:
                write_csv(stream, entry["inputs"], list(rows.T))
        declared = [
            {"name": v.name, "unit": ""} | ({"min": v.low, "max": v.high} if ranges else {})
            for v in system.inputs
        ]
        _write_settings(scratch, name or _name_for(Path(folder)), entry, declared, tolerance)
        Project(scratch).train()
    return Project(folder)


def _input_rows(
    data: Location | ArrayLike | None, inputs: Sequence[str] | None
) -> tuple[Any, Sequence[str] | None]:
    if isinstance(data, str | Path):
        table = read_table(data)
        columns = inputs or [name for name in table.names if name]
        return table.columns(columns), columns if table.has_header else None
    if data is None:
        return None, inputs
    if hasattr(data, "columns"):
        inputs = inputs or [str(column) for column in data.columns]
    rows = np.asarray(data, dtype=float)
    if not rows.size:
        raise InputError("there are no rows of inputs")
    return rows.reshape(len(rows), -1), inputs
