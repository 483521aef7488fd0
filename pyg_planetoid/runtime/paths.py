"""Reading that names the file at fault, and writing that leaves earlier files whole."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyg_planetoid.runtime.drafts import draft_folder, taking_turns

PathLike = str | os.PathLike[str]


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
    """Yields a draft to write for each path. They take their places once all are on the disk.

    Of two runs that write the same paths, the later one's files stay, and never some of each.
    """
    for path in paths:
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder; give the name of a file")
    with ExitStack() as stack:
        parents = dict.fromkeys(path.parent for path in paths)
        folders = {parent: stack.enter_context(draft_folder(parent)) for parent in parents}
        drafts = [folders[path.parent] / path.name for path in paths]
        yield drafts
        for draft in drafts:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        with taking_turns(drafts[0].parent):
            for draft, path in zip(drafts, paths, strict=True):
                draft.replace(path)


def check_writable(paths: Iterable[Path], inputs: Iterable[object]) -> None:
    """Fails before the work is done if a result could not be written, or would replace an input.

    ``inputs`` may hold paths, lists of paths, and other values, which are ignored.
    """
    given = (one for item in inputs for one in (item if isinstance(item, list | tuple) else [item]))
    sources = [source for source in given if isinstance(source, Path) and source.exists()]
    for path in paths:
        # Not by name: on macOS and Windows, names that differ in case are one file.
        if path.exists() and any(map(path.samefile, sources)):
            raise ValueError(f"{path} is an input, and would be overwritten; choose another --out")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise PermissionError(f"{path} cannot be written: {folder} is no writable folder")
