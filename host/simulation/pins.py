"""A stepper whose signals pass through an emulated board's own timer, drivers and pins."""

from collections.abc import Callable

import numpy as np

from codegen.arrays import Floats, Ints
from codegen.errors import CheckError
from codegen.host.emulator.rig import Rig
from codegen.host.emulator.rig.bench import Bench
from codegen.host.loop import Snapshot
from codegen.program import interpreter
from codegen.program.program import Program
from codegen.program.signals import decode, defaults, encode
from codegen.targets.mailbox import FAULT_MEANINGS, Command, Fault, Mode


class PinStepper:
    """Each episode powers a new board up. Its steps are checked against the interpreter, on the
    codes that it sampled. An output with no binding is read over the link."""

    def __init__(self, program: Program, new_rig: Callable[[], Rig], parameters: Floats) -> None:
        self._program, self._new_rig = program, new_rig
        self._parameters = encode(program.parameters, parameters)

    def start(self) -> None:
        self._bench = Bench(self._new_rig())
        self._bench.loop.arm(Command.ARM, 0, self._parameters)
        self._states, self._steps = defaults(self._program.states), 0

    def step(self, inputs: Floats) -> tuple[Floats, Ints]:
        program, bench = self._program, self._bench
        names = [signal.name for signal in program.inputs]
        bench.rig.sense(dict(zip(names, inputs[0], strict=True)))
        while True:
            if bench.rig.wiring.host_inputs:
                bench.loop.feed(defaults(program.outputs), encode(program.inputs, inputs[0]))
            bench.next_step()
            if (snapshot := bench.loop.read()).mode != Mode.STARTING:
                break
        self._check(snapshot)
        self._steps += 1
        at_pins, linked = bench.rig.outputs(), decode(program.outputs, snapshot.outputs)
        values = [at_pins.get(each.name, linked[i]) for i, each in enumerate(program.outputs)]
        return np.array([values]), np.array([snapshot.status])

    def _check(self, snapshot: Snapshot) -> None:
        program = self._program
        if snapshot.mode != Mode.RUNNING:
            reasons = "; ".join(FAULT_MEANINGS[fault] for fault in snapshot.faults)
            if Fault.LOST_SENSOR in snapshot.faults:
                reasons += f" for {program.inputs[snapshot.lost_input - 1].name}"
            raise CheckError(f"step {self._steps}: the board made its outputs safe: {reasons}")
        outputs, self._states, status = interpreter.step(
            program, snapshot.inputs[None], self._parameters, self._states
        )
        if status[0] != snapshot.status or (outputs[0] != snapshot.outputs).any():
            raise CheckError(
                f"step {self._steps}: the board's outputs differ from the interpreter's on the "
                "inputs that it sampled. Run `codegen verify`"
            )
