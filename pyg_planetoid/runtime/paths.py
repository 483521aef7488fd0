"""Reading that names the file at fault, and writing that leaves earlier files whole."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]
_DRAFT_BYTES = 6  # of the random name of a draft


def existing_file(name: str, path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"'{name}' must be the path of a file, got {type(path).__name__}")
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"the {name} file {path} does not exist")
    if not path.is_file():
        raise ValueError(f"'{name}' must be a regular file, but {path} is not")
    return path


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turns whatever a library raises on a damaged file into one error that names the file."""
    try:
        yield
    except (PermissionError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"{path} is damaged, or is not {kind}: {error}") from error


@contextmanager
def replacing(*paths: Path) -> Iterator[list[Path]]:
    """Yields a draft to write for each path. They take their places once all are on the disk."""
    drafts = [path.with_name(f".{secrets.token_hex(_DRAFT_BYTES)}{path.suffix}") for path in paths]
    for path in paths:
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder; give the name of a file")
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield drafts
        for draft in drafts:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


def remove_drafts(folder: Path, suffix: str) -> None:
    """Removes the drafts that a killed process left behind."""
    for draft in folder.glob(f".{'[0-9a-f]' * 2 * _DRAFT_BYTES}{suffix}"):
        draft.unlink(missing_ok=True)


def check_writable(paths: Iterable[Path], inputs: Iterable[object]) -> None:
    """Fails before the work is done if a result could not be written, or would replace an input."""
    sources = {source.resolve() for source in inputs if isinstance(source, Path)}
    for path in paths:
        if path.resolve() in sources:
            raise ValueError(f"{path} is an input, and would be overwritten; choose another --out")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise PermissionError(f"{path} cannot be written: {folder} is no writable folder")
