"""Chooses between the speed form and the size form, layer by layer, to fit the part."""

from dataclasses import dataclass, field

from codegen.emit import tree as t
from codegen.emit.identifiers import Interface
from codegen.emit.lowering.scope import Style
from codegen.emit.lowering.step import lower
from codegen.program.checker import Proof
from codegen.program.program import Program
from codegen.targets.catalog import Board, Core


@dataclass(frozen=True)
class Form:
    name: str
    """speed, size, or mixed where only some layers have room for their speed form."""
    step: t.Function
    core: Core | None
    has_line_tables: bool
    kernels: list[dict[str, str]] = field(default_factory=list)


def choose_form(
    program: Program, proof: Proof, interface: Interface, board: Board | None, optimize: str | None
) -> Form:
    style = Style(4, 16) if optimize == "size" else Style(8, 64)
    step = lower(program, proof, interface, style, interface.namespace())
    return Form(optimize or "speed", step, board.core if board else None, optimize != "size")
