"""onnxscript: `optimizer.optimize(model)`, then `ort_fusions.optimize_for_ort(model)`.

It has no hooks, so its internals are wrapped, and the versions that this fits are bounded. There
is a snapshot after each pass or set of rules, which says which rule touched which node.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import onnx_ir as ir
from onnx_ir.passes import PassBase, PassResult, Sequential, common
from onnxscript import optimizer
from onnxscript.optimizer._constant_folding import FoldConstantsPass
from onnxscript.rewriter import RewritePass, RewriteRule, RewriteRuleSet, ort_fusions

from graphdbg.recorders.introspection import rule_info
from graphdbg.recorders.onnxscript_sdpa import define_sdpa
from graphdbg.recorders.protocol import Emit, Job, Snapshot, Started
from graphdbg.recorders.shelf import Shelf
from graphdbg.trace import RuleInfo

_RUN_PASS = PassBase.__call__
_RUN_RULES = RewriteRuleSet.apply_to_model
_TRY_RULE = RewriteRule.try_rewrite


def passes(job: Job) -> set[str]:
    classes = {*common.__all__, FoldConstantsPass.__name__, RewritePass.__name__}
    return classes | set(_rule_names().values())


def setting(job: Job) -> str:
    return f"leave out {', '.join(sorted(job.skip))} (onnxscript has no option for that)"


def optimise(job: Job) -> Path:
    return _Run(job, None).finish()


def record(job: Job, emit: Emit) -> None:
    emit(Snapshot(rule_info("optimize", optimizer.optimize), _Run(job, emit).finish()))


class _Run:
    def __init__(self, job: Job, emit: Emit | None) -> None:
        self.job, self.emit = job, emit
        self.shelf = Shelf(job.folder)
        self.model = ir.load(self.shelf.copy(job.model))
        self._within_pass = False
        self._authors: dict[str, RuleInfo] = {}
        self._nan_safe: set[ir.Node] = set()

    def finish(self) -> Path:
        with (
            _wrapped(PassBase, "__call__", self._run_pass),
            _wrapped(RewriteRuleSet, "apply_to_model", self._run_rules),
            _wrapped(RewriteRule, "try_rewrite", self._try_rule),
        ):
            if self.job.level != "fusions":
                optimizer.optimize(self.model)
            if self.job.level != "optimizer":
                ort_fusions.optimize_for_ort(self.model)
        return self.shelf.put(ir.serde.serialize_model(self.model))

    def _run_pass(self, the_pass: PassBase, model: ir.Model) -> Any:
        if type(the_pass).__name__ in self.job.skip:
            return PassResult(model, modified=False)
        if isinstance(the_pass, Sequential):
            return _RUN_PASS(the_pass, model)
        info = _describe_pass(type(the_pass))
        return self._watch(info, lambda: _RUN_PASS(the_pass, model), lambda result: result.modified)

    def _run_rules(self, rules: RewriteRuleSet, model: ir.Model, **options: Any) -> Any:
        info = _describe_rule(rules.rules[0])
        return self._watch(info, lambda: _RUN_RULES(rules, model, **options), bool)

    def _watch(
        self, info: RuleInfo, action: Callable[[], Any], modified: Callable[[Any], bool]
    ) -> Any:
        if self.emit is None or self._within_pass:
            return action()
        self.emit(Started(info))
        self._within_pass, self._authors = True, {}
        result = action()
        self._within_pass = False
        if modified(result):
            applied = set(self._authors.values())
            info = applied.pop() if len(applied) == 1 else info
            self.emit(Snapshot(info, self._snapshot(), self._authors))
        return result

    def _snapshot(self) -> Path:
        proto = ir.serde.serialize_model(self.model)
        for function in proto.functions:
            # Shape inference fills these in, which would look like a change to the body.
            function.ClearField("value_info")
        define_sdpa(proto, self.model, self._nan_safe)
        return self.shelf.put(proto)

    def _try_rule(self, rule: RewriteRule, *args: Any, **options: Any) -> Any:
        if self.job.skip and _rule_name(rule) in self.job.skip:
            return None
        try:
            rewrite = _TRY_RULE(rule, *args, **options)
        except Exception:
            if self.emit:
                self.emit(Started(_describe_rule(rule)))
            raise
        if rewrite and self.emit:
            if any(node.op_type == "IsNaN" for node in rewrite.match.nodes):
                self._nan_safe.update(rewrite.new_nodes)
            for output in rewrite.match.outputs:
                node = output.producer()
                for name in filter(None, (output.name, node.name if node else None)):
                    self._authors.setdefault(name, _describe_rule(rule))
        return rewrite


def _wrapped(owner: type, method: str, wrapper: Callable[..., Any]) -> Any:
    # A bound method would not be given the instance; a plain function is.
    return patch.object(owner, method, lambda *args, **options: wrapper(*args, **options))


@cache
def _describe_pass(pass_class: type) -> RuleInfo:
    return rule_info(pass_class.__name__, pass_class)


@cache
def _describe_rule(rule: RewriteRule) -> RuleInfo:
    replacement = rule._replacement_pattern._function
    code = type(replacement.__self__) if hasattr(replacement, "__self__") else replacement
    return rule_info(_rule_name(rule), code, str(rule._target_pattern))


def _rule_name(rule: RewriteRule) -> str:
    return _rule_names().get(rule._replacement_pattern, str(rule))


@cache
def _rule_names() -> dict[object, str]:
    """By replacement, which the commuted copies of a rule share.

    A rule without a name is called after the variable that holds it, or else after its module.
    """
    variables = {
        held._replacement_pattern: variable.strip("_").removesuffix("_rule")
        for name, module in list(sys.modules.items())
        if name.startswith("onnxscript.rewriter.")
        for variable, held in vars(module).items()
        if isinstance(held, RewriteRule) and variable.strip("_") != "rule"
    }
    names: dict[object, str] = {}
    for rule in (found for found in gc.get_objects() if type(found) is RewriteRule):
        replacement = rule._replacement_pattern
        module = replacement._function.__module__.rpartition(".")[2].strip("_")
        names[replacement] = rule.name or variables.get(replacement, module)
    return names
