"""An emulated board with its sensors, actuators and drive wired up as its bindings say."""

from codegen.host.emulator.rig.harness import Rig, World

__all__ = ["Rig", "World"]
