"""Which files may be read, and writing files so that nothing is lost."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from graphdbg.errors import GraphdbgError


def real_path(path: Path) -> Path:
    """`path` with its links followed. `Path.resolve` would raise RuntimeError at a loop."""
    return Path(os.path.realpath(path))


def refuse_stream(path: Path) -> None:
    """Raise for a pipe or a device, which may never end and cannot be read a second time."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise GraphdbgError(f"{path} is a pipe or a device: save its contents to a file first")


def refuse_overwrite(path: Path, protected: Iterable[Path]) -> None:
    """Raise if `path` is one of the `protected` files, under any name."""
    for source in protected:
        if path.exists() and source.exists() and path.samefile(source):
            raise GraphdbgError(f"{path} is an input of this run: choose another name to write to")


@contextmanager
def atomic_write(path: Path, protected: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole, and never of a `protected` one."""
    refuse_overwrite(path, protected)
    target = real_path(path)
    if target.exists() and not target.is_file():
        raise GraphdbgError(f"cannot write {path}: it is not a regular file")
    partial = target.with_name(f".graphdbg-{secrets.token_hex(6)}.part")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise GraphdbgError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if partial.exists():
            partial.unlink()


def write_own_file(path: Path, content: bytes) -> None:
    """Write a file in one of graphdbg's own folders, which need not exist yet."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GraphdbgError(f"cannot write {path}: {error.strerror}") from None
    with atomic_write(path) as file:
        file.write(content)
