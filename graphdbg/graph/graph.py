"""The graph: which nodes there are and how they are wired. Only patches change it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.graph.nodes import Inputs, Node, Use, Value, facts_of, file_order
from graphdbg.graph.patch import Change, Header, Interface, Patch

if TYPE_CHECKING:
    import networkx

_NO_USES: dict[Use, None] = {}


class Graph:
    """A model's operators and edges. Constants are values, not nodes; `len` counts operators."""

    def __init__(
        self, header: Header, nodes: Mapping[Node, Inputs], outputs: Iterable[Value]
    ) -> None:
        self.header = header
        self.outputs: list[Value] = []
        self._inputs: dict[Node, Inputs] = {}
        # A dict serves as an ordered set: any use leaves in constant time.
        self._uses: dict[Value, dict[Use, None]] = {}
        self._add(nodes)
        self._set_interface(Interface(header, tuple(outputs)))

    def copy(self) -> Graph:
        """A graph that shares nodes, values and weights with this one, and is patched apart."""
        return Graph(self.header, self._inputs, self.outputs)

    def __len__(self) -> int:
        return len(self._inputs)

    def __contains__(self, node: object) -> bool:
        return node in self._inputs

    def __repr__(self) -> str:
        return f"Graph({self.header.name!r}, {len(self)} nodes)"

    def same_as(self, other: Graph) -> bool:
        """Whether both have the very same nodes, edges and interface."""
        return self.interface == other.interface and self._inputs == other._inputs

    @property
    def nodes(self) -> Collection[Node]:
        """In no particular order; see `sorted_nodes`."""
        return self._inputs.keys()

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self.header.inputs

    @property
    def named_outputs(self) -> dict[str, Value]:
        return {port.name: v for port, v in zip(self.header.ports, self.outputs, strict=True)}

    @property
    def interface(self) -> Interface:
        return Interface(self.header, tuple(self.outputs))

    def inputs_of(self, node: Node) -> Inputs:
        return self._inputs[node]

    def uses(self, value: Value) -> Collection[Use]:
        return self._uses.get(value, _NO_USES).keys()

    def consumers(self, value: Value) -> list[Node]:
        """The distinct nodes that read `value`."""
        return list(dict.fromkeys([node for node, _ in self.uses(value) if node]))

    def is_output(self, value: Value) -> bool:
        return any(node is None for node, _ in self.uses(value))

    def is_used(self, node: Node) -> bool:
        return not self._uses.keys().isdisjoint(node.outputs)

    def value_at(self, use: Use) -> Value | None:
        node, slot = use
        return self.outputs[slot] if node is None else self._inputs[node][slot]

    def param(self, node: Node, name: str, *, symbolic: bool = False) -> Any:
        """An attribute or constant input of `node` by name: see `Op.param`."""
        return node.op.param(name, facts_of(self._inputs[node]), symbolic=symbolic)

    def constants(self) -> list[Value]:
        """The constants that something reads, oldest first."""
        return sorted((value for value in self._uses if value.const), key=lambda value: value.id)

    def values(self) -> Iterator[Value]:
        yield from self.inputs
        yield from self.constants()
        yield from (value for node in self._inputs for value in node.outputs if value.name)

    def value_named(self, name: str) -> Value:
        values = {value.name: value for value in self.values()} | self.named_outputs
        if name not in values:
            raise unknown_name("value", name, values)
        return values[name]

    def node_named(self, name: str) -> Node:
        """The node of that name, or else the one that makes the value of that name."""
        nodes = {value.name: node for node in self._inputs for value in node.outputs if value.name}
        nodes |= {node.name: node for node in self._inputs}
        if name not in nodes:
            raise unknown_name("node", name, nodes)
        return nodes[name]

    def require_data(self) -> None:
        """Refuse a model whose external data cannot be read, before anything needs it."""
        if self.header.missing_data:
            raise GraphdbgError(self.header.missing_data)

    def sorted_nodes(self) -> list[Node]:
        """Every node after those that it reads, and otherwise in the order of the file."""
        return producers_first(sorted(self._inputs, key=file_order), self._inputs.__getitem__)

    def cone(self, values: Iterable[Value], stop: Container[Value] = ()) -> list[Node]:
        """The nodes that compute `values` from `stop` and the graph's inputs, producers first."""
        roots = [value.producer for value in values if value.producer and value not in stop]
        return producers_first(roots, self._inputs.__getitem__, stop)

    def below(self, nodes: Iterable[Node], reach: int) -> set[Node]:
        """`nodes`, and those that read them over at most `reach` edges."""
        found = frontier = set(nodes)
        for _ in range(reach):
            readers = (use[0] for node in frontier for v in node.outputs for use in self.uses(v))
            frontier = set(filter(None, readers)) - found
            found = found | frontier
        return found

    def to_networkx(self) -> networkx.MultiDiGraph:
        """Vertices are names, of `kind` operator, input, constant or output. Keys are slots."""
        from graphdbg.graph.networks import to_networkx

        return to_networkx(self)

    def swapping_inputs(self, swaps: Mapping[Value, Value]) -> Patch:
        """The patch that puts another input, or a constant, in the place of each of some inputs."""
        inputs = (swaps.get(value, value) for value in self.inputs)
        header = replace(self.header, inputs=tuple(value for value in inputs if not value.const))
        outputs = tuple(swaps.get(value, value) for value in self.outputs)
        shunts = {use: new for old, new in swaps.items() for use in self.uses(old)}
        return Patch(shunts=shunts, interface=Interface(header, outputs))

    def apply(self, patch: Patch) -> Change:
        """Apply `patch` and drop what it leaves unread, at a cost of its own size."""
        previous = self.validate(patch)
        interface = self.interface if patch.interface else None
        self._do(patch)
        freed = [*previous.values(), *(interface.outputs if interface else ())]
        suspects = [*patch.drops, *(value.producer for value in freed if value.producer)]
        removed: dict[Node, Inputs] = {}
        while suspects:
            node = suspects.pop()
            if node in self._inputs and not self.is_used(node):
                inputs = removed[node] = self._inputs[node]
                self._remove((node,))
                suspects += [value.producer for value in inputs if value and value.producer]
        return Change(patch, dict(reversed(removed.items())), previous, interface)

    def redo(self, change: Change) -> None:
        self._do(change.patch)
        self._remove(change.removed)

    def undo(self, change: Change) -> None:
        self._add(change.removed)
        if change.previous_interface:
            self._set_interface(change.previous_interface)
        self._rewire(change.previous)
        self._remove(change.added)

    def validate(self, patch: Patch) -> dict[Use, Value]:
        """What each shunted use reads now. Raises, changing nothing, if the patch does not fit."""
        for tap in patch.taps:
            if tap.producer is None:
                header = patch.interface.header if patch.interface else self.header
                present = tap.const is not None or tap in self._uses or tap in header.inputs
            else:
                present = tap.producer in self._inputs
            if not present:
                raise GraphdbgError(f"the patch reads {tap.name!r}, which is not in the graph")
        if any(node in self._inputs for node in patch.nodes):
            raise GraphdbgError("the patch adds a node that is in the graph already")
        previous = {}
        for use in patch.shunts:
            old = self.value_at(use) if use[0] is None or use[0] in self._inputs else None
            if old is None:
                raise GraphdbgError("the patch moves an edge that is not in the graph")
            previous[use] = old
        return previous

    def _do(self, patch: Patch) -> None:
        self._add(patch.nodes)
        self._rewire(patch.shunts)
        if patch.interface:
            self._set_interface(patch.interface)

    def _add(self, nodes: Mapping[Node, Inputs]) -> None:
        self._inputs.update(nodes)
        uses = self._uses
        for node, inputs in nodes.items():
            for slot, value in enumerate(inputs):
                if value is not None:
                    uses.setdefault(value, {})[node, slot] = None

    def _remove(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            for slot, value in enumerate(self._inputs.pop(node)):
                if value is not None:
                    self._release(value, (node, slot))

    def _release(self, value: Value, use: Use) -> None:
        uses = self._uses[value]
        del uses[use]
        if not uses:
            del self._uses[value]

    def _rewire(self, shunts: Mapping[Use, Value]) -> None:
        rewired: dict[Node, list[Value | None]] = {}
        for use, new in shunts.items():
            node, slot = use
            if old := self.value_at(use):
                self._release(old, use)
            self._uses.setdefault(new, {})[use] = None
            if node is None:
                self.outputs[slot] = new
            else:
                if node not in rewired:
                    rewired[node] = list(self._inputs[node])
                rewired[node][slot] = new
        for node, inputs in rewired.items():
            self._inputs[node] = tuple(inputs)

    def _set_interface(self, interface: Interface) -> None:
        for slot, value in enumerate(self.outputs):
            self._release(value, (None, slot))
        self.header, self.outputs = interface.header, list(interface.outputs)
        for slot, value in enumerate(self.outputs):
            self._uses.setdefault(value, {})[None, slot] = None


def producers_first(
    roots: Iterable[Node], inputs_of: Callable[[Node], Inputs], stop: Container[Value] = ()
) -> list[Node]:
    """`roots` and all that they read, short of `stop`, each node after its producers."""
    ordered: list[Node] = []
    seen: set[Node] = set()
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        stack = [(root, iter(inputs_of(root)))]
        while stack:
            for value in stack[-1][1]:
                if value and (node := value.producer) and node not in seen and value not in stop:
                    seen.add(node)
                    stack.append((node, iter(inputs_of(node))))
                    break
            else:
                ordered.append(stack.pop()[0])
    return ordered


def cone_within(nodes: Mapping[Node, Inputs], values: Iterable[Value]) -> dict[Node, Inputs]:
    """Those of `nodes` that compute `values`, producers first."""
    roots = [value.producer for value in values if value.producer and value.producer in nodes]
    reached = producers_first(roots, lambda node: nodes.get(node, ()))
    return {node: nodes[node] for node in reached if node in nodes}


class Satisfying:
    """The values that pass a test, as a container: where a cone stops."""

    def __init__(self, test: Callable[[Value], bool]) -> None:
        self._test = test

    def __contains__(self, value: object) -> bool:
        return isinstance(value, Value) and self._test(value)
