"""The bracketing of arithmetic, which C and SCL share."""

from collections.abc import Callable

from codegen.emit import tree as t

_RANKS = {"+": 1, "-": 1, "*": 2}


def infix(node: t.Binary, spell: Callable[[t.Expression], str]) -> str:
    """A sum, difference or product, evaluated in the tree's own order."""
    rank = _RANKS[node.operator]

    def side(operand: t.Expression, is_right: bool) -> str:
        if isinstance(operand, t.Binary) and operand.operator in _RANKS:
            needs_brackets = _RANKS[operand.operator] < rank + is_right
        else:
            needs_brackets = is_right and isinstance(operand, t.Number) and operand.value < 0
        text = spell(operand)
        return f"({text})" if needs_brackets or (is_right and text[0] == "-") else text

    return f"{side(node.left, False)} {node.operator} {side(node.right, True)}"
