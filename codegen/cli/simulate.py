"""The command that closes the loop round a simulated plant."""

from typing import Annotated

import typer

from codegen.cli.app import HERE, AnyTarget, Folder, Json, Port, app, opened, say
from codegen.cli.steps import parameters


@app.command()
def simulate(
    folder: Folder = HERE,
    target: AnyTarget = None,
    port: Port = None,
    use_float: Annotated[bool, typer.Option("--float", help="Use the float model.")] = False,
    pins: Annotated[bool, typer.Option("--pins", help="Go through the board's bindings.")] = False,
    episodes: Annotated[int | None, typer.Option(help="Instead of the plant's number.")] = None,
    seed: Annotated[int, typer.Option(help="Of the plant's noise.")] = 0,
    settings: Annotated[list[str] | None, typer.Option("--set", help="PARAMETER=VALUE.")] = None,
    as_json: Json = False,
) -> None:
    """Run the controller in closed loop with the project's Python plant."""
    from codegen.cli.show import show_table
    from codegen.host.simulation.record import FOLDER, PLOT, TRACE

    with opened(folder) as project:
        record, _ = project.simulate(
            target, port, use_float, episodes, seed, parameters(settings), pins=pins
        )
    say(f"{record.description}.")
    if record.episodes_on_target:
        say("Every step of the target matched the interpreter bit for bit.")
    if record.not_finite:
        say(f"These metrics have no finite value: {', '.join(record.not_finite)}.")
    say(f"Wrote {folder / FOLDER / TRACE} and {PLOT} beside it.")
    if as_json:
        print(record.model_dump_json())
        return
    headers = ["Metric", "Simulated", "Paper"][: 3 if record.paper else 2]
    rows = [(name, value, record.paper.get(name, "")) for name, value in record.metrics.items()]
    show_table(headers, [row[: len(headers)] for row in rows])
