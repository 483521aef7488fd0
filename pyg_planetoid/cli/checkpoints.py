"""The checkpoints that ``train`` keeps in its output folder until it has finished."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pyg_planetoid import __version__
from pyg_planetoid.data.fingerprint import digest
from pyg_planetoid.runtime.checkpoint import remove_checkpoint

_FOLDER = "checkpoints"


def checkpoint_stem(out: Path, graph: Any, *settings: Any) -> Path:
    """How the folders of one command's fits begin. Another command neither reads nor harms them."""
    items = [(str(store._key), *item) for store in graph.stores for item in store.items()]
    parts = (part for item in sorted(items, key=lambda item: item[:2]) for part in item)
    return out / _FOLDER / f"fit-{digest(__version__, *settings, *parts)[:16]}"


def remove_checkpoints(stem: Path) -> None:
    """Removes what that command has kept, and nothing else."""
    folders = list(stem.parent.glob(f"{stem.name}-*"))
    for folder in folders:
        remove_checkpoint(folder)
    for folder in [*folders, stem.parent] if folders else []:
        with suppress(OSError):  # it holds other files
            folder.rmdir()
