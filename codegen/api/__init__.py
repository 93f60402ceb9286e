"""The Python API. `project` is its face, and the folders beside it do the work."""
