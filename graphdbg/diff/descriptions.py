"""Says what a patch does, in few words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx

from graphdbg.diff.observer import digest_of_constant
from graphdbg.graph import Change, DType, Graph, Inputs, Node, Tensor, Value
from graphdbg.text import counted

_MOST_NAMED_OPERATORS = 4
_MOST_SHOWN_ELEMENTS = 8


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
    if old and Counter(n.op.kind for n in old) == Counter(n.op.kind for n in new):
        edits = list(_edits(change))
        names = list(dict.fromkeys(edit.name for edit in edits))
        if names:
            name = "; ".join(names) if len(names) <= 2 else f"{_listed(new)} changed"
            return Description(
                name, f"{_listed(new, False)}: {'; '.join(names)}", [e.sentence for e in edits]
            )
        return Description(f"{_listed(new)} rewired")
    form = _form(change, graph)
    name = form.format(old=_listed(old), new=_listed(new))
    title = form.format(old=_listed(old, False), new=_listed(new, False))
    return Description(name, "" if title == name else title, [e.sentence for e in _edits(change)])


def _form(change: Change, graph: Graph) -> str:
    successors = [new for _, new in change.replaced]
    if not successors:
        return "unused {old} removed" if change.removed else "unused {new} added"
    if change.added:
        return "{old} → {new}" if change.removed else "{new} added"
    if not change.removed:
        readers = [node for node, _ in change.previous if node]
        return f"{_listed(readers) or 'output'} rewired".replace("{", "{{").replace("}", "}}")
    if all(new.const for new in successors):
        return "{old} → constant"
    read = {value for inputs in change.removed.values() for value in inputs}
    is_duplicate = all(
        new not in read and new.producer and old.producer and new.producer.op == old.producer.op
        for old, new in change.replaced
    )
    return "duplicate {old} removed" if is_duplicate else "{old} removed"


def _listed(nodes: Sequence[Node], short: bool = True) -> str:
    """ "Mul ×2, Add". The short form of a long list names its last operators."""
    counts = Counter(node.op.type for node in nodes)
    names = [kind if count == 1 else f"{kind} ×{count}" for kind, count in counts.items()]
    if short and len(names) > _MOST_NAMED_OPERATORS:
        last = nodes[-1].op.type
        return f"{last} and {len(nodes) - 1:,} more"
    return ", ".join(names)


def _edits(change: Change) -> Iterator[_Edit]:
    """How each added node differs from the removed one of its kind, where the counts agree."""
    removed, added = _by_kind(change.removed), _by_kind(change.added)
    for kind, olds in removed.items():
        if len(olds) == len(added.get(kind, ())):
            for old, new in zip(olds, added[kind], strict=True):
                for name, detail in _differences(old, change.removed[old], new, change.added[new]):
                    yield _Edit(name, f"{old.op.type} {old.name}: {detail or name}")


def _by_kind(nodes: Mapping[Node, Inputs]) -> dict[str, list[Node]]:
    kinds: dict[str, list[Node]] = {}
    for node in nodes:
        kinds.setdefault(node.op.kind, []).append(node)
    return kinds


def _differences(
    old: Node, old_inputs: Inputs, new: Node, new_inputs: Inputs
) -> Iterator[tuple[str, str]]:
    before, after = _settings(old, old_inputs), _settings(new, new_inputs)
    found = False
    for key in {**before, **after}:
        a, b = before.get(key), after.get(key)
        if difference := _difference(key, a, b):
            found = True
            yield difference
    if old.op.version != new.op.version and old.op != new.op:
        yield f"opset {old.op.version} → {new.op.version}", ""
    elif old.op != new.op and not found:
        yield "body changed", ""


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
    changed = (before != after) & ((before == before) | (after == after))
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
        return text.removesuffix(".0").replace("e-0", "e-").replace("e+", "e")
    return text
