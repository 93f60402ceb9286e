"""Small programs that follow the contract for emitted C, and firmware built round them."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from codegen.host import build
from codegen.targets.catalog import BOARDS

HASH32 = 0xC0DE_1234
each_board = pytest.mark.parametrize("board", BOARDS)

HEADER = """
#ifndef {NAME}_H
#define {NAME}_H
#include <stdint.h>
#define {NAME}_HASH32 0x{hash32:08X}u
#define {NAME}_INPUT_COUNT {inputs}
#define {NAME}_OUTPUT_COUNT {outputs}
#define {NAME}_PARAMETER_COUNT 2
typedef struct {{ int32_t h; struct {{ int32_t gain, offset; }} parameters; }} {name}_state;
typedef struct {{ int32_t x[{inputs}]; }} {name}_inputs;
typedef struct {{ int32_t y[{outputs}]; }} {name}_outputs;
void {name}_init({name}_state *state);
uint32_t {name}_step({name}_state *state, const {name}_inputs *in, {name}_outputs *out);
#endif
"""
SOURCE = """
#include "{name}.h"
{prelude}
void {name}_init({name}_state *state) {{ *state = ({name}_state){{0, {{3, -1}}}}; }}
uint32_t {name}_step({name}_state *state, const {name}_inputs *in, {name}_outputs *out)
{{
    {body}
}}
"""
FILTER = """
    state->h = (int32_t)((uint32_t)(state->h >> 1) + (uint32_t)in->x[0]);
    out->y[0] = in->x[0];
    out->y[1] = state->h;
    out->y[2] = (int32_t)((uint32_t)in->x[0] * state->parameters.gain + state->parameters.offset);
    return (uint32_t)in->x[0] & 0x80000001u;
"""
"""Gives x; h = h/2 + x; gain x + offset; and two bits of x as the status."""

_scratch = TemporaryDirectory()


def write_program(folder, body=FILTER, name="demo", inputs=1, outputs=3, prelude=""):
    folder.mkdir(parents=True, exist_ok=True)
    fields = {"name": name, "NAME": name.upper(), "inputs": inputs, "outputs": outputs}
    (folder / f"{name}.h").write_text(HEADER.format(hash32=HASH32, **fields))
    (folder / f"{name}.c").write_text(SOURCE.format(body=body, prelude=prelude, **fields))
    return [folder / f"{name}.c"]


def build_program(board, folder, body=FILTER, name="demo", toolchain=None, **shape):
    sources = write_program(folder, body, name, **shape)
    return build.build_firmware(board, sources, name, folder / "out", toolchain)


@cache
def filter_firmware(board):
    return build_program(board, Path(_scratch.name) / board)


def build_edited(board, folder, monkeypatch, file, old, new):
    """The filter, in a copy of the firmware with one edit."""
    copy = shutil.copytree(build.FIRMWARE, folder / "firmware")
    text = (copy / file).read_text()
    assert old in text
    (copy / file).write_text(text.replace(old, new))
    monkeypatch.setattr(build, "FIRMWARE", copy)
    return build_program(board, folder)


@contextmanager
def qemu_port(image):
    """The serial port of QEMU's stm32vldiscovery, which runs the image."""
    machine = "qemu-system-arm -M stm32vldiscovery -nic none -display none -monitor none"
    command = [*machine.split(), "-serial", "pty", "-kernel", image]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as qemu:
        try:
            yield next(word for word in qemu.stdout.readline().split() if os.sep in word)
        finally:
            qemu.kill()
