"""Emulated targets behind a serial port."""
