"""The files that a program becomes on a target."""

from codegen.emit.c.forms import choose_form
from codegen.emit.c.source import c_files
from codegen.emit.identifiers import Interface
from codegen.emit.manifest import manifest
from codegen.emit.scl.source import scl_source
from codegen.errors import InputError
from codegen.program.checker import check
from codegen.program.program import Program
from codegen.targets.catalog import BOARDS, PLC, PORTABLE, TARGETS, require_target

OPTIMIZATIONS = ("speed", "size")


def emit_files(program: Program, target: str, optimize: str | None = None) -> dict[str, bytes]:
    """File names with their content. The same arguments always give the same bytes.

    Without `optimize`, each layer takes its speed form where that fits the part.
    """
    require_target(target, (*TARGETS, PORTABLE))
    if optimize not in (None, *OPTIMIZATIONS):
        raise InputError(f"cannot optimize for {optimize!r}: choose speed or size")
    proof, interface = check(program), Interface.of(program)
    kernels: list[dict[str, str]] = []
    if target == PLC:
        chosen = optimize or "speed"
        texts = {f"{program.name}.scl": scl_source(program, proof, interface, chosen)}
    else:
        form = choose_form(program, proof, interface, BOARDS.get(target), optimize)
        chosen, kernels = form.name, form.kernels
        texts = c_files(program, interface, target, form)
    texts[f"{program.name}.json"] = manifest(
        program,
        interface,
        target,
        {"files": sorted(texts), "optimize": optimize, "form": chosen, "kernels": kernels},
    )
    return {name: text.encode() for name, text in texts.items()}
