"""The command that writes the page for a design review."""

import json
from pathlib import Path
from typing import Annotated

import typer

from codegen.cli.app import HERE, Folder, Json, app, opened, say


@app.command()
def report(
    folder: Folder = HERE,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: build/report.html.")
    ] = None,
    simulate: Annotated[bool, typer.Option(help="If no simulation is current.")] = True,
    as_json: Json = False,
) -> None:
    """Write one HTML page: fit, integer error, cost, closed loop and verification."""
    with opened(folder) as project:
        path = project.report(output, simulate)
    say(f"Wrote {path}")
    if as_json:
        print(json.dumps({"file": str(path), "hash": project.program.hash}))
