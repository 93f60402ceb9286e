"""What is said about a program beside its code: `NAME.json`, and the signal lists in comments."""

import json
from collections.abc import Mapping

from codegen.emit.identifiers import Interface, Port
from codegen.program.program import Program
from codegen.program.signals import Output, Signal
from codegen.program.status import FIRST_USER_BIT, MEANINGS
from codegen.version import VERSION

FORMAT = 1


def manifest(
    program: Program, interface: Interface, target: str, form: Mapping[str, object]
) -> str:
    flags = [
        {"name": str(status.name).lower(), "bit": status.bit_length() - 1, "meaning": meaning}
        for status, meaning in MEANINGS.items()
    ]
    content = {
        "format": FORMAT,
        "generator": f"codegen {VERSION}",
        "name": program.name,
        "hash": program.hash,
        "target": target,
        **form,
        "period": program.period,
        "inputs": [_signal(port) for port in interface.inputs],
        "outputs": [
            _output(*pair) for pair in zip(interface.outputs, program.outputs, strict=True)
        ],
        "parameters": [
            _signal(port) | {"default": port.signal.in_units(port.default)}
            for port in interface.parameters
        ],
        "status": flags,
        "flags": [
            {"name": name, "identifier": identifier, "bit": FIRST_USER_BIT + number}
            for number, (name, identifier) in enumerate(
                zip(program.flags, interface.flags, strict=True)
            )
        ],
    }
    return json.dumps(content, indent=2) + "\n"


def _signal(port: Port) -> dict[str, object]:
    signal = port.signal
    return {
        "name": signal.name,
        "identifier": port.identifier,
        "unit": signal.unit,
        "scale": signal.scale,
        "offset": signal.offset,
        "min": signal.in_units(signal.low),
        "max": signal.in_units(signal.high),
    }


def _output(port: Port, output: Output) -> dict[str, object]:
    return _signal(port) | {
        "safe": output.in_units(output.default),
        "tolerance": output.tolerance,
        "error_on_rows": output.error_on_rows,
        "error_measured": output.error_measured,
        "error_bound": output.error_bound,
        "no_bound_reason": output.no_bound_reason or None,
    }


def describe(signal: Signal) -> str:
    """A signal's name, range and scale, and an output's errors, in sentences."""
    unit = f" {signal.unit}" if signal.unit else ""
    offset = f" {'-' if signal.offset < 0 else '+'} {abs(signal.offset)!r}" if signal.offset else ""
    text = (
        f"{signal.name}: {signal.in_units(signal.low):.9g} to {signal.in_units(signal.high):.9g}"
        f"{unit}. Value = code * {signal.scale!r}{offset}, for codes {signal.low} to {signal.high}."
    )
    if not isinstance(signal, Output):
        return text
    if signal.error_bound is not None:
        bound = (
            f"Proved error bound, for one step within the ranges: {signal.error_bound:.3g}{unit}"
        )
    else:
        bound = f"No proved error bound: {signal.no_bound_reason.rstrip('.') or 'none is stored'}"
    return (
        f"{text} Safe value {signal.in_units(signal.default):.9g}{unit}. Worst error found against "
        f"the float model: {signal.error_on_rows:.3g}{unit} where the tolerance of "
        f"{signal.tolerance:.3g} applies, {signal.error_measured:.3g} anywhere in range. {bound}."
    )
