"""Jinja2 templates: the layout of emitted files."""
