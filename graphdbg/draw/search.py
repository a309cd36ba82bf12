"""Finding nodes by name, module, operator or shape."""

from __future__ import annotations

import re

from graphdbg.draw.labels import facts_text
from graphdbg.draw.outline import Outline
from graphdbg.graph import Graph, Node
from graphdbg.graph.nodes import file_order


def search(graph: Graph, text: str, outline: Outline | None = None) -> list[Node]:
    """The nodes that match every word of `text`, whatever its case.

    A node of that very name comes first, then those whose operator is one of the words, then
    those whose operator holds one; and among equals, the earlier in the file.
    """
    words = re.sub(r",\s+", ",", text.lower()).split()
    if not words:
        return []
    found = [(node, _description(node, outline)) for node in graph.nodes]
    for word in words:
        # `layers.1` is not `layers.17`, and 64 is not 640 or 164.
        start, end = r"(?<!\d)" * word[0].isdigit(), r"(?!\d)" * word[-1].isdigit()
        matches = re.compile(start + re.escape(word) + end).search
        found = [pair for pair in found if word in pair[1] and matches(pair[1])]

    def rank(node: Node) -> tuple[bool, bool, bool, tuple[int, int]]:
        kind = node.op.type.lower()
        named = text.strip() in (node.name, node.output.name)
        return not named, kind not in words, not any(w in kind for w in words), file_order(node)

    return sorted((node for node, _ in found), key=rank)


def _description(node: Node, outline: Outline | None) -> str:
    parts = [node.name, node.op.kind, outline.module_of(node) if outline else ""]
    for value in node.outputs:
        parts += value.name, facts_text((value.fact,))
    return " ".join(parts).lower()
