from support import ROOT
from tui_support import LARGE, both_sizes, debugging, driven

from graphdbg.tui.inspector import keys as inspector
from graphdbg.tui.keys import COMMANDS, SECTIONS

INTRODUCTION = """\
# Keys

`?` shows this list in the terminal UI, and `ctrl+p` runs any command by its name. In a dialog, type
to narrow the list, `enter` chooses and `escape` closes. `ctrl+c` quits from anywhere. The tensor
inspector has keys of its own, which `?` and `ctrl+p` show while it is open.
"""


def keys_page():
    sections = [
        f"\n## {title}\n\n| Key | Does |\n|---|---|\n"
        + "".join(f"| `{command.key}` | {command.title} |\n" for command in commands)
        for title, commands in (SECTIONS | inspector.SECTIONS).items()
    ]
    return INTRODUCTION + "".join(sections)


def test_the_docs_list_the_table_of_commands():
    assert (ROOT / "docs" / "keys.md").read_text(encoding="utf-8") == keys_page()


def test_no_key_has_two_commands():
    assert len(COMMANDS) == sum(map(len, SECTIONS.values()))


@both_sizes
@driven
async def test_help_lists_every_command(size):
    async with debugging("silu", size=size) as user:
        await user.press("?")
        seen = user.screen
        for _ in range(8):
            await user.press("pagedown")
            seen += user.screen
        assert [c.title for c in COMMANDS.values() if c.title not in seen] == []
        await user.press("escape")
        assert user.app.screen is user.app.main


@driven
async def test_the_palette_runs_a_command_by_name():
    async with debugging("silu", size=LARGE) as user:
        await user.press("ctrl+p", *"whole", "enter")
        assert "Whole graph" in user.screen
        assert user.view.whole


@driven
async def test_keys_typed_ahead_arrive_in_order():
    async with debugging("apply_rope") as user:
        user.type_ahead("/", *"rope", "enter", "h")
        await user.until(lambda: "History of ApplyRope" in user.screen)
        assert user.view.step == 2
