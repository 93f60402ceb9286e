"""A program's emitted files: building them, verifying them, and keeping them current."""
