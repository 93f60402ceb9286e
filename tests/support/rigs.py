"""A small program with a control loop on each board, and emulated machines wired to it."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from support.firmware import write_program

from codegen.host.build import build_firmware
from codegen.host.emulator.rig import Rig
from codegen.host.emulator.rig.bench import Bench
from codegen.host.image import Image
from codegen.host.wiring import wire
from codegen.program.program import Program
from codegen.program.signals import Output, Signal
from codegen.project.bindings import BoardEntry
from codegen.targets.mailbox import Command, Mode

PERIOD, WATCHDOG = 0.005, 0.03
HANG = -1
"""As `work`, it stops the core with its interrupts masked. Any other value is so many loops."""
NOTHING = np.zeros(0, dtype=np.int64)
PROGRAM = Program(
    name="demo",
    inputs=(
        Signal(name="level", scale=0.001, low=0, high=10_000),
        Signal(name="work", scale=1, low=HANG, high=2**30),
    ),
    outputs=(
        Output(name="flow", scale=0.001, low=0, high=10_000, default=2_500),
        Output(name="valve", scale=1, low=-1, high=1),
        Output(name="speed", scale=0.001, low=-5_000, high=5_000),
    ),
    operations=(),
    result=0,
)
SAFE = {"flow": 2.5, "valve": 0.0, "speed": 0.0}
BODY = """
    if (in->x[0] == INT32_MIN || in->x[1] == INT32_MIN) {
        *out = (demo_outputs){{2500, 0, 0}};
        return 8;
    }
    if (in->x[1] < 0) {
        fw_interrupts_hold();
    }
    for (volatile uint32_t i = 0; i < (uint32_t)in->x[1]; i++) {
    }
    out->y[0] = in->x[0];
    out->y[1] = in->x[0] > 5000 ? 1 : -1;
    out->y[2] = in->x[0] - 5000 + state->parameters.offset + 1;
    return (uint32_t)++state->h << 16;
"""
"""flow = level; valve = its side of 5; speed = level - 5. The status counts the steps."""
USER_CODE = """
static int32_t latest, bias;
void begin(void) { bias = -7; }
bool read_work(int32_t *raw) { *raw = 0; return true; }
bool read_back(int32_t *raw) { *raw = latest; return true; }
void write_speed(int32_t raw) { latest = raw + bias; }
"""
PINS = {
    "lpc1768": {"adc": "p19", "pwm": "p21", "up": "p5", "down": "p30", "switch": "p8"},
    "stm32f103": {"adc": "PB1", "pwm": "PA3", "up": "PB12", "down": "PA5", "switch": "PC13"},
    "s3c2410": {"adc": "AIN5", "pwm": "GPB2", "up": "GPB7", "down": "GPG9", "switch": "GPF0"},
}
_scratch = TemporaryDirectory()
FOLDER = Path(_scratch.name)
(FOLDER / "user.c").write_text(USER_CODE)


def bindings(board, variant="alone"):
    """`level` comes from an ADC ("alone"), the host ("hosted") or a CANopen drive ("drive")."""
    pins = PINS[board]
    level = {
        "alone": {"adc": pins["adc"], "raw": (0.6, 3.0), "value": (0, 10)},
        "hosted": {"host": True},
        "drive": {"canopen": 0x606C, "raw": (-1000, 1000), "value": (0, 10)},
    }[variant]
    speed = {"canopen": 0x60FF} if variant == "drive" else {"function": "write_speed"}
    entry = {
        "run_switch": pins["switch"],
        "watchdog": WATCHDOG,
        "pwm_hz": 2000,
        "sources": ["user.c"],
        "setup": "begin",
        "inputs": [
            {"name": "level", **level},
            {"name": "work", "function": "read_work", "raw": (0, 1), "value": (0, 1)},
        ],
        "readings": [{"name": "echo", "function": "read_back", "raw": (0, 1), "value": (0, 1)}],
        "outputs": [
            {"name": "flow", "pwm": pins["pwm"], "value": (0, 10)},
            {"name": "valve", "gpio": pins["up"], "value": (1, 0)},  # Active low.
            {"name": "valve", "gpio": pins["down"], "value": (0, -1)},
            {"name": "speed", **speed, "raw": (-3000, 3000), "value": (-5, 5)},
        ],
    }
    if board == "lpc1768":
        entry["outputs"].append({"name": "flow", "dac": "p18", "raw": (0, 3), "value": (0, 10)})
    if variant == "drive":
        mcp2515 = {"chip_select": "GPG2", "crystal_hz": 16_000_000} if board == "s3c2410" else {}
        ramp = {"index": 0x6083, "value": 1234}
        entry["drive"] = {"node": 5, "bitrate": 500_000, "settings": [ramp], **mcp2515}
        entry["readings"].append(
            {"name": "torque", "canopen": 0x6077, "type": "i16", "raw": (0, 1000), "value": (0, 1)}
        )
        entry["readings"].append(
            {"name": "turns", "canopen": 0x6064, "raw": (0, 4096), "value": (0, 1)}
        )
    return entry


def wired(board, entry, period=PERIOD):
    return wire(BoardEntry.model_validate(entry), PROGRAM, period, board, FOLDER)


def build_wired(wiring, folder, toolchain=None):
    prelude = "uint32_t fw_interrupts_hold(void);"
    sources = write_program(folder, BODY, inputs=2, prelude=prelude)
    return build_firmware(wiring.target, sources, "demo", folder / "out", toolchain, wiring)


@cache
def loop_firmware(board, variant="alone"):
    wiring = wired(board, bindings(board, variant))
    firmware = build_wired(wiring, FOLDER / board / variant)
    return wiring, firmware.bin.read_bytes(), Image(firmware.elf).symbols


def new_rig(board, variant="alone"):
    return Rig(*loop_firmware(board, variant))


def steps_until(bench, mode, most=200):
    for _ in range(most):
        bench.next_step()
        if (snapshot := bench.loop.read()).mode == mode:
            return snapshot
    raise AssertionError(f"the loop is {snapshot.mode.name}, with {snapshot.faults!r}")


def running(rig):
    """Armed by the host, with `level` at 8."""
    rig.sense({"level": 8})
    bench = Bench(rig)
    bench.loop.arm(Command.ARM, 0, NOTHING)
    if rig.wiring.host_inputs:
        bench.loop.feed(np.zeros(3, int), np.array([8000, 0]))
    steps_until(bench, Mode.RUNNING)
    return bench


def is_at(rig, values):
    """Within a count of the coarsest converter."""
    return all(abs(value - values[name]) < 0.015 for name, value in rig.outputs().items())


def seconds_until_safe(rig, most=1.0):
    clock = rig.chip.clock
    start = clock.seconds
    while not is_at(rig, SAFE):
        assert clock.seconds - start < most, f"still at {rig.outputs()}"
        rig.chip.run_for(clock.next_alarm - clock.seconds if rig.chip.at_rest else 0)
    return clock.seconds - start
