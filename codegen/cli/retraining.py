"""The commands that look at a retrained program, and take it back."""

from pathlib import Path
from typing import Annotated

import typer

from codegen.cli.app import HERE, Folder, Json, app, opened, say


@app.command()
def compare(
    folder: Folder = HERE,
    rows: Annotated[
        Path | None, typer.Option("--input", help="A table, instead of the project's rows.")
    ] = None,
    against: Annotated[
        Path | None, typer.Option(help="Another project, instead of the previous program.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show the previous and the present program against each other and against the data."""
    from codegen.cli.show import show_table

    with opened(folder) as project:
        found = project.compare(rows, against)
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    lines = []
    for output in found.outputs:
        for where, change in (
            ("the inputs' ranges", output.in_range),
            ("the rows", output.on_rows),
        ):
            if change:
                at = ", ".join(f"{name} = {value:.6g}" for name, value in change.at.items())
                ends = f"{change.old:.6g}", f"{change.new:.6g}"
                lines.append((output.name, change.largest, output.unit, where, *ends, at))
    show_table(("output", "largest change", "unit", "over", "old", "new", "at"), lines)
    scores = [
        (s.name, age, s.mean_error, s.rms_error, s.worst_error, s.unit)
        for output in found.outputs
        for age, s in (("old", output.old), ("new", output.new))
        if s
    ]
    if scores:
        print()
        headers = f"against {found.rows:,} rows", "program", "mean error", "RMS", "worst", "unit"
        show_table(headers, scores)
    changes = "; ".join(found.interface_changes)
    say(f"Old {found.old_hash[:8]}, new {found.new_hash[:8]}.")
    say(f"The interface differs: {changes}." if changes else "The interface is the same.")
    for moved in found.limit_changes:
        say(moved)


@app.command()
def restore(folder: Folder = HERE, as_json: Json = False) -> None:
    """Bring the previous program back. The present one becomes the previous."""
    from codegen.cli.show import show_summary

    with opened(folder) as project:
        summary = project.restore()
    show_summary(summary, as_json)
