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
from codegen.api.arguments import as_numbers, column_names, name_list, named_columns
from codegen.api.learning.tables import column_of, read_rows
from codegen.api.own_source import shipped_files
from codegen.api.project import Project
from codegen.api.scaffold import scaffold
from codegen.arrays import Floats
from codegen.data.table import read_table
from codegen.data.units import clash, name_and_unit
from codegen.data.write import write_csv
from codegen.emit.identifiers import check_name
from codegen.errors import InputError
from codegen.files import write_atomically
from codegen.graph.system import System, Variable
from codegen.project.settings import FILE, read_settings, validate

EXAMPLES = Path(examples.__file__).parent
IMPORTED, IMPORTED_ROWS = "model.json", "rows.csv"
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
        name = read_settings(Path(scratch)).name
        made = (path for path in Path(scratch).rglob("*") if path.is_file())
        files = {folder / path.relative_to(scratch): path.read_bytes() for path in made}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists already: choose another folder for the new project")
    files = scaffold(folder, name) | files
    for path in sorted(files, key=lambda path: path.name == FILE):
        write_atomically(path, files[path])


def _name_for(folder: Path) -> str:
    plain = unicodedata.normalize("NFKD", folder.resolve().name).encode("ascii", "ignore").decode()
    name = "_".join(re.findall("[A-Za-z0-9]+", plain[:24]))
    try:
        return check_name(name)
    except InputError:
        return f"model_{name}".rstrip("_")


def _each(given: Any, names: Sequence[str], what: str, side: str) -> list[Any]:
    if np.size(given) not in (1, len(names)):
        raise InputError(f"give one {what}, or one for each of the {len(names)} {side}")
    return list(np.broadcast_to(given, len(names)).tolist())


def _outputs(names: Sequence[str], units: Sequence[str], tolerance: Any) -> list[dict[str, Any]]:
    tolerances = _each(tolerance, names, "tolerance", "outputs")
    return [
        {"name": name, "unit": unit} | ({} if each is None else {"tolerance": each})
        for name, unit, each in zip(names, units, tolerances, strict=True)
    ]


def _write_settings(scratch: Path, name: str, **keys: Any) -> None:
    content = {"format": 1, "name": check_name(name)} | {
        k: v for k, v in keys.items() if v is not None
    }
    validate(content, "the new project")
    guide = (
        "# An input may have min and max; without them, its range is that of the data.\n"
        "# An output may have min, max, safe and tolerance, all in its unit.\n"
    )
    write_atomically(scratch / FILE, (guide + tomlkit.dumps(content)).encode())


def _copy_table(data: Path, scratch: Path) -> str:
    name = data.name if data.name not in (FILE, IMPORTED, "build", "trained") else "data.csv"
    while (scratch / name).exists():
        name = f"{Path(name).stem}_next{Path(name).suffix}"
    shutil.copyfile(data, scratch / name)
    return name


def new_example(folder: Location, example: str) -> Project:
    if example not in example_names():
        raise InputError(f"unknown example {example!r}: choose one of {', '.join(example_names())}")
    with _staged(Path(folder)) as scratch:
        for path in shipped_files(EXAMPLES / example):
            write_atomically(scratch / path.relative_to(EXAMPLES / example), path.read_bytes())
    return Project(folder)


def new_project(
    folder: Location,
    data: Location | Sequence[Location],
    inputs: Sequence[str],
    outputs: Sequence[str],
    name: str | None = None,
    tolerance: float | Sequence[float] | None = None,
    target: str | None = None,
    period: float | None = None,
    **training: Any,
) -> Project:
    """A project that learns the output columns from the input columns. The tables are copied.

    `training` are keys of a model in the project file, such as `hidden=[32, 32]`.
    """
    inputs, outputs = name_list(inputs), name_list(outputs)
    if column_names(data) or np.ndim(data) > 1:  # type: ignore[arg-type]
        raise InputError("a project keeps its rows in a file: save them as CSV, and give its path")
    files = [Path(each) for each in ([data] if isinstance(data, str | Path) else data)]
    training = {key: value for key, value in training.items() if value is not None}
    name = name or _name_for(Path(folder))
    model = {"data": list(map(str, files)), "inputs": inputs, "outputs": outputs} | training
    draft = {"name": name, "target": target, "period": period, "models": [model]}
    settings = validate(draft, "the new project")
    entry = settings.models[0]
    if target and not entry.auto:
        raise InputError("a target is named here only for --hidden auto or --model auto")
    rows = read_rows(Path(), settings, entry)
    assert rows is not None
    if entry.has_memory and rows.sampling and rows.sampling.in_seconds:
        period = period or rows.sampling.period
    with _staged(Path(folder)) as scratch:
        copies = [_copy_table(file, scratch) for file in files]
        _write_settings(
            scratch,
            name,
            target=target,
            period=period,
            inputs=[{"name": each, "unit": rows.units[each]} for each in entry.present],
            models=[model | {"data": copies if len(copies) > 1 else copies[0]}],
            outputs=_outputs(
                outputs, [rows.units[column_of(entry, o)] for o in outputs], tolerance
            ),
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
    *,
    input_units: str | Sequence[str] | None = None,
    output_units: str | Sequence[str] = "",
    input_scaling: tuple[ArrayLike, ArrayLike] = (0, 1),
    output_scaling: tuple[ArrayLike, ArrayLike] = (0, 1),
    flag_far: bool = False,
) -> Project:
    """A trained project for an ONNX file, a torch module or a scikit-learn estimator.

    `data` is a table or an array of input rows, and `ranges` has (low, high) for each input. Give
    either or both. `inputs` picks named columns, or otherwise names the inputs. A scaling is
    the (mean, standard deviation) of a normalisation that was kept outside the model.
    """
    from codegen.importers.load import import_model

    rows, names, stated = _input_rows(data, None if inputs is None else name_list(inputs))
    box = as_numbers([] if ranges is None else ranges, "the ranges, as (low, high) pairs,").T
    if not (has_ranges := bool(box.size)):
        if rows is None:
            raise InputError("the inputs' ranges are needed: give rows with --data, or --range")
        box = np.array([np.fmin.reduce(rows), np.fmax.reduce(rows)])
    if box.ndim != 2 or len(box) != 2:
        raise InputError("each range needs a low and a high end")
    with _staged(Path(folder)) as scratch:
        system = import_model(model, box[0], box[1], rows, names, input_scaling, output_scaling)
        if rows is not None:
            _refuse_rows_outside(system.inputs, rows)
        entry: dict[str, Any] = {"imported": IMPORTED, "inputs": [v.name for v in system.inputs]}
        entry["outputs"] = _output_names(system, name_list(() if outputs is None else outputs))
        # Editors and Git hooks add a missing last line end, which would count as a change.
        write_atomically(scratch / IMPORTED, system.model_dump_json().encode() + b"\n")
        if rows is not None:
            entry["data"] = IMPORTED_ROWS
            with (scratch / IMPORTED_ROWS).open("w", encoding="utf-8", newline="") as stream:
                write_csv(stream, entry["inputs"], list(rows.T))
        units = _each(input_units or stated, entry["inputs"], "unit", "inputs")
        for column, unit, other in zip(entry["inputs"], units, stated, strict=False):
            if clash(unit, other):
                raise InputError(f"{data!s}: column {column!r} is in {other}, not in {unit}")
        declared = [
            {"name": v.name, "unit": unit} | ({"min": v.low, "max": v.high} if has_ranges else {})
            for v, unit in zip(system.inputs, units, strict=True)
        ]
        units = _each(output_units, entry["outputs"], "unit", "outputs")
        _write_settings(
            scratch,
            name or _name_for(Path(folder)),
            inputs=declared,
            models=[entry | ({"flag_far": True} if flag_far else {})],
            outputs=_outputs(entry["outputs"], units, tolerance),
        )
        Project(scratch).train()
    return Project(folder)


def _output_names(system: System, given: list[str]) -> list[str]:
    if given and len(given) != len(system.outputs):
        raise InputError(
            f"the model has {len(system.outputs)} outputs: give a name for each, not {len(given)}"
        )
    if shared := [each.name for each in system.inputs if each.name in given]:
        raise InputError(f"{shared[0]!r} names both an input and an output: rename one")
    return given or [result.name for result in system.outputs]


def _refuse_rows_outside(inputs: Sequence[Variable], rows: Floats) -> None:
    for each, low, high in zip(inputs, rows.min(axis=0), rows.max(axis=0), strict=True):
        if low < each.low or high > each.high:
            raise InputError(
                f"the rows of {each.name!r} run from {low:.9g} to {high:.9g}, outside its range "
                f"{each.low:.9g}:{each.high:.9g}. Widen the range, or take those rows out"
            )


def _input_rows(
    data: Location | ArrayLike | None, inputs: Sequence[str] | None
) -> tuple[Any, Sequence[str] | None, list[str]]:
    """The rows, the inputs' names, and the units that a table states."""
    if isinstance(data, str | Path):
        table = read_table(data)
        # A table with no header has nothing to pick by but numbers, so other words are names.
        given = None if table.has_header or all(map(table.has, inputs or ())) else inputs
        columns = inputs if inputs and not given else [name for name in table.names if name]
        bare = [name_and_unit(column)[0] for column in columns]
        names = columns if inputs or len(set(bare)) < len(bare) else bare
        try:
            rows = table.columns(columns)
        except InputError as error:
            hint = "" if inputs else ". Every column is an input, unless --inputs picks some"
            raise InputError(f"{error}{hint}") from None
        return rows, names if table.has_header else given, [*map(table.unit, columns)]
    if data is None:
        return None, inputs, [""]
    is_series = hasattr(data, "keys") and getattr(data, "ndim", 2) == 1
    if not is_series and (known := column_names(data)):
        picked = inputs if inputs and set(inputs) <= set(known) else known
        data, inputs = named_columns(data, picked), inputs or name_list(known)
    rows = np.atleast_1d(as_numbers(data, "the rows"))
    if not rows.size:
        raise InputError("there are no rows of inputs")
    return rows.reshape(len(rows), -1), inputs, [""]
