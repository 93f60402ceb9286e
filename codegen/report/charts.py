"""The report's charts, each as an SVG file's bytes. The same figures give the same bytes."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from codegen.arrays import Floats
from codegen.graph.system import Variable
from codegen.models.scores import SampledScore
from codegen.report.coverage import CELLS, Coverage

Panel = Callable[[Axes], None]
MOST_COLUMNS, MOST_SIGNALS, LONGEST_LABEL = 4, 12, 36
INK, EMPTY = "#1f5fa8", "#f7d9b0"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "codegen",
    "text.parse_math": False,
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 5),
}


def fits(scores: Sequence[SampledScore]) -> bytes:
    return _sheet([partial(draw, s) for s in scores[:MOST_SIGNALS] for draw in (_fit, _residuals)])


def rows_in_range(inputs: Sequence[Variable], rows: Floats, found: Coverage) -> bytes:
    shown = list(zip(inputs, rows.T, found.gaps, strict=True))[:MOST_SIGNALS]
    panels: list[Panel] = [partial(_histogram, *each) for each in shown]
    panels += [partial(_plane, inputs[i], inputs[j], rows[:, [i, j]]) for i, j in found.pairs]
    return _sheet(panels)


def _sheet(panels: Sequence[Panel]) -> bytes:
    """The panels have fixed places, because a layout engine takes longer than all the drawing."""
    columns = min(max(len(panels), 2), MOST_COLUMNS)
    lines, image = math.ceil(len(panels) / columns), io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, in its own fonts.
        figure = Figure(figsize=(10, 2.2 * lines))
        for number, draw in enumerate(panels):
            line, column = divmod(number, columns)
            corner = column / columns + 0.06, 1 - (line + 0.77) / lines
            axes = figure.add_axes((*corner, 1 / columns - 0.082, 0.68 / lines))
            axes.locator_params(nbins=4)
            draw(axes)
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return image.getvalue()


def _label(name: str, unit: str) -> str:
    text = "".join(c if c.isprintable() else " " for c in f"{name}, {unit}".removesuffix(", "))
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"


def _fit(score: SampledScore, axes: Axes) -> None:
    measured, predicted = np.array(score.sample).T
    ends = measured.min(), measured.max()
    axes.plot(ends, ends, color="0.6", lw=0.8)
    axes.plot(measured, predicted, ".", color=INK, ms=3)
    axes.set(xlabel=_label(score.name, score.unit), ylabel="predicted")


def _residuals(score: SampledScore, axes: Axes) -> None:
    measured, predicted = np.array(score.sample).T
    axes.axhline(0, color="0.6", lw=0.8)
    axes.plot(measured, predicted - measured, ".", color=INK, ms=3)
    axes.set(xlabel=_label(score.name, score.unit), ylabel="residual")


def _histogram(
    variable: Variable, values: Floats, gaps: Sequence[tuple[float, float]], axes: Axes
) -> None:
    for gap in gaps:
        axes.axvspan(*gap, color=EMPTY, lw=0)
    width, bins = (variable.high - variable.low) or abs(variable.low) or 1.0, 50
    places = np.clip((values - variable.low) / width, 0, 1)
    counts, edges = np.histogram(places, bins, (0, 1))
    axes.stairs(counts, variable.low + width * edges, fill=True, color=INK)
    axes.set(xlabel=_label(variable.name, variable.unit), ylabel="rows")


def _plane(across: Variable, up: Variable, rows: Floats, axes: Axes) -> None:
    ends = (across.low, across.high), (up.low, up.high)
    low, high = np.array(ends).T
    places = np.clip((rows - low) / (high - low), 0, 1)
    counts = np.histogram2d(places[:, 0], places[:, 1], CELLS, ((0, 1), (0, 1)))[0]
    axes.set_facecolor(EMPTY)
    edges = np.linspace(low, high, CELLS + 1).T
    filled = np.ma.masked_equal(counts.T, 0)
    most = counts.max()
    axes.pcolormesh(*edges, filled, cmap="Blues", vmin=-most / 2, vmax=most)
    axes.set(xlabel=_label(across.name, across.unit), ylabel=_label(up.name, up.unit))
