"""The panel under the pictures, with its tabs."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING

from rich.text import Text

from graphdbg.trace import RuleInfo
from graphdbg.tui.node_panel import describe_box, describe_node
from graphdbg.tui.rule_panel import describe_rule
from graphdbg.tui.state import Tab
from graphdbg.tui.tensor_panel import describe_tensors
from graphdbg.tui.text import joined, line
from graphdbg.tui.why_panel import describe_why_not

if TYPE_CHECKING:
    from graphdbg.tui.app import Debugger


def tab_strip(current: StrEnum) -> Text:
    def tab(number: int, name: StrEnum) -> Text:
        text = line((f" {number} {name} ", "chosen" if name is current else "dim"))
        text.apply_meta({"key": str(number)})
        return text

    return joined((tab(number, name) for number, name in enumerate(type(current), 1)), " ")


def panel_text(app: Debugger) -> list[Text]:
    tabs = {
        Tab.TENSORS: describe_tensors,
        Tab.RULE: _rule,
        Tab.NODE: _node,
        Tab.WHY_NOT: describe_why_not,
    }
    return tabs[app.view.tab](app)


def _rule(app: Debugger) -> list[Text]:
    view, debuggee = app.view, app.debuggee
    if view.at_miss and view.miss:
        rule = debuggee.own_rules.get(view.miss.rule, RuleInfo(view.miss.rule))
    elif view.step:
        rule = debuggee.trace.rules[debuggee.trace.step(view.step).rule]
    else:
        return [line(("Step 0 is the graph as loaded: no rule has run yet.", "dim"))]
    return list(describe_rule(rule, app.look.theme.dark))


def _node(app: Debugger) -> list[Text]:
    if node := app.node:
        return describe_node(app.debuggee, app.view, node)
    if box := app.stage.selected:
        return describe_box(box)
    keys = "an arrow key" if app.main.focus_area in app.stage.panes else "tab"
    return [line((f"Select a node: click it, or press {keys}.", "dim"))]
