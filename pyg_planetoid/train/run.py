"""One call of ``fit``: its settings, its progress bar and its record."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from tqdm.auto import tqdm


@dataclass
class History:
    """What ``fit`` did.

    Attributes:
        curves: For each quantity, such as ``"loss"`` or ``"val_score"``, its
            ``(step, value)`` points.
        chosen: What the method settled for itself, such as the smoothing depth or the best step.
        converged: Whether an iterative method settled; ``None`` for the others.
        iterations: How many iterations or steps it ran.
        seconds: The wall-clock time of the whole call.
    """

    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    chosen: dict[str, Any] = field(default_factory=dict)
    converged: bool | None = None
    iterations: int = 0
    seconds: float = 0.0


class Run:
    """What ``fit`` hands to a method beside the model and the task."""

    def __init__(self, recipe: str, seed: int, progress: bool | None) -> None:
        self.recipe = recipe
        self.seed = seed
        self.history = History()
        self._progress = progress
        self._logged: list[tuple[str, int, Tensor | float]] = []

    def seed_torch(self, device: torch.device) -> None:
        """Seeds the generators of the CPU and of ``device``, which ``fit`` puts back afterwards."""
        torch.default_generator.manual_seed(self.seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(self.seed)

    def steps(self, count: int, description: str) -> Iterable[int]:
        """``range(count)`` under a progress bar, which by default shows only on a terminal."""
        disable = None if self._progress is None else not self._progress
        delay = 0.0 if self._progress else 0.5
        return tqdm(range(count), description, disable=disable, delay=delay, leave=False)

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
