"""One step of Adam, replayed as a CUDA graph where that is possible."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from pyg_planetoid.nn.layers import InputLinear
from pyg_planetoid.nn.row_optimizer import RowAdagrad
from pyg_planetoid.runtime.run import Run

_BETAS, _MOMENTS = (0.75, 0.99), ("exp_avg", "exp_avg_sq")
_WARM_UP = 2  # eager steps before capture, which compile kernels and create Adam's state


class Trainee(NamedTuple):
    """A module to train, its learning rate and its weight decay."""

    module: Module
    lr: float
    decay: float


class Stepper:
    """Calling it with a batch takes one step on ``loss`` and returns the loss.

    Args:
        parts: What to train.
        loss: The loss of a batch. Its first tensor, the nodes, stays on the graph's device.
        run: The device of the layers, and the ranks.
        replays: Whether the loss never waits for a GPU, and so can be captured.
    """

    def __init__(
        self, parts: Sequence[Trainee], loss: Callable[..., Tensor], run: Run, replays: bool
    ) -> None:
        self._parts, self._loss, self._ranks, self._device = parts, loss, run.ranks, run.device
        self.parameters: list[Tensor] = []
        self._by_rows: list[RowAdagrad] = []
        groups: list[dict[str, Any]] = []
        for module, lr, decay in parts:
            own = [p for p in module.parameters() if p.requires_grad]
            wide = [
                m.weight for m in module.modules() if isinstance(m, InputLinear) and m.sparse_grad
            ]
            # A rank sees only its share of a row's batches, and the mean of all has less noise.
            self._by_rows += [RowAdagrad(w, lr * run.ranks.size**0.5, decay) for w in wide]
            dense = [p for p in own if p not in set(wide)]
            groups.append({"params": dense, "lr": lr, "weight_decay": decay})
            self.parameters += own
        self._dense = [p for group in groups for p in group["params"]]
        self._replays = replays and run.device.type == "cuda" and not self._by_rows
        self._adam = torch.optim.Adam(groups, betas=_BETAS, fused=True, capturable=self._replays)
        self._optimizers: list[Any] = [self._adam, *self._by_rows]
        self._taken = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *batch: Tensor) -> Tensor:
        self._taken += 1
        if not self._replays or self._taken <= _WARM_UP:
            return self._step(*batch)
        if self._graph is None:
            self._graph = self._capture(batch)
        for kept, new in zip(self._batch, batch, strict=True):
            kept.copy_(new)
        self._graph.replay()
        return self._result

    def merge(self) -> None:
        """Gives all ranks the mean of their weights, and of their optimisers' state."""
        moments = [state[key] for state in self._adam.state.values() for key in _MOMENTS]
        self._ranks.average([*self._dense, *moments])
        for optimizer in self._by_rows:
            optimizer.merge(self._ranks)
        for part in self._parts:
            self._ranks.share_buffers(part.module)

    def state_dict(self) -> list[Any]:
        return [optimizer.state_dict() for optimizer in self._optimizers]

    def load_state_dict(self, states: list[Any]) -> None:
        for optimizer, state in zip(self._optimizers, states, strict=True):
            optimizer.load_state_dict(state)

    def _step(self, nodes: Tensor, *others: Tensor) -> Tensor:
        for parameter in self.parameters:
            parameter.grad = None
        loss = self._loss(nodes, *(part.to(self._device) for part in others))
        loss.backward()
        for optimizer in self._optimizers:
            optimizer.step()
        return loss.detach()

    def _capture(self, batch: tuple[Tensor, ...]) -> torch.cuda.CUDAGraph:
        self._batch = [part.clone() for part in batch]
        graph = torch.cuda.CUDAGraph()
        # torch.cuda.graph() would also empty the allocator's cache, which costs more than a fit.
        with torch.cuda.stream(_capture_stream(batch[0].device)):
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                self._result = self._step(*self._batch)
            finally:
                graph.capture_end()
        return graph


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """One for each device, since cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(device)
