"""The formats of inputs, parameters, states and outputs.

Their scales are powers of ten, so that a code reads as the value in a watch table or on an HMI,
and a small change to the model or the data does not move them. A program that replaces another
keeps its formats wherever they can serve.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self, TypeVar

import numpy as np

from codegen.arrays import Floats
from codegen.data.units import spelled
from codegen.errors import InputError
from codegen.graph.system import Result, System, Variable
from codegen.program.program import Program
from codegen.program.signals import Output, Signal
from codegen.quantize.survey import Room, Span

DEFAULT_TOLERANCE = 0.001
"""As a share of the output's span."""
INPUT_COUNTS, FINE_INPUT_COUNTS = 1e6, 1e8
STATE_COUNTS = 5e7
OUTPUT_COUNTS = 2e4
"""The least number of codes across a range. There are up to ten times as many."""
COUNTS_PER_TOLERANCE = 20
PROVED_SLACK = 200
EXTREME = 1e100
"""Products of ranges beyond this, or below its inverse, do not fit a double."""
CODE_PEAK = 2**30 - 1
Kept = TypeVar("Kept", bound=Signal)


class Interface(NamedTuple):
    inputs: tuple[Signal, ...]
    parameters: tuple[Signal, ...]
    states: tuple[Signal, ...]
    outputs: tuple[Output, ...]

    @property
    def read(self) -> tuple[Signal, ...]:
        return *self.inputs, *self.parameters, *self.states

    @property
    def written(self) -> tuple[Signal, ...]:
        return *self.outputs, *self.states


class Successor(System):
    """A system whose program will replace one that has the `earlier` formats."""

    earlier: Interface

    @classmethod
    def of(cls, system: System, old: Program) -> Self:
        earlier = Interface(old.inputs, old.parameters, old.states, old.outputs)
        return cls(**{key: getattr(system, key) for key in System.model_fields}, earlier=earlier)


def same_unit(one: str, other: str) -> bool:
    """Filling in a unit that was left empty changes nothing."""
    return not (one and other) or spelled(one) == spelled(other)


def _predecessor(signal: Variable | Result, earlier: Sequence[Kept]) -> Kept | None:
    old = next((each for each in earlier if each.name == signal.name), None)
    agrees = old and same_unit(old.unit, signal.unit) and signal.resolution in (None, old.scale)
    return old if agrees else None


def _holds(old: Signal, low: float, high: float) -> bool:
    return max(old.offset - low, high - old.offset) <= CODE_PEAK * old.scale


def _decimal(at_most: float) -> float:
    return float(f"1e{math.floor(math.log10(at_most) + 1e-9)}")


def _offset(name: str, low: float, high: float, scale: float) -> float:
    """0, unless the range is too narrow for its distance from 0."""
    if max(-low, high) <= CODE_PEAK * scale:
        return 0.0
    if high - low > 1.9 * CODE_PEAK * scale:
        raise InputError(
            f"{name!r} spans {low:.6g} to {high:.6g}, which is too many steps of {scale:g} for "
            "32 bits: narrow its range, or coarsen its resolution or tolerance"
        )
    return float(f"{round((low + high) / 2 / scale) * scale:.15g}")


def _variable(variable: Variable, counts: float, earlier: Sequence[Signal]) -> Signal:
    low, high = variable.low, variable.high
    extent = high - low or abs(high) or 1.0
    if not 1 / EXTREME < extent < EXTREME:
        raise InputError(f"{variable.name!r} spans {low:.6g} to {high:.6g}: give it another unit")
    scale = variable.resolution or _decimal(extent / counts)
    old = _predecessor(variable, earlier)
    # Nothing is wired to a state, and a coarse one drifts.
    if old and _holds(old, low, high) and (counts != STATE_COUNTS or old.scale < 11 * scale):
        scale, offset = old.scale, old.offset
    else:
        offset = _offset(variable.name, low, high, scale)
    first, last, default = (
        math.floor((value - offset) / scale + 0.5)
        for value in (low, high, min(max(variable.default, low), high))
    )
    return Signal(
        name=variable.name,
        unit=variable.unit,
        scale=scale,
        offset=offset,
        low=first,
        high=last,
        default=default,
    )


def _output(result: Result, span: float, low: float, high: float, old: Output | None) -> Output:
    tolerance = result.tolerance or max(DEFAULT_TOLERANCE * span, result.resolution or 0)
    if old and old.scale > tolerance and not result.resolution:
        old = None
    low, high = (
        low if result.low is None else result.low,
        high if result.high is None else result.high,
    )
    if old:
        least = old.in_units(old.low) if result.low is None else low
        most = old.in_units(old.high) if result.high is None else high
        # Ranges are rounded inwards, so one that reaches less than a code further is the same.
        if least - old.scale < low and high < most + old.scale and least <= most:
            low, high = least, most
    fine = _decimal(min(span / OUTPUT_COUNTS, tolerance / COUNTS_PER_TOLERANCE))
    safe = result.safe
    if safe is None:
        # The limits decide, not the model, so that retraining does not move it.
        safe = max(min(0.0, result.high or 0.0), result.low or -math.inf)
        if max(high - safe, safe - low) > CODE_PEAK / 10 * (result.resolution or fine):
            safe = min(max(safe, low), high)
    low, high = min(low, safe), max(high, safe)
    scale = result.resolution or max(fine, 10 * _decimal((high - low) / CODE_PEAK or fine / 10))
    if old and _holds(old, low, high):
        scale, offset = old.scale, old.offset
    else:
        offset = _offset(result.name, low, high, scale)
    # Rounding inwards keeps the output within a limit that lies between two codes.
    first, last = (
        math.ceil((low - offset) / scale - 1e-6),
        math.floor((high - offset) / scale + 1e-6),
    )
    if first > last:
        first = last = round((low - offset) / scale)
    return Output(
        name=result.name,
        unit=result.unit,
        scale=scale,
        offset=offset,
        low=first,
        high=last,
        default=min(max(round((safe - offset) / scale), first), last),
        tolerance=tolerance,
    )


def spans(on_rows: Floats, on_box: Span) -> Floats:
    """Each output's span. One that never moves is judged by its size."""
    size = np.maximum(abs(on_box.low), abs(on_box.high))
    widths = on_box.high - on_box.low
    span = np.ptp(on_rows, axis=0) if len(on_rows) else widths
    span = np.where(span > 1e-12 * size, span, widths)
    return np.where(span > 1e-12 * size, span, np.where(size > 0, size / 100, 1.0))


def choose_interface(system: System, output_spans: Floats, room: Room, counts: float) -> Interface:
    """An output gets its proved range, so that it never saturates, unless that is absurdly wide."""
    proved, working = (
        np.array(span)[:, : len(output_spans)] for span in (room.proved, room.working)
    )
    usable = np.ptp(proved, axis=0) <= PROVED_SLACK * np.ptp(working, axis=0)
    working = np.where(usable, proved, working)
    ranges = zip(system.outputs, output_spans.tolist(), working.T.tolist(), strict=True)
    old = system.earlier if isinstance(system, Successor) else Interface((), (), (), ())
    return Interface(
        tuple(_variable(variable, counts, old.inputs) for variable in system.inputs),
        tuple(_variable(variable, counts, old.parameters) for variable in system.parameters),
        tuple(_variable(variable, STATE_COUNTS, old.states) for variable in system.states),
        tuple(
            _output(result, span, low, high, _predecessor(result, old.outputs))
            for result, span, (low, high) in ranges
        ),
    )
