"""Keeps a command's results away from all that it reads."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pyg_planetoid.io.saved_model import MODEL_FILE
from pyg_planetoid.io.sources import split_part
from pyg_planetoid.runtime.paths import check_writable

#: What ``train`` writes into its folder.
RUN_FILES = {"predictions": "predictions.csv", "model": MODEL_FILE, "report": "report.html"}


def check_outputs(paths: Iterable[Path], options: dict[str, Any]) -> None:
    """Fails before the work is done if a result could not be written, or would replace an input.

    Files are compared as the file system knows them, so no link or spelling hides one.

    Args:
        paths: The files that the command will write.
        options: Its other options. Each path among them, however nested, is an input.
    """
    options = dict(options)
    root, dataset = options.pop("root", None), options.get("dataset")
    sources = [*_paths_in(options), *([root / dataset] if root and dataset else [])]
    inputs = [file for source in sources for file in _files_of(split_part(source.expanduser())[0])]
    for path in paths:
        real = Path(os.path.realpath(path))
        if real.is_symlink():
            raise OSError(f"{path} cannot be written: it is a link that leads back to itself")
        if real.exists() and not real.is_file():
            raise ValueError(f"{path} is a folder or a device; give the name of a file")
        check_writable([path if path.exists() or not real.exists() else real], inputs)


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.items() if isinstance(value, dict) else value:
            yield from _paths_in(part)


def _files_of(source: Path) -> list[Path]:
    """A run's folder stands for the run's files, and any other folder for all that it holds."""
    if not source.is_dir():
        files = [source]
    elif (source / MODEL_FILE).exists():
        files = [source / name for name in RUN_FILES.values()]
    else:
        files = list(source.rglob("*"))
    return [file for file in files if file.is_file()]
