"""Spellings of convolutions and pools."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from graphdbg.formats.nnef.operands import fixed_shape, rank_of
from graphdbg.formats.nnef.read_windows import swap_filter_channels
from graphdbg.formats.nnef.spelling import Site, Spelling, Unwritable, nnef, spells
from graphdbg.graph import constant, op
from graphdbg.graph.expr import Call


class _Axis(NamedTuple):
    """One spatial axis of a window."""

    size: int
    result: int
    kernel: int
    stride: int
    dilation: int

    def overhang(self, places: int, size: int) -> int:
        """By how much a window that stands in so many places reaches past an axis of `size`."""
        return (places - 1) * self.stride + (self.kernel - 1) * self.dilation + 1 - size


def _axes(site: Site, kernel: Sequence[int]) -> list[_Axis]:
    strides, dilations = (
        site.param(name) or [1] * len(kernel) for name in ("strides", "dilations")
    )
    columns = fixed_shape(site.x)[2:], site.shape[2:], kernel, strides, dilations
    return [_Axis(*row) for row in zip(*columns, strict=True)]


def _halves(total: int, auto_pad: str) -> tuple[int, int]:
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return before, total - before


def _padding(site: Site, axes: Sequence[_Axis]) -> list[tuple[int, int]]:
    auto_pad = site.param("auto_pad")
    if auto_pad.startswith("SAME"):
        return [_halves(max(axis.overhang(axis.result, axis.size), 0), auto_pad) for axis in axes]
    pads = (auto_pad == "NOTSET" and site.param("pads")) or [0] * 2 * len(axes)
    return list(zip(pads[: len(axes)], pads[len(axes) :], strict=True))


def _steps(axes: Sequence[_Axis], leading: Sequence[int] = ()) -> dict[str, list[int]]:
    return {
        "stride": [*leading, *(axis.stride for axis in axes)],
        "dilation": [*leading, *(axis.dilation for axis in axes)],
    }


@spells("Conv")
def _conv(site: Site) -> Spelling:
    x, weight = site.operands[:2]
    axes = _axes(site, fixed_shape(weight)[2:])
    operands = x, weight, site.input(2) or constant(0, x.dtype)
    padding, groups = _padding(site, axes), site.param("group")
    return nnef("conv", *operands, padding=padding, **_steps(axes), groups=groups)


@spells("ConvTranspose")
def _conv_transpose(site: Site) -> Spelling:
    x, weight = site.operands[:2]
    axes, groups = _axes(site, fixed_shape(weight)[2:]), site.param("group")
    if site.param("output_shape") or site.param("auto_pad").startswith("SAME"):
        raise Unwritable("only explicit padding is supported")
    operands = x, swap_filter_channels(weight, groups), site.input(2) or constant(0, x.dtype)
    extent = {"padding": _padding(site, axes), "output_shape": site.shape[2:]}
    return nnef("deconv", *operands, **extent, **_steps(axes), groups=groups)


@spells("MaxPool AveragePool")
def _pool(site: Site) -> Spelling:
    axes = _axes(site, site.param("kernel_shape"))
    declared = _padding(site, axes)
    # With `ceil_mode` the last window may reach past the padding, and that part never counts.
    padding = [
        (before, max(after, axis.overhang(axis.result, before + axis.size)))
        for axis, (before, after) in zip(axes, declared, strict=True)
    ]
    x, border = site.x, "ignore"
    if site.param("count_include_pad") and padding == declared:
        border = "constant"
    elif site.param("count_include_pad"):
        pads = [pair[side] for side in (0, 1) for pair in declared]
        x = op.Pad(x, pads=pads, axes=list(range(2, rank_of(x))))
        padding = [(0, full[1] - part[1]) for full, part in zip(padding, declared, strict=True)]
    return nnef(
        "max_pool" if site.op.type == "MaxPool" else "avg_pool",
        x,
        size=[1, 1, *(axis.kernel for axis in axes)],
        border=border,
        padding=[(0, 0), (0, 0), *padding],
        **_steps(axes, leading=(1, 1)),
    )


@spells("GlobalAveragePool GlobalMaxPool")
def _global_pool(site: Site) -> Spelling:
    reduction = "ReduceMax" if site.op.type == "GlobalMaxPool" else "ReduceMean"
    axes = list(range(2, rank_of(site.x)))
    return Call(reduction, [site.x], {"axes": axes}) if axes else site.x
