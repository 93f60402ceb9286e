"""Names for the nodes that were given none, for messages and the emitted code."""

import re
from collections.abc import Mapping, Sequence

from codegen.graph import nodes

OTHERS = "others"
INPUT_ROUNDING, OUTPUT_ROUNDING = "input rounding", "output rounding"
"""Sources of error that are named like stages."""


def label(names: Sequence[str]) -> str:
    """One name for what computes these signals. Those of a numbered series go by its stem."""
    if len(set(names)) > 1:
        names = [re.sub(r"(?<=[^\d_])_?\d+$", "", name) for name in names]
    names = list(dict.fromkeys(names))
    return " and ".join(names if len(names) <= 2 else [names[0], OTHERS])


def inherited(graph: nodes.Graph, known: Mapping[int, str], unread: str = "") -> list[str]:
    """Each node's stage: its own, or else its first reader's. `known` stands for later readers."""
    stages, found = dict(known), []
    for number, node in reversed(list(enumerate(graph.nodes))):
        found.append(stage := node.stage or stages.get(number, unread))
        if stage:
            stages |= dict.fromkeys(node.args, stage)
    return found[::-1]
