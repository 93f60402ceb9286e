"""A small stateful project with a simulated machine, and a virtual PLC behind snap7's server."""

import shutil
import threading
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from snap7.server import Server
from snap7.type import SrvArea

from codegen import Project
from codegen.host.emulator.boards import CHIPS
from codegen.host.emulator.plc import VirtualPlc
from codegen.program.signals import defaults, limits
from codegen.program.vectors import answered

PERIOD = 0.05
SETTINGS = f"""
name = "tank"
period = {PERIOD}
controller = "controller.py"
plant = "plant.py"
"""
CONTROLLER = """
def control(c):
    setpoint, level = c.input("setpoint", 0, 100), c.input("level", 0, 100)
    gain = c.parameter("gain", 0, 4, default=1)
    steps = c.state("earlier", 0, 20000)
    c.update(steps, steps + 1)
    c.output("valve", gain * (setpoint - level), 0, 100, safe=0)
    c.output("steps", steps + 1, 0, 20001, safe=0, resolution=1, tolerance=1)
"""
PLANT = """
def machine():
    level = 0.0

    def world(outputs):
        nonlocal level
        level += 0.5 * (0.5 * outputs["valve"] - level)
        return {"level": level, "flow": 2 * outputs["valve"]}

    return world
"""
_scratch = TemporaryDirectory()


@cache
def _trained():
    folder = Path(_scratch.name)
    files = {"codegen.toml": SETTINGS, "controller.py": CONTROLLER, "plant.py": PLANT}
    for name, text in files.items():
        (folder / name).write_text(text)
    Project(folder).build("scl")
    return folder


def tank(folder):
    """The output `steps` counts the steps since a reset, so one that ran twice would show."""
    return Project(shutil.copytree(_trained(), folder / "tank"))


def emulated(project, target):
    image = project.folder / "build" / target / project.build(target).image
    return VirtualPlc(image) if target == "scl" else CHIPS[target](image.read_bytes())


def one_long_run(program, count):
    low, high = limits(program.inputs)
    inputs = np.random.default_rng(0).integers(low, high, (count, len(low)))
    parameters = np.tile(defaults(program.parameters), (count, 1))
    return answered(program, np.arange(count) == 0, parameters, inputs)


class S7Server(Server):
    """python-snap7's own server, which notes the size of each PDU."""

    def __init__(self):
        super().__init__(log=False)
        self.sizes, self.refuses = [], False

    def _process_request(self, request, client):
        answer = super()._process_request(request, client)
        self.sizes += [len(request), len(answer)]
        return answer

    def _handle_read_area(self, request, client):
        if self.refuses:  # As a CPU does without the PUT/GET permission.
            return self._build_error_response(request, 0x8104)
        return super()._handle_read_area(request, client)


@contextmanager
def s7_server(memory, block=5):
    """Gives the server, on loopback, and its address."""
    server = S7Server()
    server.register_area(SrvArea.DB, block, memory)
    server.start_to("127.0.0.1", 0)
    try:
        yield server, f"s7://127.0.0.1:{server.server_socket.getsockname()[1]}/{block}"
    finally:
        server.stop()


@contextmanager
def s7_plc(plc):
    """The server's data block is the PLC's mailbox, and the PLC scans on its own."""
    memory, ended = bytearray(plc.mailbox.size), threading.Event()

    def scan():
        plc.scan()
        plc.pass_time(0.005)
        memory[:] = plc.mailbox.read(0, len(memory))

    def cycle():
        while not ended.is_set():
            server.lock_area(SrvArea.DB, 5)
            plc.mailbox.write(0, bytes(memory))
            scan()
            server.unlock_area(SrvArea.DB, 5)
            time.sleep(0.002)

    memory[:] = plc.mailbox.read(0, len(memory))
    scan()
    with s7_server(memory) as (server, address):
        thread = threading.Thread(target=cycle)
        thread.start()
        try:
            yield server, address
        finally:
            ended.set()
            thread.join()
