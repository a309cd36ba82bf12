"""Facts about a node's outputs, from facts about its inputs.

The operators that shape arithmetic and the rules touch have symbolic answers here; ONNX's own
inference answers for the rest. A fact holds whenever the node runs, with one assumption: a
symbolic size in the target of a Reshape is that size, and never the special 0 or -1.
"""

from __future__ import annotations

from graphdbg.errors import GraphdbgError
from graphdbg.graph.dims import is_known
from graphdbg.graph.facts import Fact
from graphdbg.graph.inference import arithmetic, movement  # noqa: F401  (they fill the table)
from graphdbg.graph.inference.fallback import ask_onnx
from graphdbg.graph.inference.table import INFERENCES
from graphdbg.graph.operators import NotStatic, Op

_Inputs = tuple[Fact | None, ...]

_remembered: dict[tuple[Op, _Inputs, int], tuple[Fact, ...]] = {}
_MOST_REMEMBERED = 50_000


def infer(op: Op, inputs: _Inputs, outputs: int) -> tuple[Fact, ...]:
    """One fact per output. A node that cannot run gets empty facts, never an error."""
    key = op, inputs, outputs
    facts = _remembered.get(key)
    if facts is None:
        facts = (*_infer(op, inputs, outputs), *[Fact()] * outputs)[:outputs]
        # Two nodes must not share a size that is new and unknown: NonZero's, for one.
        given = {dim for fact in inputs if fact for dim in fact.shape or ()}
        if all(dim in given or is_known(dim) for fact in facts for dim in fact.shape or ()):
            if len(_remembered) >= _MOST_REMEMBERED:
                _remembered.clear()
            _remembered[key] = facts
    return facts


def _infer(op: Op, inputs: _Inputs, outputs: int) -> tuple[Fact, ...]:
    if op.function:
        return _through_body(op, inputs)
    inference = INFERENCES.get(op.kind)
    if inference and op.schema and not op.schema.has_inputs(inputs):
        return ()
    present = tuple(fact or Fact() for fact in inputs)
    # Before opset 7, broadcasting followed other rules.
    if inference and (op.domain or op.version >= 7) and not any(f.container for f in present):
        try:
            result = inference(op, inputs, *present)
        except (NotStatic, ValueError, LookupError, TypeError, AttributeError):
            pass  # Too little is known, or the node is malformed and running it will say how.
        else:
            facts = (result,) if isinstance(result, Fact) else tuple(result)
            if len(facts) >= outputs:
                return facts
    return ask_onnx(op, inputs, outputs)


def _through_body(op: Op, inputs: _Inputs) -> tuple[Fact, ...]:
    from graphdbg.graph.functions import lower_call
    from graphdbg.graph.nodes import Value

    try:
        _, results = lower_call(op, [fact and Value("input", fact) for fact in inputs])
    except GraphdbgError:
        return ()
    return tuple(result.fact for result in results)
