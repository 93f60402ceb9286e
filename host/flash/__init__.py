"""Putting an image on a board, by each board's usual routes (docs/flashing.md)."""
