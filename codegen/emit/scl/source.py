"""Assembles the one external source that TIA Portal imports."""

from codegen.emit.identifiers import Interface
from codegen.emit.layout import render
from codegen.emit.scl.control import ControlPins
from codegen.emit.scl.core import Core
from codegen.emit.scl.selftest import self_test_words
from codegen.program.checker import Proof
from codegen.program.program import Program
from codegen.project.plc import PlcSettings
from codegen.targets import mailbox

BYTE_ORDER_MARK = "\ufeff"
WORK_PER_SCAN = 5000
"""Half of the default watchdog's 150 ms, at a guess of 15 us for each unit of work."""


def scl_source(
    program: Program, proof: Proof, interface: Interface, optimize: str, plc: PlcSettings
) -> tuple[str, dict[str, int]]:
    """The text, and what the manifest says of it."""
    budget, names = plc.work_per_scan or WORK_PER_SCAN, interface.namespace()
    core = Core(program, proof, interface, names, optimize, budget, in_data_blocks=True)
    text = render(
        "scl/source.scl.j2",
        **core.context,
        hash32=program.hash32,
        mailbox=mailbox,
        control=ControlPins(interface),
        test_words=self_test_words(program, plc.self_test_vectors),
    )
    return BYTE_ORDER_MARK + text.replace("\n", "\r\n"), core.facts
