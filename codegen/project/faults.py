"""What is wrong with a project file, in the terms of the TOML that its author typed."""

import difflib
import re
from typing import Any

from pydantic import BaseModel, ValidationError

Place = tuple[int | str, ...]

_HABITS = {
    r'"[^"]*\\': "Write a path with /, or between single quotes.",
    r"\b(True|False)\b": "Write true and false in lower case.",
    r"=\s*-?\d+,\d": "Write a number with a decimal point.",
    r"=\s*[^\W\d]": "Put text between double quotes.",
}
_LONGEST_QUOTE = 200


def syntax_fault(error: Exception, text: str) -> str:
    if not (place := re.search(r"at line (\d+)", str(error))):
        return str(error)
    line = text.split("\n")[int(place[1]) - 1].strip()[:_LONGEST_QUOTE]
    hint = next((hint for habit, hint in _HABITS.items() if re.search(habit, line)), "")
    return f"{error}: `{line}`. {hint}".rstrip()


def key_fault(error: ValidationError, model: type[BaseModel]) -> str:
    # A misspelt key also makes the right one seem missing, so it is reported first.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place, given = fault["loc"], fault["input"]
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        place, message = place[:-1], _unknown(str(place[-1]), place[:-1], model.model_json_schema())
    elif place == ("format",):
        is_newer = isinstance(given, int) and given > 1
        advice = "install a newer one" if is_newer else "write format = 1"
        message = f"this release of codegen reads format 1: {advice}"
    elif fault["type"] == "tuple_type" and isinstance(given, dict):
        message = f"this is a list of tables: begin each with [[{'.'.join(_names(place))}]]"
    elif fault["type"] == "tuple_type":
        message = "this is a list: put its items between [ and ]"
    where = "".join(f"#{key + 1} " if isinstance(key, int) else f"{key} " for key in place)
    return f"{where.rstrip()}: {message}" if where else message


def _unknown(key: str, place: Place, schema: dict[str, Any]) -> str:
    known = _keys_at(place, schema)
    near = difflib.get_close_matches(key, known, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"The keys are {', '.join(known)}."
    if key in schema["properties"]:
        hint += f" The project's own {key} goes at the top of the file, above the first [table]."
    return f"unknown key {key!r}. {hint}"


def _names(place: Place) -> list[str]:
    return [key for key in place if isinstance(key, str)]


def _keys_at(place: Place, schema: dict[str, Any]) -> list[str]:
    """The keys that are allowed in the table at a place."""
    table = schema
    for key in _names(place):
        field = table["properties"][key]
        options = [field, field.get("items", {}), *field.get("anyOf", [])]
        reference = next(option["$ref"] for option in options if "$ref" in option)
        table = schema["$defs"][reference.rpartition("/")[2]]
    return list(table["properties"])
