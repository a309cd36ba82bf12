"""Questions about one node: what became of it, and how far it is from a rule."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from graphdbg.errors import unknown_name
from graphdbg.graph import Graph, Node
from graphdbg.graph.nodes import file_order
from graphdbg.rewrite import Refusal, Rule
from graphdbg.rewrite.match import Context
from graphdbg.rewrite.matcher import EMPTY
from graphdbg.trace import Trace
from graphdbg.trace.lineage import every_node
from graphdbg.why.fates import Fates, root_of
from graphdbg.why.phrases import listed, operator
from graphdbg.why.search import NEAR
from graphdbg.why.sites import Site
from graphdbg.why.tolerant import Allowance
from graphdbg.why.trials import Trials

_EXACT = Allowance(doubt=0, flaws=0)
# A wide allowance has more matches than are looked at, so the narrower ones go first.
_WIDENING = (NEAR, Allowance(doubt=16, flaws=2), Allowance(doubt=32, flaws=4))
_MOST_ROOTS = 24


def node_called(trace: Trace, name: str) -> Node:
    """The node of any step that has this name, makes a value of this name, or first reads it."""
    graph = every_node(trace)
    nodes = sorted(graph.nodes, key=lambda node: -node.id)
    named = {v.name: node for node in nodes for v in graph.inputs_of(node) if v}
    named |= {port: v.producer for port, v in trace.first.named_outputs.items() if v.producer}
    named |= {value.name: node for node in nodes for value in node.outputs if value.name}
    named |= {node.name: node for node in nodes}
    if name not in named:
        raise unknown_name("node", name, named)
    return named[name]


def what_became_of(fates: Fates, node: Node, rule: Rule | None) -> Iterator[str]:
    """A sentence for the rule's own step there, or else for each step that replaced the node."""
    if rule and (step := fates.firing(rule, node)):
        yield f"{rule.name} fired at {(root_of(step) or node).stem}, in step {step.index}"
        return
    if step := fates.fusion_making(node):
        yield f"{step.rule} fired at {node.stem}, in step {step.index}"
    heir: Node | None = node
    while heir and (step := fates.remover(heir)):
        if fates.is_fusion(step):
            yield f"{step.rule} fired at {(root_of(step) or heir).stem}, in step {step.index}"
        else:
            deed = "replaced" if step.change.added else "removed"
            yield f"{step.rule} {deed} {heir.stem}, in step {step.index}"
        heir = fates.lineage.counterpart(heir, step.index) if step.change.added else None


def refusals_at(fates: Fates, node: Node, rules: Iterable[Rule]) -> Iterator[Site]:
    """For each rule whose pattern is all there, the guard that keeps it from firing."""
    trials = _trials_near(fates, node, fates.end)
    for rule in rules:
        if not trials.firing_site(rule, node):
            sites = (site for site in trials.sites(rule, node, _EXACT) if not site.flaws)
            if site := next(filter(trials.is_miss, sites), None):
                yield site


def nearest_site(fates: Fates, node: Node, rule: Rule, turn: int) -> Site:
    """The best way to lay `rule` over the node, however poor: at the end, or at the rule's turn."""
    steps = dict.fromkeys([fates.end, turn])
    return min((_nearest(_trials_near(fates, node, i), node, rule) for i in steps), key=_distance)


def _trials_near(fates: Fates, node: Node, index: int) -> Trials:
    return Trials(Context(fates.trace.graph_at(fates.lineage.nearest_step(node, index))))


def _nearest(trials: Trials, node: Node, rule: Rule) -> Site:
    below = _nodes_below(trials.graph, node, rule.depth) if rule.pattern else []
    for root in (node, *below):
        if (whole := trials.firing_site(rule, root)) and node in whole.matched:
            return whole
    sites = [site for allowance in _WIDENING for site in trials.sites(rule, node, allowance)]
    for root in below:
        around = trials.sites(rule, root, NEAR)
        sites += [site for site in around if node in site.wiring and site.evidence >= site.doubt]
    if not sites:
        kinds = listed(sorted(operator(kind) for kind in rule.kinds or () if kind), "or")
        site = Site.of(rule, node, EMPTY, trials.graph)
        site.refusal = Refusal(node, f"is {node.op.type}, and the rule looks at {kinds} only")
        return site
    sites.sort(key=_distance)
    # A match that a guard calls no site at all is the answer only if nothing else comes near.
    near = (site for site in sites if site.doubt <= min(site.evidence, NEAR.doubt))
    if best := next(filter(trials.is_miss, near), None):
        return best
    best = min((site for site in sites if not site.flaws), key=lambda s: s.rank, default=sites[0])
    trials.is_miss(best)
    return best


def _distance(site: Site) -> tuple[int, ...]:
    """Of two operands, the later one is the likelier to stand for a part of the pattern."""
    gaps = (flaw.mismatch.value for flaw in site.flaws if flaw.is_gap and flaw.mismatch)
    lateness = sum(value.producer.order + 1 for value in gaps if value.producer)
    return site.doubt - 2 * site.evidence, *site.rank, -lateness


def _nodes_below(graph: Graph, node: Node, depth: int) -> list[Node]:
    found: dict[Node, None] = {}
    frontier = [node]
    for _ in range(depth):
        readers = {r for n in frontier for value in n.outputs for r in graph.consumers(value)}
        frontier = sorted(readers - found.keys(), key=file_order)[: _MOST_ROOTS - len(found)]
        found |= dict.fromkeys(frontier)
    return list(found)
