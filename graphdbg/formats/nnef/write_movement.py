"""Spellings of the operators that reshape, pick or join elements."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from graphdbg.evaluate.kernels import run_node
from graphdbg.formats.nnef.operands import fixed_shape, rank_of
from graphdbg.formats.nnef.spelling import Site, Spelling, Unwritable, nnef, spells, with_rank
from graphdbg.formats.nnef.vocabulary import BORDERS
from graphdbg.graph import DType, Expr, NotStatic, Value, constant, op, params
from graphdbg.graph.dims import is_fixed
from graphdbg.graph.expr import Call

_TRANSFORMS = ("align_corners", "asymmetric", "half_pixel", "pytorch_half_pixel")


@spells("Reshape Flatten")
def _reshape(site: Site) -> Spelling:
    if site.x.fact.size != site.results[0].size:
        raise Unwritable(f"at these sizes, {site.x.fact} does not fill {site.shape}")
    if fixed_shape(site.x) == site.shape:
        return site.x
    if not site.shape:
        return nnef("squeeze", site.x, axes=list(range(rank_of(site.x))))
    return nnef("reshape", with_rank(site.x, 1), shape=site.shape)


@spells("Squeeze")
def _squeeze(site: Site) -> Spelling:
    return nnef("squeeze", site.x, axes=params.squeezed_axes(site.op, site.facts))


@spells("Unsqueeze")
def _unsqueeze(site: Site) -> Spelling:
    return nnef("unsqueeze", site.x, axes=params.unsqueezed_axes(site.op, site.facts))


@spells("Transpose")
def _transpose(site: Site) -> Spelling:
    return nnef("transpose", site.x, axes=params.permutation(site.op, site.facts))


@spells("Concat")
def _concat(site: Site) -> Spelling:
    parts = [part for part in site.operands if part.fact.size]
    return parts[0] if len(parts) == 1 else nnef("concat", parts, axis=site.axis)


@spells("Split")
def _split(site: Site) -> Spelling:
    return _pieces(site, [fixed_shape(Value("", fact))[site.axis] for fact in site.results])


def _pieces(site: Site, lengths: Sequence[int]) -> list[Expr]:
    return [
        op.Slice(site.x, starts=[start], ends=[end], axes=[site.axis])
        for start, end in itertools.pairwise([0, *itertools.accumulate(lengths)])
    ]


class _Sequence(Value):
    """NNEF has no sequences, so each item is written where it is read."""

    __slots__ = ("items",)

    items: list[Expr]


@spells("SplitToSequence", checked=False)
def _split_to_sequence(site: Site) -> Spelling:
    size, split = fixed_shape(site.x)[site.axis], site.param("split", 1)
    if isinstance(split, int):
        split = [min(split, size - start) for start in range(0, size, split)]
    sequence = _Sequence("sequence", site.results[0])
    sequence.items = _pieces(site, split)
    if not site.input(1) and not site.op.attrs["keepdims"]:
        sequence.items = [op.Squeeze(item, axes=[site.axis]) for item in sequence.items]
    return sequence


@spells("SequenceAt", checked=False)
def _sequence_at(site: Site) -> Spelling:
    position = np.ravel(site.param("position"))[0]
    if not isinstance(site.x, _Sequence) or not -len(site.x.items) <= position < len(site.x.items):
        raise Unwritable("only an item of a SplitToSequence is supported")
    return site.x.items[int(position)]


@spells("Slice")
def _slice(site: Site) -> Spelling:
    result: Spelling = site.x
    sizes = fixed_shape(site.x)
    for axis, window in params.slice_windows(site.op, site.facts).items():
        assert is_fixed(window)
        picked = range(*window)
        begin, last = sorted((picked[0], picked[-1]))
        if last - begin + 1 < sizes[axis]:
            result = nnef("slice", result, axes=[axis], begin=[begin], end=[last + 1])
        if picked.step != 1 and len(picked) > 1:
            result = nnef("tract_core_downsample", result, axis=axis, stride=picked.step, modulo=0)
    return result


@spells("Expand")
def _expand(site: Site) -> Spelling:
    x = with_rank(site.x, len(site.shape))
    return x if fixed_shape(x) == site.shape else nnef("tract_core_broadcast", x, shape=site.shape)


@spells("ConstantOfShape")
def _constant_of_shape(site: Site) -> Spelling:
    return Call("Expand", [constant(site.op.attrs.get("value", 0.0)), site.shape])


@spells("Tile")
def _tile(site: Site) -> Spelling:
    return nnef("tile", site.x, repeats=site.param("repeats"))


@spells("Pad")
def _pad(site: Site) -> Spelling:
    mode, rank, pads = site.op.attrs["mode"], rank_of(site.x), site.param("pads")
    axes = params.from_front(params.axes_param(site.op, site.facts) or range(rank), rank)
    given = dict(zip(axes, zip(pads[: len(axes)], pads[len(axes) :], strict=True), strict=True))
    padding = [given.get(axis, (0, 0)) for axis in range(rank)]
    fill = float(np.ravel(site.param("constant_value", 0))[0])
    if mode not in BORDERS:
        raise Unwritable(f"the mode {mode!r} is not supported")
    if DType.F32.round(fill) != fill:
        raise Unwritable(f"tract would take its value, {fill}, as a float32")
    cuts = [slice(max(-before, 0) or None, min(after, 0) or None) for before, after in padding]
    kept = site.x[tuple(cuts)]
    if not kept.fact.size:
        raise Unwritable("it keeps nothing of its input")
    padding = [(max(before, 0), max(after, 0)) for before, after in padding]
    return nnef("pad", kept, padding=padding, border=BORDERS[mode], value=fill)


def _indices(site: Site) -> Expr:
    return site.operands[1].cast(DType.I64)


def _index_tuples(site: Site, first_axis: int) -> Expr:
    """The indices of a GatherND or ScatterND. tract cannot count these from the end."""
    indices = _indices(site)
    sizes = fixed_shape(site.x)[first_axis:][: fixed_shape(indices)[-1]]
    return Call("Where", [indices < 0, indices + sizes, indices])


@spells("Gather")
def _gather(site: Site) -> Spelling:
    return nnef("tract_core_gather", site.x, _indices(site), axis=site.axis)


@spells("GatherElements")
def _gather_elements(site: Site) -> Spelling:
    return nnef("tract_core_gather_elements", site.x, _indices(site), axis=site.axis)


@spells("GatherND")
def _gather_nd(site: Site) -> Spelling:
    batch_dims = site.param("batch_dims", 0)
    return nnef(
        "tract_core_gather_nd", site.x, _index_tuples(site, batch_dims), batch_dims=batch_dims
    )


def _scatter_reduction(site: Site) -> str:
    reduction: str = site.param("reduction", "none")
    if reduction not in ("none", "add", "mul", "min", "max"):
        raise Unwritable(f"the reduction {reduction!r} is not supported")
    return reduction


@spells("Scatter ScatterElements")
def _scatter_elements(site: Site) -> Spelling:
    operands, reduction = (site.x, _indices(site), site.inputs[2]), _scatter_reduction(site)
    return nnef("tract_core_scatter_elements", *operands, axis=site.axis, reduction=reduction)


@spells("ScatterND")
def _scatter_nd(site: Site) -> Spelling:
    operands = site.x, _index_tuples(site, 0), site.inputs[2]
    return nnef("tract_core_scatter_nd", *operands, reduction=_scatter_reduction(site))


@spells("Trilu")
def _trilu(site: Site) -> Spelling:
    k = op.Reshape(site.input(1) or constant(0), [])
    return nnef("tract_core_trilu", site.x, k, upper=bool(site.op.attrs["upper"]))


@spells("Resize Upsample")
def _resize(site: Site) -> Spelling:
    attrs, shape = site.op.attrs, fixed_shape(site.x)
    transform = attrs.get("coordinate_transformation_mode", "asymmetric")
    if attrs["mode"] == "nearest" and transform != "tf_crop_and_resize":
        return _nearest(site)
    scales = None if attrs.get("axes") else site.param("scales")
    exact = not scales or all(s * a == b for s, a, b in zip(scales, shape, site.shape, strict=True))
    stretches = attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    plain = stretches and not attrs.get("antialias") and not attrs.get("axes")
    if attrs["mode"] != "linear" or transform not in _TRANSFORMS or not (exact and plain):
        raise Unwritable("only nearest and plain linear resizing are supported")
    modes = {"coord_transformer": transform, "interpolator": "linear", "nearest_mode": "floor"}
    return nnef("tract_core_resize", site.x, sizes=constant(site.shape), **modes)


def _nearest(site: Site) -> Expr:
    """Resizing the positions themselves tells which element each result is, on any settings."""
    if (others := site.arrays(first=1)) is None:
        raise NotStatic("scales")
    shape = fixed_shape(site.x)
    result: Expr = site.x
    for axis, positions in enumerate(np.indices(shape, np.float32, sparse=True)):
        (resized,) = run_node(site.op, [np.broadcast_to(positions, shape).copy(), *others], 1)
        picked = np.moveaxis(resized, axis, 0).reshape(site.shape[axis], -1)[:, 0]
        if not np.array_equal(picked, positions.ravel()):
            result = op.Gather(result, picked.astype(np.int64), axis=axis)
    return result
