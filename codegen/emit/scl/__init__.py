"""The SCL emitter."""
