"""blark's grammar of IEC 61131-3, as an outside judge of our Structured Text."""

import re

from blark.parse import parse_source_code

_LIST = re.compile(r"(:= \[\s*-?\d+)(?:,\s+-?\d+)+(,\s+-?\d+\];)")


def parse_with_blark(text):
    """Raises if the text is refused.

    blark's time grows with the cube of a list's length, so a table keeps only its two ends.
    """
    result = parse_source_code(_LIST.sub(r"\1\2", text))
    if result.exception:
        raise result.exception
    blocks = [child for child in result.tree.children if child is not None]
    assert len(blocks) == text.count("\nEND_FUNCTION") + text.count("\nVAR_GLOBAL")
