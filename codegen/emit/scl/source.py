"""Assembles the one external source that TIA Portal imports."""

import numpy as np

from codegen.emit import usage
from codegen.emit.identifiers import Interface
from codegen.emit.layout import render
from codegen.emit.lowering.scope import Style
from codegen.emit.lowering.step import lower
from codegen.emit.manifest import describe
from codegen.emit.scl import tables as scl_tables
from codegen.emit.scl.printer import Printer
from codegen.plc import support
from codegen.program.checker import Proof
from codegen.program.program import Program
from codegen.program.status import FIRST_USER_BIT, MEANINGS, Status
from codegen.targets import mailbox

BYTE_ORDER_MARK = "\ufeff"
TEMPORARY_WORDS = 256
"""More scratch than this goes in the instance: an interrupt OB has 6 kB of temporary memory."""
_UNROLLING = {"speed": (8, 64), "size": (2, 8)}


def scl_source(program: Program, proof: Proof, interface: Interface, optimize: str) -> str:
    style = Style(
        *_UNROLLING[optimize],
        has_64_bits=False,
        has_pointers=False,
        table_bytes=scl_tables.BLOCK_BYTES,
    )
    names = interface.namespace()
    functions = usage.functions(lower(program, proof, interface, style, names))
    tables = scl_tables.Tables(program.name, functions)
    printer = Printer(program.name, tables, names)
    *routines, step = [printer.code(function) for function in functions]
    text = render(
        "scl/source.scl.j2",
        name=program.name,
        program=program,
        form=optimize,
        hash32=program.hash32,
        mailbox=mailbox,
        inputs=interface.inputs,
        outputs=interface.outputs,
        parameters=interface.parameters,
        states=interface.states,
        tables=tables,
        prime=scl_tables.CHECKSUM_PRIME,
        factor=scl_tables.CHECKSUM_FACTOR,
        support=[support.source(block, program.name) for block in sorted(printer.support)],
        routines=routines,
        step=step,
        has_static_buffers=sum(step.buffers.values()) > TEMPORARY_WORDS,
        has_static_scalars=len(step.scalars) > TEMPORARY_WORDS,
        describe=describe,
        real=_real,
        single=_single,
        meanings=MEANINGS,
        first_user_bit=FIRST_USER_BIT,
        Status=Status,
    )
    return BYTE_ORDER_MARK + text.replace("\n", "\r\n")


def _real(value: float) -> str:
    """An LReal literal, which needs a point even before an exponent."""
    digits, _, exponent = repr(float(value)).partition("e")
    return (digits if "." in digits else f"{digits}.0") + (f"E{exponent}" if exponent else "")


def _single(value: float) -> str:
    """The Real nearest to the value, as a literal."""
    limits = np.finfo(np.float32)
    held = 0.0 if abs(value) < limits.tiny else np.clip(value, float(limits.min), float(limits.max))
    return _real(float(f"{np.float32(held):.9g}"))
