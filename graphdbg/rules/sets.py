"""The built-in rule sets. This is the one place that says which rule goes before which."""

from __future__ import annotations

from graphdbg.rewrite import RuleSet
from graphdbg.rules import (
    activations,
    attention,
    axis_moves,
    conv,
    expand,
    folding,
    matmul,
    merges,
    no_ops,
    norms,
    quantized,
    reductions,
    rope,
    shapes,
)

CLEANUP = RuleSet(
    "cleanup",
    (
        folding.dead_code,
        # Before folding, since each takes a whole chain of shape arithmetic with it.
        shapes.reshape_target,
        shapes.expand_target,
        no_ops.noop_identity,
        no_ops.noop_cast,
        no_ops.cast_like,
        folding.fold_constant,
        shapes.fold_shape,
        no_ops.noop_reshape,
        no_ops.noop_expand,
        no_ops.noop_slice,
        no_ops.noop_transpose,
        no_ops.noop_pad,
        no_ops.neutral_element,
        no_ops.constant_where,
        shapes.reuse_shape,
        folding.cse,
        merges.merge_casts,
        merges.reshaped_transpose,
        merges.merge_reshapes,
        merges.merge_transposes,
        reductions.keep_reduced_axes,
    ),
)

# A part goes before the whole that holds it, and LayerNorm before the RMSNorm that it contains.
_FUSIONS = (
    rope.rotate_half,
    rope.apply_rope,
    activations.silu,
    activations.gelu,
    activations.gelu_tanh,
    quantized.quantized_reduce,
    reductions.reduce_reduce,
    reductions.scalar_mul_then_sum,
    reductions.mean_of_squares,
    norms.layer_norm,
    norms.rms_norm,
    attention.repeat_kv,
    attention.scaled_masked_softmax,
    attention.attention,
    conv.pad_into_conv,
    conv.conv_batchnorm,
)

# These would take slices, scales and transposes out of the patterns above, so they go last.
_LATE = (
    merges.merge_slices,
    conv.conv_mul,
    conv.conv_add,
    matmul.matmul_scale,
    matmul.matmul_scale_pair,
    matmul.flattened_gemm,
    matmul.matmul_add,
    activations.bias_gelu,
    axis_moves.push_axis_moves,
    axis_moves.slice_before,
)

DEFAULT = RuleSet("default", (*CLEANUP.rules, *_FUSIONS, *_LATE))
EXPAND = RuleSet("expand", (expand.expand_fused,))

SETS = {rule_set.name: rule_set for rule_set in (DEFAULT, CLEANUP, EXPAND, RuleSet("none", ()))}
RULES = {rule.name: rule for rule_set in SETS.values() for rule in rule_set.rules}
