"""Units as tables state them. They are labels: no number is ever converted."""

import re
import unicodedata

_SYMBOL = (
    r"(?:[mkcnµμuhMG]?(?:m|s|N|Nm|Pa|V|A|W|g|Hz|bar|l|J|rad|Ω|ohm)|K|deg[CF]?|°[CF]?|rpm|psi|sec"
    r"|min|h|%)(?:\^?[23²³])?"
)
_KNOWN = re.compile(rf"(?:{_SYMBOL}|1(?=/))(?:[/*·.]{_SYMBOL})*", re.IGNORECASE)
_ENCLOSED = re.compile(r"(.*?)\s*(?:\[([^\[\]]*)\]|\(([^()]*)\))")
_AFTER = re.compile(r"(.+) (?:/|in) (\S+)")
_SPELLINGS = {"°": "deg", "μ": "u", "sec": "s", "^": "", "*": "", "·": "", " ": ""}
SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}


def is_unit(cell: str) -> bool:
    """Whether a cell below a header looks like a unit."""
    enclosed = _ENCLOSED.fullmatch(cell := cell.strip())
    return cell in ("", "-") or bool(_KNOWN.fullmatch(cell) or (enclosed and not enclosed[1]))


def unit_in(cell: str) -> str:
    """The unit in a cell of the row of units."""
    enclosed = _ENCLOSED.fullmatch(cell := cell.strip())
    unit = cell[1:-1].strip() if enclosed and not enclosed[1] else cell
    return "" if unit == "-" else unit


def name_and_unit(heading: str) -> tuple[str, str]:
    """Splits `force [N]`, `force (N)` and `force / N`, but not `x[0]` or `force (left)`."""
    if (found := _ENCLOSED.fullmatch(heading)) and found[1]:
        square = found[2] is not None and not re.fullmatch(r"\s*[+-]?\d+\s*", found[2])
        if square or _KNOWN.fullmatch((found[3] or "").strip()):
            return found[1], unit_in(found[2] or found[3] or "")
    if (found := _AFTER.fullmatch(heading)) and _KNOWN.fullmatch(found[2]):
        return found[1], found[2]
    return heading, ""


def spelled(unit: str) -> str:
    """One spelling for each unit."""
    unit = unicodedata.normalize("NFKC", unit)
    for written, plain in _SPELLINGS.items():
        unit = unit.replace(written, plain)
    # Case matters only where it tells milli from mega.
    return unit if re.match(r"M(?!M|IN|in)\w", unit) else unit.lower()


def clash(one: str, other: str) -> bool:
    """Whether both are known units, and differ. "N" and "newton" may well be the same."""
    return bool(_KNOWN.fullmatch(one) and _KNOWN.fullmatch(other)) and spelled(one) != spelled(
        other
    )
