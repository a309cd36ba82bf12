"""Probes: the inputs that steps are checked on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from graphdbg.evaluate.evaluator import Feeds
from graphdbg.graph import Graph


@dataclass(frozen=True)
class Probe:
    name: str
    feeds: Feeds
    ordinary: bool = True


def make_probes(
    graph: Graph, feeds: Feeds | None = None, dims: Mapping[str, int] | None = None
) -> list[Probe]:
    probes = [] if feeds is None else [Probe("given", feeds)]
    rng = np.random.default_rng(0)
    for name, first in (("normal", 2), ("larger", 3)):
        sizes = dict(dims or {})
        made = {}
        for value in graph.inputs:
            if value.default is None:
                shape = [
                    d if isinstance(d, int) else sizes.setdefault(str(d), first + 3 * len(sizes))
                    for d in value.fact.shape or ()
                ]
                data = rng.standard_normal(shape) if value.dtype.is_float else np.ones(shape)
                made[value.name] = np.asarray(data, value.dtype.numpy)
        probes.append(Probe(name, made))
    return probes
