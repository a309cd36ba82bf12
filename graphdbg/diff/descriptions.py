"""Says what a patch does, in few words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx

from graphdbg.diff.observer import digest_of_constant
from graphdbg.evaluate.difference import unequal
from graphdbg.graph import Change, DType, Graph, Inputs, Node, Tensor, Value
from graphdbg.text import counted, short_exponent, tally

_MOST_NAMED_OPERATORS = 4
_MOST_SHOWN_ELEMENTS = 8
_LARGEST_EPSILON = 1e-2

_PLUMBING = frozenset(
    "Cast Concat Expand Gather Identity Reshape Shape Slice Squeeze Transpose Unsqueeze".split()
)


class Description(NamedTuple):
    """`name` is the same for like steps, `title` is longer if there is more to say."""

    name: str
    title: str = ""
    changes: Sequence[str] = ()


class _Edit(NamedTuple):
    """One difference between two nodes of a kind, as a name and as a sentence."""

    name: str
    sentence: str


def describe(change: Change, graph: Graph) -> Description:
    """`graph` is as `change` leaves it."""
    old, new = list(change.removed), list(change.added)
    edits = list(_edits(change, graph))
    sentences = [edit.sentence for edit in edits]
    if not old or Counter(n.op.kind for n in old) != Counter(n.op.kind for n in new):
        name, title = (_summary(change, _listed(old, s), _listed(new, s)) for s in (True, False))
        return Description(name, "" if title == name else title, sentences)
    if names := list(dict.fromkeys(edit.name for edit in edits)):
        name = "; ".join(names) if len(names) <= 2 else f"{_listed(new)} changed"
        return Description(name, f"{_listed(new, short=False)}: {'; '.join(names)}", sentences)
    return Description(f"{_listed(new)} rewired", "", list(_rewirings(change)))


def _summary(change: Change, old: str, new: str) -> str:
    if not change.previous:
        return f"unused {old} removed" if old else f"unused {new} added"
    if new:
        return f"{old} → {new}" if old else f"{new} added"
    if not old:
        readers = [node for node, _ in change.previous if node]
        return f"{_listed(readers) or 'output'} rewired"
    if all(successor.const for _, successor in change.replaced):
        return f"{old} → constant"
    read = {value for inputs in change.removed.values() for value in inputs}
    is_duplicate = all(
        b not in read and a.producer and b.producer and a.producer.op == b.producer.op
        for a, b in change.replaced
    )
    return f"duplicate {old} removed" if is_duplicate else f"{old} removed"


def _listed(nodes: Sequence[Node], short: bool = True) -> str:
    """As in "Mul ×2, Add". The short form of a long list leaves out what only moves data."""
    counts = Counter(node.op.type for node in nodes)
    if short and len(counts) > _MOST_NAMED_OPERATORS:
        telling = [kind for kind in counts if kind not in _PLUMBING] or list(counts)
        return ", ".join([*telling[:_MOST_NAMED_OPERATORS], "…"])
    return tally(counts.items())


def _edits(change: Change, graph: Graph) -> Iterator[_Edit]:
    for old, new in _like_nodes(change):
        before, after = _settings(old, change.removed[old]), _settings(new, change.added[new])
        differences: list[tuple[str, str]] = []
        for key in {**before, **after}:
            a, b = before.get(key), after.get(key)
            label = "epsilon" if _is_epsilon(a, new, graph) else key
            differences += filter(None, [_difference(label, a, b)])
        if old.op != new.op and old.op.version != new.op.version:
            differences.append((f"opset {old.op.version} → {new.op.version}", ""))
        elif old.op != new.op and not differences:
            differences.append(("body changed", ""))
        for name, detail in differences:
            yield _Edit(name, f"{old.op.type} {old.name}: {detail or name}")


def _rewirings(change: Change) -> Iterator[str]:
    for old, new in _like_nodes(change):
        before, after = (
            ", ".join(value.name if value else "nothing" for value in inputs)
            for inputs in (change.removed[old], change.added[new])
        )
        if before != after:
            yield f"{old.op.type} {old.name} read {before} and now reads {after}"


def _like_nodes(change: Change) -> Iterator[tuple[Node, Node]]:
    """Each removed node with the added one of its kind, where there are as many of both."""
    removed, added = _by_kind(change.removed), _by_kind(change.added)
    for kind, olds in removed.items():
        if len(olds) == len(added.get(kind, ())):
            yield from zip(olds, added[kind], strict=True)


def _is_epsilon(setting: Any, node: Node, graph: Graph) -> bool:
    """Whether `setting` is the small number that `node` adds before a root is taken."""
    if node.op.kind != "Add" or not isinstance(setting, Value) or not setting.const:
        return False
    is_rooted = any(reader.op.kind in ("Sqrt", "Pow") for reader in graph.consumers(node.output))
    return is_rooted and 0 < (setting.const.uniform or 0) <= _LARGEST_EPSILON


def _by_kind(nodes: Mapping[Node, Inputs]) -> dict[str, list[Node]]:
    kinds: dict[str, list[Node]] = {}
    for node in nodes:
        kinds.setdefault(node.op.kind, []).append(node)
    return kinds


def _settings(node: Node, inputs: Inputs) -> dict[str, Any]:
    """Attributes and inputs by name, so that one that became the other is still one setting."""
    settings = dict(node.op.attrs)
    schema = node.op.schema
    for slot, value in enumerate(inputs):
        name = schema.inputs[slot].name if schema and slot < len(schema.inputs) else ""
        # A, B and the like mean nothing to a reader.
        settings[name if len(name) > 1 else f"input {slot}"] = value
    return settings


def _difference(key: str, a: Any, b: Any) -> tuple[str, str] | None:
    if any(isinstance(side, Value) and not side.const for side in (a, b)):
        return None
    name = a.name if isinstance(a, Value) else key
    a, b = (side.const if isinstance(side, Value) else side for side in (a, b))
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        if digest_of_constant(a) == digest_of_constant(b):
            return None
        if a.shape == b.shape and a.dtype == b.dtype and a.size > _MOST_SHOWN_ELEMENTS:
            return _weight_change(name, a, b)
    if isinstance(a, onnx.GraphProto) and a != b:
        return f"{key} changed", ""
    before, after = _shown(a), _shown(b)
    if before == after and isinstance(a, Tensor) and isinstance(b, Tensor):
        before, after = f"{a.fact} {before}", f"{b.fact} {after}"
    label = "constant" if key.startswith("input ") else key
    return None if before == after else (f"{label} {before} → {after}", "")


def _weight_change(name: str, a: Tensor, b: Tensor) -> tuple[str, str]:
    before, after = a.array, b.array
    changed = unequal(before, after)
    amount = f"{np.count_nonzero(changed):,} of {counted(a.size, 'element')}"
    detail = f"the weight {name} changed in {amount}"
    if changed.any() and (a.dtype.is_float or a.dtype.is_int):
        with np.errstate(all="ignore"):
            gaps = np.abs(before[changed].astype(np.float64) - after[changed].astype(np.float64))
        first = [int(index) for index in np.unravel_index(changed.argmax(), a.shape)]
        detail += f", by up to {gaps.max():.3g}, first at {first}"
    return f"weight changed: {amount}", detail


def _shown(setting: Any) -> str:
    if isinstance(setting, Tensor):
        if setting.size > _MOST_SHOWN_ELEMENTS:
            return str(setting.fact)
        if not setting.shape:
            return _number(setting.array[()])
        return f"[{', '.join(map(_number, setting.array.ravel()))}]"
    if isinstance(setting, tuple):
        shown = [_shown(item) for item in setting[:_MOST_SHOWN_ELEMENTS]]
        return f"[{', '.join(shown)}{', ...' if len(setting) > len(shown) else ''}]"
    if isinstance(setting, float):
        return _number(DType.F32.numpy.type(setting))
    if isinstance(setting, int | str):
        return str(setting)
    return "none" if setting is None else type(setting).__name__.removesuffix("Proto").lower()


def _number(number: Any) -> str:
    """The fewest digits that tell `number` from its neighbours in its own dtype."""
    text = str(number)
    if isinstance(number, np.floating):
        return short_exponent(text.removesuffix(".0"))
    return text
