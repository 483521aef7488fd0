"""One call of ``fit``: its settings, its loops and its record."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from tqdm.auto import tqdm

from pyg_planetoid.runtime.checkpoint import Checkpoint, restore, state_of
from pyg_planetoid.runtime.ranks import Ranks, generators_of, seed_generators


@dataclass
class History:
    """What ``fit`` did.

    Attributes:
        curves: For each quantity, such as ``"loss"`` or ``"val_score"``, its
            ``(step, value)`` points.
        chosen: What the method chose, such as the smoothing depth or the best step.
        converged: Whether an iterative method settled; ``None`` for the others.
        iterations: How many iterations or steps it ran.
        resumed: How many steps or rounds came from a checkpoint, and were not run again.
        seconds: The wall-clock time of the whole call.
        held_out: For ``auto`` and the default recipe, the ``labels`` that were held out, and
            its ``probabilities`` for them: on validation labels, and by cross-validation.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import DeepWalk, fit
        >>> data = KarateClub()[0]
        >>> history = fit(DeepWalk(data.num_nodes, 16, walks_per_node=20), data)
        >>> history.iterations
        40
    """

    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    chosen: dict[str, Any] = field(default_factory=dict)
    converged: bool | None = None
    iterations: int = 0
    seconds: float = 0.0
    resumed: int = 0
    held_out: Any = field(default=None, repr=False, compare=False)


@dataclass
class Run:
    """What ``fit`` hands to a method beside the model and the task.

    Attributes:
        device: Where layers train.
        ranks: The processes that share the work. ``seed`` is the same on all.
        checkpoint: Where loops keep their state, at most every ``checkpoint_every`` seconds.
    """

    recipe: str = "default"
    seed: int = 0
    progress: bool | None = False
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    ranks: Ranks = field(default_factory=Ranks)
    checkpoint: Checkpoint | None = None
    checkpoint_every: float = 0.0
    history: History = field(default_factory=History)
    _logged: list[tuple[str, int, Tensor | float]] = field(default_factory=list)
    _loops: int = 0

    def seed_torch(self) -> None:
        """Seeds torch's generators, which ``fit`` puts back afterwards."""
        seed_generators(self.device, self.seed)

    def steps(
        self, count: int | Callable[[], int], description: str, keep: Sequence[Any] = ()
    ) -> Iterator[int]:
        """``range(count)`` under a progress bar, less the steps that a checkpoint holds.

        Args:
            count: How many steps, or a function that is asked before each.
            description: What the loop does.
            keep: All that the loop changes, beside torch's own generators and this record:
                tensors (in place), generators, dicts of plain values, and objects with
                ``state_dict`` and ``load_state_dict``, which all ranks call together. Without
                any, the loop has no checkpoint. Loops that have one do not nest.
        """
        total = count if callable(count) else lambda: count
        checkpoint = self.checkpoint if keep else None
        self._loops += bool(keep)
        name = f"loop-{self._loops}-{description.lower()}"
        keep = [*keep, *generators_of(self.device)]
        done = self._resume(checkpoint, name, keep) if checkpoint else 0

        with self._bar(description, done, total()) as bar:
            saved_at, is_saved = time.monotonic(), done > 0
            while done < total():
                yield done
                done, bar.total = done + 1, total()
                bar.update()
                if checkpoint is None:
                    continue
                due = time.monotonic() - saved_at >= self.checkpoint_every
                if self.ranks.broadcast(torch.tensor([due or (is_saved and done == total())])):
                    self._save(checkpoint, name, keep, done)
                    saved_at, is_saved = time.monotonic(), True

    def log(self, step: int, **values: Tensor | float) -> None:
        """Adds points to the curves. Tensors are read only at the end, so a GPU never waits."""
        for name, value in values.items():
            kept = value.detach().clone() if isinstance(value, Tensor) else value
            self._logged.append((name, step, kept))

    def finish(self, seconds: float) -> History:
        for name, step, value in self._logged:
            self.history.curves.setdefault(name, []).append((step, float(value)))
        self.history.seconds = seconds
        return self.history

    def _bar(self, description: str, done: int, total: int) -> tqdm:
        """By default it shows only on a terminal."""
        disable = self.ranks.rank > 0 or (None if self.progress is None else not self.progress)
        delay = 0.0 if self.progress else 0.5
        return tqdm(None, description, total, False, initial=done, disable=disable, delay=delay)

    def _save(self, checkpoint: Checkpoint, name: str, keep: Sequence[Any], done: int) -> None:
        states = [state_of(kept) for kept in keep]
        if self.ranks.rank == 0:
            logged = [(key, step, float(value)) for key, step, value in self._logged]
            record = logged, self.history.chosen, self.history.iterations
            checkpoint.write(name, {"done": done, "states": states, "record": record})

    def _resume(self, checkpoint: Checkpoint, name: str, keep: Sequence[Any]) -> int:
        saved = checkpoint.read(name)
        if len(set(self.ranks.gather(saved and saved["done"]))) > 1:
            raise ValueError("'checkpoint' must be a folder that all processes share")
        if saved is None:
            return 0
        for kept, state in zip(keep, saved["states"], strict=True):
            restore(kept, state)
        self._logged, self.history.chosen, self.history.iterations = saved["record"]
        self.history.resumed += saved["done"]
        return saved["done"]
