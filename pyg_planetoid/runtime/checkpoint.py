"""The folder from which an interrupted ``fit`` goes on.

A fit is a fixed sequence of loops, and one seed gives one result. So the folder holds a file for
each loop that took long, with its state after some step. A resumed fit runs from the top, and
skips the steps that those files stand for.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.runtime.drafts import remove_drafts
from pyg_planetoid.runtime.paths import check_writable, reading, replacing

_DESCRIPTION = "fit.json"


class Checkpoint:
    """Reads and writes the files of one fit. Each is replaced only by a whole new one."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / _DESCRIPTION
        check_writable([self._path], [])
        self.description: dict[str, Any] = {}
        with reading(self._path, "the description of a fit"), suppress(FileNotFoundError):
            self.description = dict(json.loads(self._path.read_bytes()))

    def claim(self, description: dict[str, Any]) -> None:
        """Refuses to go on from another fit than the one described."""
        if self.description and (changed := differences([self.description, description])):
            raise ValueError(
                f"{self._folder} holds the checkpoint of a fit that differs in {changed}; "
                "delete it, or name another folder"
            )
        self.description = description

    def read(self, loop: str) -> dict[str, Any] | None:
        path = self._folder / f"{loop}.pt"
        # A twin of this fit may finish and remove the file at any time.
        with reading(path, "a checkpoint"), suppress(FileNotFoundError):
            # Not memory-mapped: an optimiser would keep the map, and Windows replaces no such file.
            state = torch.load(path, map_location="cpu", weights_only=True)
            # Two fits that start on one empty folder cannot see each other, and both write there.
            return state if state["fit"] == self.description else None
        return None

    def write(self, loop: str, state: dict[str, Any]) -> None:
        if not self._path.exists():
            with replacing(self._path) as (draft,):
                draft.write_text(json.dumps(self.description, indent=1), encoding="utf-8")
        with replacing(self._folder / f"{loop}.pt") as (draft,), draft.open("wb") as file:
            torch.save(state | {"fit": self.description}, file)


def remove_checkpoint(folder: Path) -> None:
    """Removes the files of a checkpoint, and no others."""
    for path in [*folder.glob("loop-[0-9]*-*.pt"), folder / _DESCRIPTION]:
        path.unlink(missing_ok=True)
    remove_drafts(folder)


def differences(descriptions: list[dict[str, Any]]) -> str:
    """Names the entries in which the descriptions do not all agree."""
    first, *others = descriptions
    keys = dict.fromkeys(key for description in descriptions for key in description)
    return ", ".join(key for key in keys if any(d.get(key) != first.get(key) for d in others))


def state_of(kept: Any) -> Any:
    """The state of a tensor, a generator, a dict, or anything with a ``state_dict``."""
    if isinstance(kept, torch.Generator):
        return kept.get_state()
    if isinstance(kept, Tensor):
        return kept.detach()
    return kept if isinstance(kept, dict) else kept.state_dict()


def restore(kept: Any, state: Any) -> None:
    """Undoes :func:`state_of`, in place."""
    if isinstance(kept, torch.Generator):
        kept.set_state(state.clone())
    elif isinstance(kept, Tensor):
        kept.detach().copy_(state)
    elif isinstance(kept, dict):
        kept.update(state)
    else:
        kept.load_state_dict(state)


def copy_into(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.detach().copy_(source.detach())
