import pytest

from graphdbg.cli.main import main
from graphdbg.draw import Mark, Status, load_theme, make_look, remember_theme, theme_names
from graphdbg.draw.glyphs import to_ascii
from graphdbg.errors import GraphdbgError


def luminance(color):
    """As the Web Content Accessibility Guidelines define it."""
    channels = [int(color[i : i + 2], 16) / 255 for i in (1, 3, 5)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_the_built_in_themes():
    assert theme_names() == ["colour-blind", "dark", "high-contrast", "light"]


@pytest.mark.parametrize("name", theme_names())
def test_text_stands_out_from_the_background(name):
    colors = load_theme(name).colors
    for role in colors.keys() - {"background", "surface", "border", "selection"}:
        low, high = sorted(luminance(colors[r]) + 0.05 for r in (role, "background"))
        least = 7 if name == "high-contrast" else 3 if role in ("edge", "heat_low") else 4.5
        assert high / low >= least, role


def test_signs_differ_in_ascii_too():
    assert len({to_ascii(mark.glyph) for mark in Mark}) == len(Mark)
    assert [to_ascii(status.sign) for status in Status if status.sign] == ["- ", "+ ", "~ "]


def test_an_own_theme_falls_back_and_is_remembered(tmp_path, monkeypatch):
    (tmp_path / 'my "own" é.toml').write_text('dark = false\n[colors]\nadded = "#010203"\n')
    monkeypatch.chdir(tmp_path)
    assert load_theme().name == "dark"
    remember_theme('my "own" é.toml')
    monkeypatch.chdir("/")
    assert load_theme().colors == {**load_theme("light").colors, "added": "#010203"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[colors", "not valid TOML"),
        ('[colors]\nadded = "grean"', "added = 'grean' is not a colour"),
        ("[colors]\nadded = 3", "is not a colour"),
        ('[colors]\naded = "red"', "did you mean 'added'"),
        ('[colours]\nadded = "red"', "did you mean 'colors'"),
        ('dark = "yes"', "dark must be a bool"),
    ],
)
def test_a_bad_theme_names_the_cause(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(GraphdbgError, match=f"bad.toml.*{message}"):
        load_theme(tmp_path / "bad.toml")


def test_the_environment_turns_off_colour_and_unicode(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("GRAPHDBG_ASCII", "1")
    look = make_look()
    assert look.style("added").color is None
    assert look.text("╭─ 宽 → ✓") == ".- ?? > +"


def test_the_themes_command(capsys, tmp_path):
    assert main(["themes", "ligth"]) == 2
    assert "did you mean 'light'" in capsys.readouterr().err
    own = tmp_path / "own.toml"
    own.write_text("")
    assert main(["themes", str(own)]) == main(["themes"]) == 0
    assert "* own" in capsys.readouterr().out
    own.unlink()
    assert main(["show", "silu"]) == 2
    assert "graphdbg themes dark" in capsys.readouterr().err
    assert main(["themes", "light"]) == main(["themes"]) == 0
    assert "* light" in capsys.readouterr().out
