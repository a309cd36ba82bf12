"""NNEF's operators that slide a window: convolutions, pools and resizing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from graphdbg.formats.nnef.operands import (
    converted,
    dims_of,
    fixed_shape,
    is_zero,
    rank_of,
    reads,
)
from graphdbg.formats.nnef.read_movement import reshaped, transposed
from graphdbg.graph import DType, Expr, constant, op
from graphdbg.graph.expr import Call


def _window(
    kernel: Sequence[int],
    padding: Sequence[tuple[int, int]],
    stride: Sequence[int],
    dilation: Sequence[int],
) -> dict[str, Any]:
    """ONNX's attributes for a window over the spatial axes. No padding means "same"."""
    ones = [1] * len(kernel)
    window = {"kernel_shape": kernel, "strides": stride or ones, "dilations": dilation or ones}
    if not kernel or any(len(sizes) != len(kernel) or min(sizes) < 1 for sizes in window.values()):
        raise ValueError("it needs one positive size, stride and dilation for each spatial axis")
    if not padding:
        return window | {"auto_pad": "SAME_UPPER"}
    if len(padding) != len(kernel):
        raise ValueError("it needs one pair of paddings for each spatial axis")
    return window | {"pads": [pair[side] for side in (0, 1) for pair in padding]}


def _reaches(window: dict[str, Any]) -> list[int]:
    """How many elements the window spans on each axis."""
    pairs = zip(window["kernel_shape"], window["dilations"], strict=True)
    return [(size - 1) * dilation + 1 for size, dilation in pairs]


def _explicit(x: Expr, window: dict[str, Any]) -> dict[str, Any]:
    """`window` with its "same" padding spelt out where the sizes are known.

    onnxruntime works that padding out wrongly, or not at all, for a dilated window.
    """
    sizes = [dim for dim in dims_of(x)[2:] if isinstance(dim, int)]
    if "pads" in window or len(sizes) < len(window["strides"]):
        return window
    totals = [
        max(0, (size - 1) // stride * stride + reach - size)
        for size, stride, reach in zip(sizes, window["strides"], _reaches(window), strict=True)
    ]
    pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    return window | {"auto_pad": None, "pads": pads}


def _operands(x: Expr, weight: Expr, bias: Expr | None, channels: int, border: str) -> list[Expr]:
    if border != "constant":
        raise ValueError(f"the border {border!r} is not supported")
    if not x.dtype.is_float or rank_of(x) != rank_of(weight):
        raise ValueError(f"{x.fact} and the filter {weight.fact} do not go together")
    operands = [x, converted(weight, x.dtype)]
    if bias is None or is_zero(bias):
        return operands
    bias = converted(bias if bias.rank == 1 else reshaped(bias, [-1]), x.dtype)
    return [*operands, bias if bias.shape == (channels,) else op.Expand(bias, [channels])]


@reads("conv")
def _conv(
    input: Expr,
    filter: Expr,
    bias: Expr | None = None,
    border: str = "constant",
    padding: Sequence[tuple[int, int]] = (),
    stride: Sequence[int] = (),
    dilation: Sequence[int] = (),
    groups: int = 1,
) -> Expr:
    channels, _, *kernel = fixed_shape(filter)
    operands = _operands(input, filter, bias, channels, border)
    window = _explicit(input, _window(kernel, padding, stride, dilation))
    return Call("Conv", operands, window | {"group": groups or channels})


@reads("deconv")
def _deconv(
    input: Expr,
    filter: Expr,
    bias: Expr | None = None,
    border: str = "constant",
    padding: Sequence[tuple[int, int]] = (),
    stride: Sequence[int] = (),
    dilation: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    groups: int = 1,
) -> Expr:
    channels, _, *kernel = fixed_shape(filter)
    groups = groups or channels
    operands = _operands(input, swap_filter_channels(filter, groups), bias, channels, border)
    window = _window(kernel, padding, stride, dilation) | {"group": groups}
    result = Call("ConvTranspose", operands, window)
    # tract ignores an output shape that has more than the spatial axes.
    if len(output_shape) != len(kernel):
        return result
    extra = [want - got for want, got in zip(output_shape, fixed_shape(result)[2:], strict=True)]
    return Call("ConvTranspose", operands, window | {"output_padding": extra})


def swap_filter_channels(weight: Expr, groups: int) -> Expr:
    """The filter of a transposed convolution, from tract's layout to ONNX's or back.

    tract has the output channels first and ONNX the input channels, both by group.
    """
    first, second, *kernel = fixed_shape(weight)
    if groups < 1 or first % groups:
        raise ValueError(f"{first} channels do not make {groups} groups")
    if groups == 1:
        return transposed(weight, [1, 0, *range(2, 2 + len(kernel))])
    grouped = reshaped(weight, [groups, first // groups, second, *kernel])
    swapped = transposed(grouped, [0, 2, 1, *range(3, 3 + len(kernel))])
    return reshaped(swapped, [groups * second, first // groups, *kernel])


def _pool_window(
    x: Expr,
    size: Sequence[int],
    border: str,
    padding: Sequence[tuple[int, int]],
    stride: Sequence[int],
    dilation: Sequence[int],
) -> dict[str, Any]:
    if border not in ("constant", "ignore"):
        raise ValueError(f"the border {border!r} is not supported")
    over_channels = {*size[:2], *stride[:2], *dilation[:2]} != {1} or any(map(any, padding[:2]))
    if len(size) != rank_of(x) or over_channels:
        raise ValueError("only a window over the spatial axes is supported")
    return _explicit(x, _window(size[2:], padding[2:], stride[2:], dilation[2:]))


@reads("max_pool")
def _max_pool(
    input: Expr,
    size: Sequence[int],
    border: str = "constant",
    padding: Sequence[tuple[int, int]] = (),
    stride: Sequence[int] = (),
    dilation: Sequence[int] = (),
) -> Expr:
    # tract leaves the padding out whatever the border, and torch-to-nnef counts on that.
    return Call("MaxPool", [input], _pool_window(input, size, border, padding, stride, dilation))


@reads("avg_pool")
def _average_pool(
    input: Expr,
    size: Sequence[int],
    border: str = "constant",
    padding: Sequence[tuple[int, int]] = (),
    stride: Sequence[int] = (),
    dilation: Sequence[int] = (),
) -> Expr:
    window = _pool_window(input, size, border, padding, stride, dilation)
    return Call("AveragePool", [input], window | {"count_include_pad": int(border == "constant")})


@reads("box")
def _box(
    input: Expr,
    size: Sequence[int],
    border: str = "constant",
    padding: Sequence[tuple[int, int]] = (),
    stride: Sequence[int] = (),
    dilation: Sequence[int] = (),
    normalize: bool = False,
) -> Expr:
    if normalize:
        return _average_pool(input, size, border, padding, stride, dilation)
    mean = _average_pool(input, size, "constant", padding, stride, dilation)
    return mean * math.prod(size)


@reads("nearest_upsample")
def _nearest_upsample(input: Expr, factor: Sequence[int]) -> Expr:
    scales = constant([1, 1, *factor], DType.F32)
    return _resize(input, scales, coord_transformer="asymmetric")


@reads("tract_core_resize tract_onnx_resize")
def _resize(
    input: Expr,
    scales: Expr | None = None,
    sizes: Expr | None = None,
    coord_transformer: str = "half_pixel",
    interpolator: str = "nearest",
    nearest_mode: str = "floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    antialias: bool = False,
    extrapolation_value: float = 0.0,
    roi: Expr | None = None,
) -> Expr:
    attributes = {
        "coordinate_transformation_mode": coord_transformer,
        "mode": interpolator,
        "nearest_mode": nearest_mode,
        "cubic_coeff_a": cubic_coeff_a,
        "exclude_outside": int(exclude_outside),
        "antialias": int(antialias),
        "extrapolation_value": extrapolation_value,
    }
    if scales is not None and scales.dtype.is_int:
        scales, sizes = None, scales
    return Call("Resize", [input, roi, scales, sizes and converted(sizes, DType.I64)], attributes)


@reads("tract_onnx_lrn")
def _local_response(input: Expr, alpha: float, beta: float, bias: float, size: int) -> Expr:
    return Call("LRN", [input], {"alpha": alpha, "beta": beta, "bias": bias, "size": size})
