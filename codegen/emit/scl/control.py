"""The pins of the commissioning block. Ours keep their names, and a signal gives way to them."""

from codegen.emit.identifiers import Interface, Namespace
from codegen.program.status import FIRST_USER_BIT, MEANINGS

_OWN = """
    enable manual start valid error busy done hash wrongPeriod settingInvalid measuredPeriod
    periodTolerance startedHash isRunning isTimed mustReset hasResult clock elapsed isStarting
    clockCopy isFresh isInvalid PROGRAM_HASH INVALID_CODE STEP_PERIOD
"""


class ControlPins:
    def __init__(self, interface: Interface) -> None:
        self.bits = {_camel_case(str(status.name)): int(status) for status in MEANINGS}
        own = {word.lower() for word in (*_OWN.split(), *self.bits)}
        names = Namespace(own)
        self.signals: dict[str, str] = {}
        """By the identifier that the other blocks use."""
        for kind, ports in (("input", interface.inputs), ("output", interface.outputs)):
            for word in (port.identifier for port in ports):
                self.signals[word] = names.claim(f"{word}_{kind}" if word.lower() in own else word)
        self.manual = {
            p.identifier: names.claim(f"manual_{p.identifier}") for p in interface.outputs
        }
        for bit, flag in enumerate(interface.flags, FIRST_USER_BIT):
            self.bits[names.claim(f"flag_{flag}")] = 1 << bit


def _camel_case(name: str) -> str:
    first, *rest = name.lower().split("_")
    return first + "".join(map(str.title, rest))
