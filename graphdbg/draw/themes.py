"""Themes: TOML files that give a colour to each role, and the setting that remembers one."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from rich.color import Color, ColorParseError, blend_rgb

from graphdbg.errors import GraphdbgError, unknown_name
from graphdbg.formats.files import refuse_stream, write_own_file

DEFAULT_THEME = "dark"

_BUILT_IN = files("graphdbg.themes")
_KEY_TYPES = {"description": str, "dark": bool, "colors": dict}


@dataclass(frozen=True, eq=False)
class Theme:
    """`colors` has a "#rrggbb" for every role."""

    name: str
    description: str
    dark: bool
    colors: Mapping[str, str]

    def blend(self, role: str, other: str, share: float) -> str:
        """The colour that lies `share` of the way from one role's to another's."""
        start, end = (Color.parse(self.colors[name]).get_truecolor() for name in (role, other))
        return blend_rgb(start, end, share).hex


def theme_names() -> list[str]:
    names = [entry.name for entry in _BUILT_IN.iterdir()]
    return sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml"))


def load_theme(choice: Theme | str | Path | None = None) -> Theme:
    """A built-in theme by name, or a file by path. By default, the one that was remembered."""
    if isinstance(choice, Theme):
        return choice
    if choice is None:
        return _remembered_theme()
    if str(choice) in theme_names():
        return _theme(str(choice), _built_in(str(choice)))
    path = Path(choice).expanduser()
    if not path.suffix and len(path.parts) == 1 and not path.exists():
        raise unknown_name("theme", str(choice), theme_names())
    table = _read_toml(path)
    try:
        return _theme(path.stem, table)
    except GraphdbgError as error:
        raise GraphdbgError(f"{path}: {error}") from None


def remember_theme(choice: str | Path) -> None:
    """Make `choice` the theme of later runs."""
    load_theme(choice)
    setting = choice if str(choice) in theme_names() else Path(choice).expanduser().resolve()
    text = f"theme = {json.dumps(str(setting), ensure_ascii=False)}\n"
    write_own_file(settings_path(), text.encode())


def settings_path() -> Path:
    from platformdirs import user_config_path

    return user_config_path("graphdbg") / "settings.toml"


def _remembered_theme() -> Theme:
    path = settings_path()
    try:
        settings = _read_toml(path) if path.exists() else {}
        return load_theme(str(settings.get("theme", DEFAULT_THEME)))
    except GraphdbgError as error:
        advice = f"`graphdbg themes {DEFAULT_THEME}` resets the remembered theme"
        raise GraphdbgError(f"{error} ({advice})") from None


def _built_in(name: str) -> dict[str, Any]:
    return tomllib.loads((_BUILT_IN / f"{name}.toml").read_text(encoding="utf-8"))


def _read_toml(path: Path) -> dict[str, Any]:
    refuse_stream(path)
    try:
        with path.open("rb") as file:
            return tomllib.load(file)
    except OSError as error:
        raise GraphdbgError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise GraphdbgError(f"{path} is not valid TOML: {error}") from None


def _theme(name: str, table: Mapping[str, Any]) -> Theme:
    for key, setting in table.items():
        if key not in _KEY_TYPES:
            raise unknown_name("key", key, _KEY_TYPES)
        if not isinstance(setting, _KEY_TYPES[key]):
            raise GraphdbgError(f"{key} must be a {_KEY_TYPES[key].__name__}, not {setting!r}")
    dark = table.get("dark", True)
    colors = _built_in("dark" if dark else "light")["colors"]
    for role, color in table.get("colors", {}).items():
        if role not in colors:
            raise unknown_name("role", role, colors)
        try:
            colors[role] = Color.parse(str(color)).get_truecolor().hex
        except ColorParseError:
            raise GraphdbgError(f'{role} = {color!r} is not a colour such as "#7aa2f7"') from None
    return Theme(name, table.get("description", ""), dark, colors)
