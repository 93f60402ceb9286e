"""The picture of a trace."""

import io
from collections.abc import Callable

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, LogFormatterMathtext

from codegen.host.simulation.trace import Trace

Draw = Callable[[Trace, Figure], None]
MOST_PANELS = 8


def first_episode(trace: Trace, figure: Figure) -> None:
    """A panel for each unit, and one for each signal that has none."""
    panels: dict[str, list[str]] = {}
    for name, unit in trace.units.items():
        panels.setdefault(unit or name, []).append(name)
    shown = list(panels.items())[:MOST_PANELS]
    figure.set_size_inches(9, 1 + 1.8 * len(shown))
    grid = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, (label, names) in zip(grid, shown, strict=True):
        for name in names:
            axes.plot(trace.time, trace[name][0].reshape(trace.steps, -1), label=name, lw=1)
        axes.set_ylabel(label)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
    grid[-1].set_xlabel("time, s" if trace.period else "step")


def as_png(trace: Trace, title: str, draw: Draw | None = None) -> bytes:
    # Users' names stay text: a dollar sign starts no formula.
    with rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3}):
        figure, image = Figure(figsize=(9, 6), layout="constrained"), io.BytesIO()
        figure.suptitle(title, fontsize="medium")
        (draw or first_episode)(trace, figure)
        # A logarithmic axis writes its own labels as formulas.
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(LogFormatter())
        figure.savefig(image, format="png", dpi=100)
    return image.getvalue()
