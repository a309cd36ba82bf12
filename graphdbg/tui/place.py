"""Finding the user's place again in a trace that was recorded anew, where no node is the same."""

from __future__ import annotations

from dataclasses import replace

from graphdbg.graph import Node
from graphdbg.trace import Step, Trace
from graphdbg.trace.lineage import every_node
from graphdbg.tui.state import View


def same_place(view: View, old: Trace, new: Trace) -> View:
    selected = view.bodies[0].node if view.bodies else view.selected
    if isinstance(selected, Node):
        nodes = every_node(new).nodes
        by_name = {node.stem: node for node in nodes} | {node.name: node for node in nodes}
        selected = by_name.get(selected.name) or by_name.get(selected.stem)
    return replace(
        view,
        step=same_step(view.step, old, new),
        since=None if view.since is None else same_step(view.since, old, new),
        selected=selected,
        folding=view.bodies[0].outer if view.bodies else view.folding,
        bodies=(),
        miss=None,
        at_miss=False,
        found=frozenset(),
        axis=None,
        unfolded={},
    )


def same_step(index: int, old: Trace, new: Trace) -> int:
    """The step of `new` that does the same at the same site.

    If there is none, it is the one that follows the last step which both traces have.
    """
    indices: dict[tuple[object, ...], list[int]] = {}
    for step in new.steps:
        indices.setdefault(_identity(step), []).append(step.index)
    for earlier in range(index, 0, -1):
        if twins := indices.get(_identity(old.step(earlier))):
            twin = min(twins, key=lambda other: abs(other - earlier))
            return twin if earlier == index else min(twin + 1, len(new))
    return min(index, 1, len(new))


def _identity(step: Step) -> tuple[object, ...]:
    return step.rule, *(value.name for value, _ in step.change.replaced)
