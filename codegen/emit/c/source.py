"""Assembles the header and the C files."""

from typing import NamedTuple

from codegen.emit import tree as t
from codegen.emit import usage
from codegen.emit.c.forms import Form
from codegen.emit.c.kernels.immediates import Shape
from codegen.emit.c.kernels.shifts import BLOCK_ROWS
from codegen.emit.c.printer import Printer
from codegen.emit.c.tables import curve_code, records
from codegen.emit.identifiers import Interface
from codegen.emit.layout import render
from codegen.emit.manifest import describe
from codegen.program.program import Program
from codegen.program.status import FIRST_USER_BIT, MEANINGS


class Definition(NamedTuple):
    function: t.Function
    body: str


def c_files(program: Program, interface: Interface, target: str, form: Form) -> dict[str, str]:
    name = program.name
    shared = {"name": name, "NAME": name.upper(), "program": program, "interface": interface}
    header = render(
        "c/header.h.j2",
        describe=describe,
        meanings=MEANINGS,
        first_user_bit=FIRST_USER_BIT,
        **shared,
    )
    everything = usage.functions(form.step)
    kernels = [function for function in everything if function.is_kernel]
    plain = [function for function in everything if not function.is_kernel]
    shared |= {"target": target, "form": form, "kernels": kernels}
    texts = {
        f"{name}.h": header,
        f"{name}.c": render("c/step.c.j2", **shared, **_contents(name, plain, form)),
    }
    if kernels:
        contents = _contents(name, kernels, form)
        texts[f"{name}_kernels.c"] = render("c/kernels.c.j2", **shared, **contents)
    return texts


def _contents(name: str, functions: list[t.Function], form: Form) -> dict[str, object]:
    """The functions of one file, with the tables and helpers that they use."""
    tables = usage.used_fields(functions)
    printer = Printer(name, form.core, tables, form.by_halves, form.keeps_loops)
    return {
        "definitions": [Definition(function, printer.body(function)) for function in functions],
        "tables": [records(f"{name}_{table.name}", fields) for table, fields in tables.items()],
        "curves": [
            curve_code(f"{name}_{curve.name}", curve, form.has_line_tables)
            for curve in usage.used_curves(functions)
        ],
        "helpers": printer.helpers,
        "immediate_shapes": [shape for shape in printer.helpers if isinstance(shape, Shape)],
        "shift_heights": [
            rows for rows in range(BLOCK_ROWS + 1) if ("shifts", rows) in printer.helpers
        ],
    }
