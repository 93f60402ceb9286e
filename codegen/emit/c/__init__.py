"""The C emitter and its tuned kernels."""
