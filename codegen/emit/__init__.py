"""Spells a proved program as C or SCL. `files.emit_files` is the way in."""
