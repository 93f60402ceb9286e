"""Renders the templates, and wraps generated lines."""

import textwrap
from functools import cache
from importlib.resources import files

import jinja2

from codegen.emit.identifiers import comment
from codegen.version import VERSION

WIDTH = 100


def wrapped(text: str, indent: str = "", hanging: str | None = None) -> list[str]:
    """The text in lines that fit the page, broken at spaces."""
    if len(indent) + len(text) <= WIDTH:
        return [indent + text]
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "    " if hanging is None else hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _remark(text: str, lead: str) -> str:
    return "\n".join(wrapped(comment(text), lead, lead))


def _read(name: str) -> str:
    return files("codegen.templates").joinpath(name).read_text(encoding="utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"comment": comment, "remark": _remark}
    return environment


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(version=VERSION, **context)
