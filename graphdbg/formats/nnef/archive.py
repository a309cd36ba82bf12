"""The files of a model, in a folder or a tar archive. Nothing is ever unpacked to disk."""

from __future__ import annotations

import gzip
import io
import mmap
import tarfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, Self, cast

from graphdbg.errors import GraphdbgError
from graphdbg.formats.files import atomic_write

GRAPH_FILE = "graph.nnef"

MOST_MEMBERS = 50_000
# Weights shrink by a few times at most, so only an archive of padding grows past this.
FREE_UNPACKED_BYTES = 256 << 20
MOST_GROWTH = 20

_LONGEST_EXTENDED_HEADER = 4096
_GZIP_MAGIC = b"\x1f\x8b"


class Member(NamedTuple):
    """A file of the model. `read` takes an offset and a length."""

    size: int
    read: Callable[[int, int], bytes | memoryview]


def is_nnef(path: Path | str) -> bool:
    """Whether `path` names an NNEF model, going by its name or, for a folder, its contents."""
    path = Path(path)
    if path.is_dir():
        return (path / GRAPH_FILE).exists()
    return path.name.lower().endswith((".tgz", ".tar", ".tar.gz", ".nnef"))


def open_archive(path: Path) -> Folder | Tar:
    if path.is_dir():
        return Folder(path, GRAPH_FILE)
    if not path.is_file():
        raise GraphdbgError("there is no such file")
    return Folder(path.parent, path.name) if path.suffix.lower() == ".nnef" else Tar(path)


def _confined(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or "\0" in name:
        raise GraphdbgError(f"{name!r} reaches outside the model's folder")
    return path


class Folder:
    """`files` grows with each member that is asked for."""

    def __init__(self, root: Path, graph_file: str) -> None:
        self.root, self.graph_file = root.resolve(), graph_file
        self.files: list[Path] = []

    def member(self, name: str) -> Member | None:
        path = self.root / _confined(name)
        if not path.is_file():
            return None
        if not path.resolve().is_relative_to(self.root):
            raise GraphdbgError(f"{name!r} is a link that reaches outside the model's folder")
        self.files.append(path)

        def read(offset: int, length: int) -> bytes:
            try:
                with path.open("rb") as file:
                    file.seek(offset)
                    data = file.read(length)
            except OSError as error:
                raise GraphdbgError(f"cannot read {path}: {error.strerror}") from None
            if len(data) < length:
                raise GraphdbgError(f"{path} has changed since the model was opened")
            return data

        return Member(path.stat().st_size, read)


class Tar:
    """An archive in memory. The model is in the outermost folder that has a graph.nnef."""

    graph_file = GRAPH_FILE

    def __init__(self, path: Path) -> None:
        self.files = [path]
        try:
            stream, self._data = _contents(path)
            self._entries = _entries(stream)
        except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
            raise GraphdbgError(f"it is truncated, damaged or no tar archive ({error})") from None
        except RecursionError:
            raise GraphdbgError("it is damaged: its headers never lead to a file") from None
        roots = [name.parent for name in self._entries if name.name == GRAPH_FILE]
        self._root = min(roots, key=lambda root: len(root.parts), default=PurePosixPath())

    def member(self, name: str) -> Member | None:
        entry = self._entries.get(self._root / _confined(name))
        if entry is None:
            return None
        if not entry.isfile():
            raise GraphdbgError(f"the member {name!r} is a link or a device, not a file")
        data = self._data[entry.offset_data : entry.offset_data + entry.size]
        return Member(len(data), lambda offset, length: data[offset : offset + length])


def _contents(path: Path) -> tuple[IO[bytes], memoryview]:
    """The plain tar archive in `path`, both as a stream and as memory."""
    with path.open("rb") as file:
        start = file.read(len(_GZIP_MAGIC))
        if not start:
            raise GraphdbgError("it is empty")
        if start != _GZIP_MAGIC:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return cast("IO[bytes]", mapped), memoryview(mapped)
        file.seek(0)
        unpacked = io.BytesIO()
        with gzip.open(file) as source:
            while unpacked.write(source.read(1 << 20)):
                if unpacked.tell() > FREE_UNPACKED_BYTES + MOST_GROWTH * file.tell():
                    raise GraphdbgError(
                        f"it unpacks past the limit, {FREE_UNPACKED_BYTES >> 20} MiB plus "
                        f"{MOST_GROWTH} times its own size: if you trust it, open it unpacked"
                    )
    unpacked.seek(0)
    return unpacked, unpacked.getbuffer().toreadonly()


class _Entry(tarfile.TarInfo):
    """Refuses the headers that `tarfile` would spend unbounded time or memory on."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        entry = super().frombuf(buf, encoding, errors)
        is_extension = entry.type not in tarfile.REGULAR_TYPES
        if entry.size < 0 or (is_extension and entry.size > _LONGEST_EXTENDED_HEADER):
            raise tarfile.ReadError(f"a header claims {entry.size:,} bytes")
        return entry


def _entries(stream: IO[bytes]) -> dict[PurePosixPath, tarfile.TarInfo]:
    entries = {}
    with tarfile.open(fileobj=stream, mode="r:", tarinfo=_Entry) as archive:
        for count, entry in enumerate(archive):
            if count == MOST_MEMBERS:
                raise GraphdbgError(f"it has more than the limit of {MOST_MEMBERS:,} members")
            if entry.issparse():
                raise GraphdbgError(f"the member {entry.name!r} is a sparse file")
            entries[_confined(entry.name)] = entry
    return entries


def write_archive(
    path: Path, members: Iterable[tuple[str, bytes]], protected: Iterable[Path]
) -> None:
    """Write a tar archive, gzipped unless it is called .tar. Equal members give equal bytes."""
    with atomic_write(path, protected) as file:
        plain = path.suffix.lower() == ".tar"
        # Weights hardly compress, so a higher level would only be slower.
        stream = nullcontext(file) if plain else gzip.GzipFile("", "wb", 1, file, mtime=0)
        with stream as target, tarfile.open(fileobj=target, mode="w") as archive:
            for name, data in members:
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
