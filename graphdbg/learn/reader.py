"""From a Markdown file to a lesson. docs/teach.md describes the format."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from graphdbg.errors import GraphdbgError
from graphdbg.learn.lesson import Answer, Lesson, Page, Prose, Setup, Span, mistake
from graphdbg.learn.settings import Settings

_KEY = re.compile(r"\{([^{}]+)\}")
_LABEL = re.compile(r"(Task|Hint|Done):\s*")
_BOX = re.compile(r"\[([ xX])\]\s+")


def read_lesson(path: Path) -> Lesson:
    """Reads the text alone: no model is opened, and no code is run."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise GraphdbgError(f"cannot read {path}: {cause}") from None
    blocks = SyntaxTreeNode(MarkdownIt().parse(text)).children
    blocks = [block for block in blocks if not _is_comment(block)]
    if not blocks or blocks[0].tag != "h1":
        raise mistake(path, _line(blocks[0]) if blocks else 1, "a lesson starts with `# Its title`")
    sections = [[blocks[0]]]
    for block in blocks[1:]:
        if block.tag == "h2":
            sections.append([])
        sections[-1].append(block)
    cover = _page(path, sections[0], Setup())
    if cover.task or cover.show or len(sections) == 1:
        raise mistake(path, cover.line, "a lesson needs pages: start each with `## Its title`")
    pages = [cover]
    for section in sections[1:]:
        pages.append(_page(path, section, pages[-1].setup))
        if not pages[-1].setup.models:
            raise mistake(path, pages[-1].line, 'no model is named: set model = "..." in toml')
    return Lesson(path, cover.title, " ".join(map(_plain, cover.text)), tuple(pages[1:]))


def _page(path: Path, section: Sequence[SyntaxTreeNode], setup: Setup) -> Page:
    heading, *blocks = section
    page = Page(_plain(_prose(heading)), _line(heading), setup)
    settings = [block for block in blocks if block.type == "fence" and block.info == "toml"]
    if len(settings) > 1:
        raise mistake(path, _line(settings[1]), "a page has one toml block at most")
    for block in blocks:
        if block in settings:
            page = Settings(path, _line(block), block.content).apply(page)
        else:
            page = _with_block(path, page, block)
    if fault := _fault_in(page):
        raise mistake(path, page.line, fault)
    return page


def _with_block(path: Path, page: Page, block: SyntaxTreeNode) -> Page:
    line = _line(block)
    if block.type in ("fence", "code_block"):
        rows = block.content.expandtabs().splitlines()
        return replace(page, text=(*page.text, *((Span(row, "code", line),) for row in rows)))
    if block.type == "bullet_list":
        return _with_list(path, page, block)
    if block.type != "paragraph":
        kind = block.type.replace("_", " ")
        raise mistake(path, line, f"a page has paragraphs, bullets and code, but no {kind}")
    label, prose = _unlabelled(_LABEL, _prose(block))
    if label is None:
        return replace(page, text=(*page.text, prose))
    if getattr(page, label.lower()):
        raise mistake(path, line, f"this page has a `{label}:` already")
    labelled: dict[str, Any] = {label.lower(): prose}
    return replace(page, **labelled)


def _with_list(path: Path, page: Page, bullets: SyntaxTreeNode) -> Page:
    for item in bullets.children:
        line = _line(item)
        first, *rest = [_prose(node) for node in item.walk() if node.type == "paragraph"] or [()]
        box, text = _unlabelled(_BOX, first)
        below = tuple(span for prose in rest for span in (Span(" ", "plain", line), *prose))
        if box is not None:
            page = replace(page, answers=(*page.answers, Answer(text, box != " ", below[1:])))
        elif page.answers:
            raise mistake(path, line, "an answer starts with `[ ]`, or with `[x]` if it is right")
        else:
            page = replace(page, text=(*page.text, (Span("- ", "plain", line), *text, *below)))
    return page


def _fault_in(page: Page) -> str | None:
    asks = bool(page.goal or page.answers)
    if page.goal and page.answers:
        return "a page has a goal or answers, not both"
    if page.answers and not any(answer.is_right for answer in page.answers):
        return "no answer is right: mark one with `[x]`"
    if asks and not page.task:
        return "this page does not say what to do: add a paragraph that starts with `Task:`"
    if not asks and (page.task or page.hint or page.done):
        return "nothing checks this task: give the page a goal or answers"
    return None


def _prose(block: SyntaxTreeNode) -> Prose:
    return tuple(span for span in _spans(block.children[0]) if span.text)


def _spans(inline: SyntaxTreeNode) -> Iterator[Span]:
    line, depth = _line(inline), 0
    for token in inline.to_tokens()[0].children or ():
        if token.tag in ("strong", "em"):
            depth += token.nesting
        elif token.type in ("softbreak", "hardbreak"):
            yield Span(" ", "plain", line)
            line += 1
        elif token.type == "code_inline":
            yield Span(token.content, "code", line)
        else:
            for index, part in enumerate(_KEY.split(token.content)):
                yield Span(part, "key" if index % 2 else "strong" if depth else "plain", line)


def _unlabelled(label: re.Pattern[str], prose: Prose) -> tuple[str | None, Prose]:
    """The label that `prose` starts with, if any, and the rest of it."""
    found = label.match(prose[0].text) if prose and prose[0].kind == "plain" else None
    if found is None:
        return None, prose
    return found[1], (prose[0]._replace(text=prose[0].text[found.end() :]), *prose[1:])


def _is_comment(block: SyntaxTreeNode) -> bool:
    return block.type == "html_block" and block.content.startswith("<!--")


def _plain(prose: Prose) -> str:
    return "".join(span.text for span in prose)


def _line(node: SyntaxTreeNode) -> int:
    return node.map[0] + 1 if node.map else 1
