"""The PC side of a target: toolchain, link and emulators."""
