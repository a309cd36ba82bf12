"""A model's tree of modules, and the whole graph folded along it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from graphdbg.draw.diagram import Detail, Diagram, Group, Key, ModulePath
from graphdbg.draw.folding import Groups, folded_diagram, shape_arithmetic
from graphdbg.draw.layout import lay_out
from graphdbg.draw.picture import Picture
from graphdbg.draw.scopes import LONGEST_SECTION, scopes_of, sections, written_scope
from graphdbg.graph import Graph, Node

_LARGEST_UNFOLDED = 30
# The operators that a model runs between its modules (masks, positions) get a group of this name.
_GLUE = "glue"
_MOST_LOOSE_GLUE = 8
# `layers.3`, `block_3` or `3`; but not `conv3`, whose fellows seldom follow each other.
_NUMBERED = re.compile(r"(.*[._]|)(\d{1,9})")


@dataclass(frozen=True)
class Folding:
    """`open` modules show their contents. `single` layers stand apart from their run."""

    open: frozenset[ModulePath] = frozenset()
    single: frozenset[ModulePath] = frozenset()
    hide_shapes: bool = False
    flat: bool = False

    def opened(self, group: Group) -> Folding:
        """With a run of layers spread out, or a module's contents shown."""
        if len(group.paths) > 1:
            return replace(self, single=self.single | set(group.paths))
        return replace(self, open=self.open | set(group.paths))

    def closed(self, group: Group) -> Folding:
        paths = set(group.paths)
        single = self.single - paths if len(paths) > 1 else self.single
        return replace(self, open=self.open - paths, single=single)


_FOLDED = Folding()


class Outline:
    """Made from a trace's first graph, it serves every step, so groups keep their keys."""

    def __init__(self, graph: Graph) -> None:
        self._scopes = scopes_of(graph, graph.sorted_nodes())
        own: defaultdict[ModulePath, list[Node]] = defaultdict(list)
        for node, scope in self._scopes.items():
            own[scope].append(node)
        self._sizes: Counter[ModulePath] = Counter()
        for scope, nodes in own.items():
            self._sizes.update(dict.fromkeys(((), *_prefixes(scope)), len(nodes)))
        self._runs = _find_runs(self._sizes)
        self._wrappers = {path for path in self._sizes if self._is_wrapper(path, len(own[path]))}

        # A path is a scope, with the glue or section within it.
        self._paths = dict(self._scopes)
        self._glued: set[ModulePath] = set()
        for scope, nodes in own.items():
            if len(nodes) > LONGEST_SECTION:
                self._paths |= {node: scope + part for node, part in sections(graph, nodes)}
            elif self._has_glue(scope, len(nodes)):
                self._glued.add(scope)
                self._paths |= dict.fromkeys(nodes, (*scope, _GLUE))
        self._by_stem = {node.stem: node for node in self._scopes}

    def _is_wrapper(self, path: ModulePath, own: int) -> bool:
        """Whether a module is always open, since folded it would hide nearly all around it."""
        size, total = self._sizes[path], self._sizes[()]
        if path in self._runs:
            return False
        return (
            size == self._sizes[path[:-1]] or size > 0.9 * total or size > max(total / 2, 2 * own)
        )

    def _has_glue(self, scope: ModulePath, own: int) -> bool:
        on_top = all(path in self._wrappers for path in _prefixes(scope))
        return on_top and _MOST_LOOSE_GLUE < own < self._sizes[scope] / 2

    def _learn(self, node: Node, graph: Graph | None) -> ModulePath:
        """Files a new node: with the one that it replaces, by its scope, or by an input."""
        model = self._by_stem.get(node.stem)
        scope = written_scope(node)
        if model is None and (scope is None or self._sizes[scope] > LONGEST_SECTION) and graph:
            producers = [v.producer for v in graph.inputs_of(node) if v and v.producer]
            known = [p for p in producers if p in self._paths and scope in (None, self._scopes[p])]
            model = max(known, key=lambda producer: producer.order, default=None)
        if model is not None:
            scope, path = self._scopes[model], self._paths[model]
        elif scope is not None:
            path = (*scope, _GLUE) if scope in self._glued else scope
        elif graph is None:
            return ()
        else:
            scope = path = ()
        self._scopes[node], self._paths[node] = scope, path
        return path

    def _path_of(self, node: Node) -> ModulePath:
        return self._paths[node] if node in self._paths else self._learn(node, None)

    def module_of(self, node: Node) -> str:
        """Such as "model.layers.17.self_attn"; empty for a node of no module."""
        self._path_of(node)
        return ".".join(self._scopes.get(node, ()))

    def reveal(self, folding: Folding, node: Node) -> Folding:
        """With what hides `node` opened: one layer out of a run, and the modules within it."""
        closed = set(_prefixes(self._path_of(node))) - self._wrappers
        return replace(folding, open=folding.open | closed)

    def close_around(self, folding: Folding, key: Key) -> tuple[Folding, Group | None]:
        """Folds the innermost open group that holds `key`, and gives that group."""
        if isinstance(key, Group):
            first = key.paths[0]
            run = self._runs.get(first, key.paths)
            if run != key.paths:
                return folding.closed(Group(run)), Group(run)
            path = first[:-1]
        else:
            path = self._path_of(key) if isinstance(key, Node) else ()
        for prefix in reversed(list(_prefixes(path))):
            if prefix in folding.open:
                group = Group((prefix,))
                return folding.closed(group), self._group_of(prefix, folding.closed(group))
        return folding, None

    def picture(
        self,
        graph: Graph,
        folding: Folding = _FOLDED,
        *,
        detail: Detail | None = None,
        width: int | None = None,
    ) -> Picture:
        return lay_out([self.diagram(graph, folding)], detail, width)[0]

    def diagram(self, graph: Graph, folding: Folding = _FOLDED) -> Diagram:
        hidden = shape_arithmetic(graph) if folding.hide_shapes else set()
        nodes = [node for node in graph.nodes if node not in hidden]
        groups: Groups = {}
        if not folding.flat and len(graph) > _LARGEST_UNFOLDED:
            paths, by_path = self._paths, defaultdict(list)
            for node in nodes:
                by_path[paths[node] if node in paths else self._learn(node, graph)].append(node)
            modules: defaultdict[ModulePath, list[Node]] = defaultdict(list)
            for path, members in by_path.items():
                if closed := self._outermost_closed(path, folding):
                    modules[closed] += members
            while modules:
                group = self._group_of(next(iter(modules)), folding)
                groups[group] = [node for path in group.paths for node in modules.pop(path, ())]
        return folded_diagram(graph, nodes, groups, hidden, _title)

    def _outermost_closed(self, path: ModulePath, folding: Folding) -> ModulePath:
        closed = (p for p in _prefixes(path) if p not in self._wrappers and p not in folding.open)
        return next(closed, ())

    def _group_of(self, module: ModulePath, folding: Folding) -> Group:
        """The group of a closed module: itself, or the stretch of its run that is still folded."""
        run = self._runs.get(module, ())
        for apart, paths in groupby(run, lambda p: p in folding.open or p in folding.single):
            if not apart and module in (stretch := tuple(paths)):
                return Group(stretch)
        return Group((module,))


def _prefixes(path: ModulePath) -> Iterator[ModulePath]:
    return (path[:length] for length in range(1, len(path) + 1))


def _find_runs(sizes: Counter[ModulePath]) -> dict[ModulePath, tuple[ModulePath, ...]]:
    """The run of each repeated layer: modules numbered in a row, alike in parts and in size."""
    parts: defaultdict[ModulePath, set[str]] = defaultdict(set)
    numbered = []
    for path in filter(None, sizes):
        parts[path[:-1]].add(path[-1].rpartition(".")[2])
        if match := _NUMBERED.fullmatch(path[-1]):
            numbered.append((path[:-1], match[1], int(match[2]), path))
    runs: list[list[ModulePath]] = []
    expected = None
    for parent, stem, number, path in sorted(numbered):
        last = runs[-1][-1] if (parent, stem, number) == expected else None
        if last and parts[last] == parts[path] and 2 / 3 <= sizes[path] / sizes[last] <= 3 / 2:
            runs[-1].append(path)
        else:
            runs.append([path])
        expected = parent, stem, number + 1
    # Single operators in a row (a Sequential) are alike in size and nothing else.
    repeated = [tuple(run) for run in runs if len(run) > 1 and sizes[run[0]] > 1]
    return {path: run for run in repeated for path in run}


def _title(group: Group) -> str:
    first, last = group.paths[0], group.paths[-1]
    name = ".".join(first[-2:]) if first[-1].isdigit() else first[-1]
    if len(group.paths) > 1 and (match := _NUMBERED.fullmatch(last[-1])):
        return f"{name}–{match[2]} ×{len(group.paths)}"
    return name
