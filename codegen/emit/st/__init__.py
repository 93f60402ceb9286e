"""The emitter of plain IEC 61131-3 Structured Text. It respells the SCL emitter's blocks."""
