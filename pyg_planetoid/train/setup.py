"""Sets up the run of a fit: its processes, its seed and its checkpoint."""

from pathlib import Path
from typing import Any

from torch.nn import Module
from torch.nn.parameter import is_lazy

from pyg_planetoid.data.numbers import check_seed
from pyg_planetoid.data.task import Task
from pyg_planetoid.runtime.checkpoint import Checkpoint, differences
from pyg_planetoid.runtime.paths import PathLike
from pyg_planetoid.runtime.ranks import Ranks
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.train.description import describe


def open_checkpoint(folder: PathLike | None) -> Checkpoint | None:
    if folder is not None and not isinstance(folder, str | Path):
        raise TypeError(f"'checkpoint' must be the path of a folder, got {type(folder).__name__}")
    return None if folder is None else Checkpoint(Path(folder).expanduser())


def settle_seed(seed: int | None, ranks: Ranks, checkpoint: Checkpoint | None) -> int:
    """With none given, it is that of the checkpoint, or one that the first rank draws."""
    if seed is not None:
        return check_seed(seed)
    saved = None if checkpoint is None else checkpoint.description.get("the seed")
    return ranks.gather(check_seed(saved))[0]


def agree(model: Module, task: Task, run: Run, options: dict[str, Any]) -> None:
    """Refuses to work with processes, or to go on from a checkpoint, of another fit."""
    if run.ranks.size == 1 and run.checkpoint is None:
        return
    encoder = getattr(model, "encoder", None)
    state = {} if encoder is None else encoder.state_dict(keep_vars=True)
    for value in state.values():  # ``fit`` does not reset it, so each rank has a start of its own
        if not is_lazy(value):
            run.ranks.broadcast(value)
    description = describe(model, task, run, options)
    own = description | {"having a checkpoint": run.checkpoint is not None}
    if changed := differences(run.ranks.gather(own)):
        raise ValueError(
            f"the processes would share one fit, but they differ in {changed}; "
            "pass distributed=False for each to fit a model of its own"
        )
    if run.checkpoint is not None:
        run.checkpoint.claim(description)
