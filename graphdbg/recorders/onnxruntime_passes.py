"""What onnxruntime's passes do. It has no call that lists or describes them."""

from __future__ import annotations

from graphdbg.trace import RuleInfo

# These appear in the log, but no option switches them off.
ALWAYS_ON = frozenset(
    {
        "CastFloat16Transformer",
        "EnsureUniqueDQForNodeUnit",
        "MemcpyTransformer",
        "RemoveDuplicateCastTransformer",
    }
)

# The rules inside the rule-based transformers, in their order. One that is missing here is still
# recorded, under the name of its transformer.
RULES = {
    "EliminateIdentity": "Removes an Identity.",
    "EliminateSlice": "Removes a Slice that keeps everything.",
    "UnsqueezeElimination": "Folds the Unsqueeze of a constant.",
    "EliminateDropout": "Removes a Dropout, which does nothing at inference.",
    "ExpandElimination": "Removes an Expand to the shape that its input has.",
    "CastElimination": "Removes a Cast to the dtype that its input has.",
    "PreShapeNodeElimination": "Removes a Cast that only Shape nodes read.",
    "NoopElimination": "Removes x + 0, x - 0, x * 1 and x / 1.",
    "DivMulFusion": "Writes (1 / x) * y as y / x.",
    "FuseReluClip": "Merges a Relu into the Clip that follows it.",
    "GemmSumFusion": "Merges a Sum into the Gemm before it, as its bias.",
    "GemmTransposeFusion": "Merges Transposes into the flags of a Gemm.",
    "NotWhereFusion": "Removes the Not before a Where, and swaps its branches.",
    "ConvAddFusion": "Merges the Add of a constant into the bias of a Conv.",
    "ConvMulFusion": "Merges the Mul by a constant into the weights of a Conv.",
    "ConvBNFusion": "Merges a BatchNormalization into the weights of a Conv.",
    "Pad_Fusion": "Merges a Pad into the Conv or pooling that follows it.",
    "MatMul_BatchNormalization_Fusion": "Makes one Gemm of a MatMul and a BatchNormalization.",
    "LabelEncoderFusion": "Merges two LabelEncoders in a row.",
    "ClipQuantRewrite": "Removes a Clip that the QuantizeLinear after it implies.",
    "ReluQuantRewrite": "Removes a Relu that the QuantizeLinear after it implies.",
}

_TRANSFORMERS = {
    "AttentionFusion": "Makes one Attention of BERT-style self-attention.",
    "BiasGeluFusion": "Merges the Add of a bias into the Gelu after it.",
    "CommonSubexpressionElimination": "Computes equal nodes once.",
    "ConstantFolding": "Computes the nodes whose inputs are constant.",
    "ConstantSharing": "Keeps one of each set of equal small constants.",
    "ConvActivationFusion": "Makes one FusedConv of a Conv and its activation.",
    "ConvAddActivationFusion": "Makes one FusedConv of a Conv, an Add and an activation.",
    "EmbedLayerNormFusion": "Makes one operator of BERT's embeddings and their normalisation.",
    "FastGeluFusion": "Makes one FastGelu of the tanh form of GELU.",
    "GatherSliceToSplitFusion": "Makes one Split of Gathers or Slices that cover an axis.",
    "GatherToSliceFusion": "Writes the Gather of a Range as a Slice.",
    "GeluFusion": "Makes one Gelu of the erf form of GELU.",
    "GemmActivationFusion": "Makes one FusedGemm of a Gemm and its activation.",
    "LayerNormFusion": "Makes one LayerNormalization of its primitives.",
    "MatMulAddFusion": "Makes one Gemm of a MatMul and an Add.",
    "MatMulScaleFusion": "Merges a scalar factor into a FusedMatMul.",
    "MatmulTransposeFusion": "Merges a Transpose into a FusedMatMul.",
    "NchwcTransformer": "Moves convolutions to a blocked layout that suits this processor.",
    "QDQSelectorActionTransformer": "Makes integer operators of those between quantise nodes.",
    "QuickGeluFusion": "Makes one QuickGelu of x * sigmoid(alpha * x).",
    "ReshapeFusion": "Makes a constant of a Reshape's target that is built from Shape nodes.",
    "SimplifiedLayerNormFusion": "Makes one SimplifiedLayerNormalization of an RMSNorm.",
    "SkipLayerNormFusion": "Merges a residual Add into the LayerNormalization after it.",
    "TransposeOptimizer": "Pushes Transposes through the graph until they cancel.",
    "remaining_passes": "What onnxruntime does only when all of its passes are on together.",
}


def describe(name: str) -> RuleInfo:
    """The pass of that name, which may end in a level or a provider."""
    family = name.partition("_CPU")[0].removesuffix("L1").removesuffix("L2")
    doc = RULES.get(name) or _TRANSFORMERS.get(family, "A graph transformer of onnxruntime.")
    return RuleInfo(name, doc, location="onnxruntime/core/optimizer")
