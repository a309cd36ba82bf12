"""Which input and output of one model is which of the other, and the steps that change them.

Both pair by name. Those that are left pair by position if nothing was reordered. An initializer
that can be overridden pairs only with itself; otherwise it counts as the constant that it holds.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import onnx

from graphdbg.diff.descriptions import Description
from graphdbg.diff.journal import Journal
from graphdbg.diff.observer import digest_of_constant
from graphdbg.errors import GraphdbgError
from graphdbg.evaluate.declared import input_aliases
from graphdbg.evaluate.evaluator import Feeds
from graphdbg.graph import Fact, Graph, Header, Interface, Patch, Port, Tensor, Use, Value
from graphdbg.graph.dims import Sym, is_known
from graphdbg.text import counted
from graphdbg.trace import Trace

_MOST_LISTED = 6


class Correspondence:
    """Raises GraphdbgError, saying how, if the two interfaces do not correspond.

    `sources` has what stands for each input of `target` once `open` has run: an input or a
    constant. `output_slots` has the old position of each output.
    """

    def __init__(self, trace: Trace, target: Graph) -> None:
        old, self.target = trace.last, target
        self._pairs = _pair_inputs(old, target)
        self.output_slots = _pair_outputs(old, target)
        self.sources: dict[Value, Value] = {}
        self.renamed = {a.name: b.name for b, a in self._pairs.items() if a.name != b.name}
        self.notes = list(self._notes(old))
        # Probes are made for the first graph, so a pin goes by the name that the size has there.
        aliases, first = input_aliases(trace.steps), {v.name: v for v in trace.first.inputs}
        self._first_names = {v: aliases.get(was.name, was.name) for v, was in self._pairs.items()}
        self.pinned = {
            name: size
            for new, was in self._pairs.items()
            if _declared(new) != _declared(was)
            for name, size in _pins(first.get(self._first_names[new], new), new)
        }

    def require_fit(self, feeds: Feeds) -> None:
        """Refuse the user's inputs if the new model has fixed a size at something else."""
        for new, name in self._first_names.items():
            given = Fact(shape=getattr(feeds.get(name), "shape", None))
            if self.pinned and new.fact.contradicts(given):
                raise GraphdbgError(
                    f"the second model takes {_shown(new)}, "
                    f"but the given input has the shape {given.shape_text}"
                )

    def _notes(self, old: Graph) -> Iterator[str]:
        """What a reader must know of how the two correspond."""
        ports = zip(self.output_slots, self.target.header.ports, strict=True)
        outputs = {old.header.ports[slot].name: port.name for slot, port in ports}
        for kind, names in (("Inputs", self.renamed), ("Outputs", outputs)):
            if renames := [f"{a} → {b}" for a, b in names.items() if a != b]:
                yield f"{kind} with other names are paired by position: {_some(renames)}."
        paired = set(self._pairs.values())
        if lost := [v.name for v in old.inputs if not v.default and v not in paired]:
            yield f"The later model does not take {_some(lost)}."

    def open(self, journal: Journal) -> None:
        """Give the inputs their new names and types, before all else."""
        graph = journal.graph
        successors: dict[Value, Value] = {}
        sentences = []
        for new, old in self._pairs.items():
            if _declared(new) != _declared(old):
                successors[old] = _input_like(new)
                sentences.append(f"the input {_shown(old)} is now {_shown(new)}")
        self.sources = {new: successors.get(old, old) for new, old in self._pairs.items()}
        self.sources |= {
            v: _frozen(v) for v in self.target.inputs if v.default and v not in self._pairs
        }
        paired = set(self._pairs.values())
        frozen = {old: _frozen(old) for old in graph.inputs if old.default and old not in paired}
        if not successors and not frozen:
            return
        names = ["inputs renamed"] if self.renamed else []
        names += [", ".join(f"{k} = {v}" for k, v in self.pinned.items())] if self.pinned else []
        if frozen:
            names.append("overridable weights → constants")
            sentences.append(f"{_some(v.name for v in frozen)} can no longer be overridden")
        details = {"dims": self.pinned, "renamed": self.renamed}
        journal.record(
            graph.swapping_inputs(successors | frozen),
            Description("; ".join(names) or "input types changed", "", sentences),
            {key: detail for key, detail in details.items() if detail},
        )

    def close(self, journal: Journal, real_use: Callable[[Use], Use]) -> None:
        """Take over the rest of the new header, if it differs in more than its metadata."""
        graph, target = journal.graph, self.target
        shunts: dict[Use, Value] = {}
        inputs = []
        for new in target.inputs:
            inputs.append(self.sources[new] if new in self._pairs else _input_like(new))
            if new not in self._pairs:
                shunts |= {real_use(use): inputs[-1] for use in target.uses(new)}
        header = replace(
            target.header,
            inputs=tuple(inputs),
            files=tuple(dict.fromkeys((*graph.header.files, *target.header.files))),
        )
        if changes := _header_changes(graph.header, header):
            outputs = [shunts.get((None, slot), graph.outputs[slot]) for slot in self.output_slots]
            # Shunts address outputs by their old position; the interface moves them anyway.
            shunts = {use: new for use, new in shunts.items() if use[0]}
            names = list(changes)
            journal.record(
                Patch(shunts=shunts, interface=Interface(header, tuple(outputs))),
                Description(
                    names[0], "; ".join(names) if names[1:] else "", list(changes.values())
                ),
            )


def _pins(old: Value, new: Value) -> Iterator[tuple[str, int]]:
    """The sizes that `new` fixes and `old` leaves open, under the names that probes know."""
    for axis, size in enumerate(new.fact.shape or ()):
        was = None if old.fact.shape is None else old.fact.shape[axis]
        if isinstance(size, int) and (was is None or not is_known(was)):
            yield f"axis {axis}", size
        elif isinstance(size, int) and isinstance(was, Sym):
            yield str(was), size


def _pair_names(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """For each new name that has one, the old name."""
    shared = set(old) & set(new)
    pairs = {name: name for name in new if name in shared}
    left, right = ([name for name in names if name not in shared] for names in (old, new))
    in_place = all(a == b for a, b in zip(old, new, strict=False) if a in shared or b in shared)
    if len(left) == len(right) and (in_place or len(left) == 1):
        pairs |= zip(right, left, strict=True)
    return pairs


def _pair_inputs(old: Graph, target: Graph) -> dict[Value, Value]:
    """For each new input that has one, the old input."""
    required = {value.name: value for value in old.inputs if not value.default}
    wanted = {v.name: v for v in target.inputs if not v.default or v.name in required}
    names = _pair_names(list(required), list(wanted))
    pairs = {wanted[new]: required[was] for new, was in names.items()}
    if unknown := [v for v in wanted.values() if v not in pairs and target.uses(v)]:
        unused = [value for value in required.values() if value not in pairs.values()]
        message = (
            f"the second model needs {_some(map(_shown, unknown))}, which the first does not take"
        )
        if unused:
            message += f"; only the first takes {_some(map(_shown, unused))}"
        raise GraphdbgError(f"the inputs do not correspond: {message}")
    for new, was in pairs.items():
        if new.fact.contradicts(was.fact):
            raise GraphdbgError(
                f"the inputs do not correspond: the first model takes {_shown(was)} "
                f"and the second {_shown(new)}"
            )
    overridable = {_declared(value): value for value in old.inputs if value.default}
    for new in target.inputs:
        if new.default and new not in pairs and _declared(new) in overridable:
            pairs[new] = overridable[_declared(new)]
    return pairs


def _pair_outputs(old: Graph, target: Graph) -> list[int]:
    before, after = ([port.name for port in graph.header.ports] for graph in (old, target))
    if before == after:
        return list(range(len(before)))
    pairs = _pair_names(before, after)
    if len(pairs) == len(before) == len(after):
        for new, was in pairs.items():
            a, b = old.named_outputs[was].fact, target.named_outputs[new].fact
            # Under one name, another shape is a fault to find; under two, it is another output.
            if new != was and a.contradicts(b):
                raise GraphdbgError(
                    f"the outputs do not correspond: the first model gives {was} {a} "
                    f"and the second {new} {b}"
                )
        slots = {name: slot for slot, name in enumerate(before)}
        return [slots[pairs[name]] for name in after]
    sides = {
        "first": [name for name in before if name not in pairs.values()],
        "second": [name for name in after if name not in pairs],
    }
    how = [f"only the {side} model has {_some(names)}" for side, names in sides.items() if names]
    raise GraphdbgError(f"the outputs do not correspond: {'; '.join(how) or 'one is repeated'}")


def _header_changes(old: Header, new: Header) -> dict[str, str]:
    """A name and a sentence for each difference."""
    changes = {}
    for domain, version in old.opsets.items():
        if new.opsets.get(domain, version) != version:
            name = f"{domain} opset {version} → {new.opsets[domain]}".lstrip()
            changes[name] = name
    before, after = set(old.inputs), set(new.inputs)
    if gone := [value.name for value in old.inputs if value not in after]:
        changes["inputs removed"] = f"no longer taken: {_some(gone)}"
    if added := [value.name for value in new.inputs if value not in before]:
        changes["inputs added"] = f"now taken too: {_some(added)}"
    if before == after and old.inputs != new.inputs:
        changes["inputs reordered"] = f"the inputs are now {_some(v.name for v in new.inputs)}"
    was, now = ([_port_text(port) for port in header.ports] for header in (old, new))
    if was != now:
        changes["outputs declared anew"] = f"the outputs {_some(was)} are now {_some(now)}"
    for noun, a, b in (
        ("constant", *([_contents(v.const) for v in h.spare_constants] for h in (old, new))),
        ("function", *([f.digest for f in h.spare_functions] for h in (old, new))),
    ):
        if set(a) != set(b):
            verb = "removed" if len(b) < len(a) else "changed"
            changes[f"unused {noun}s {verb}"] = f"{counted(len(a), f'unused {noun}')} → {len(b):,}"
    if old.model and new.model and old.model.ir_version != new.model.ir_version:
        name = f"IR version {old.model.ir_version} → {new.model.ir_version}"
        changes[name] = name
    return changes


def _contents(tensor: Tensor | None) -> Hashable:
    return tensor and digest_of_constant(tensor)


def _declared(value: Value) -> tuple[Any, ...]:
    return value.name, _type_text(value.info, value.fact), _contents(value.default)


def _type_text(info: onnx.ValueInfoProto | None, fact: Fact) -> str:
    return str(fact if info is None else Fact.from_proto(info.type))


def _port_text(port: Port) -> str:
    return f"{port.name} {_type_text(port.info, Fact())}" if port.info else port.name


def _shown(value: Value) -> str:
    return f"{value.name} {value.fact}"


def _some(items: Iterable[str]) -> str:
    listed = list(items)
    rest = len(listed) - _MOST_LISTED
    return ", ".join(listed[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def _input_like(value: Value) -> Value:
    copy = Value(value.name, value.fact)
    copy.info, copy.default = value.info, value.default
    return copy


def _frozen(value: Value) -> Value:
    assert value.default is not None
    return Value(value.name, value.default.fact, const=value.default)
