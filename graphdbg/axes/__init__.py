"""Axes: what operators say about theirs, and what is built on the answers.

An operator can answer three questions: how its axes correspond (`answer_of`), what it becomes
when one is added, removed or moved (`with_axes_changed`), and whether it can compute just a slice
of its output (`inputs_to_slice`). One that does not answer raises `Blocked`, by name.
"""

# These fill the table of answers.
from graphdbg.axes import (  # noqa: F401
    along,
    formulas,
    indexing,
    layers,
    pointwise,
    products,
    shapes,
)
from graphdbg.axes.answers import Blocked, Site, answer_of
from graphdbg.axes.batching import batchify
from graphdbg.axes.follow import AxisPath, AxisStop, follow_axis
from graphdbg.axes.questions import inputs_to_slice, with_axes_changed
from graphdbg.axes.refusal import BatchifyRefused

__all__ = [
    "AxisPath", "AxisStop", "BatchifyRefused", "Blocked", "Site", "answer_of", "batchify",
    "follow_axis", "inputs_to_slice", "with_axes_changed",
]  # fmt: skip
