"""One step of Adam, replayed as a CUDA graph where that is possible."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module
from torch.optim.adam import adam

from pyg_planetoid.nn.layers import InputLinear
from pyg_planetoid.nn.row_optimizer import RowAdagrad
from pyg_planetoid.runtime.checkpoint import copy_into
from pyg_planetoid.runtime.run import Run

_ADAM: dict[str, Any] = {"beta1": 0.75, "beta2": 0.99, "eps": 1e-8, "fused": True}
_ADAM |= {"amsgrad": False, "maximize": False}
_WARM_UP = 2  # eager steps before capture, which compile kernels
_MOST_WHOLE = 2**27  # weights of a layer whose gradient a GPU computes whole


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
        self._adams: list[_Adam] = []
        self._whole: list[InputLinear] = []
        for module, lr, decay in parts:
            own = [p for p in module.parameters() if p.requires_grad]
            wide = [m for m in module.modules() if isinstance(m, InputLinear) and m.sparse_grad]
            # A rank sees only its share of a row's batches, and the mean of all has less noise.
            self._by_rows += [RowAdagrad(m.weight, lr * run.ranks.size**0.5, decay) for m in wide]
            self._whole += [m for m in wide if _takes_whole_gradient(m.weight)]
            dense = [p for p in own if p not in {m.weight for m in wide}]
            self._adams.append(_Adam(dense, lr, decay))
            self.parameters += own
        is_fixed = len(self._whole) == len(self._by_rows)
        self._replays = replays and run.device.type == "cuda" and is_fixed
        self._optimizers: list[Any] = [*self._adams, *self._by_rows]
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
        self._ranks.average([t for a in self._adams for t in (*a.weights, *a.means, *a.squares)])
        for optimizer in self._by_rows:
            optimizer.merge(self._ranks)
        for part in self._parts:
            self._ranks.share_buffers(part.module)

    def state_dict(self) -> list[Any]:
        return [tensor for optimizer in self._optimizers for tensor in optimizer.state]

    def load_state_dict(self, states: list[Any]) -> None:
        copy_into(self.state_dict(), states)

    def _step(self, nodes: Tensor, *others: Tensor) -> Tensor:
        for parameter in self.parameters:
            parameter.grad = None
        for layer in self._whole:
            layer.sparse = False
        try:
            loss = self._loss(nodes, *(part.to(self._device) for part in others))
        finally:
            for layer in self._whole:
                layer.sparse = True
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


class _Adam:
    """torch's function, without its class: that imports the compiler, which takes a second."""

    def __init__(self, weights: list[Any], lr: float, decay: float) -> None:
        self.weights, self._lr, self._decay = weights, lr, decay
        self.means, self.squares = ([torch.zeros_like(w) for w in weights] for _ in range(2))
        self._steps = [w.new_zeros((), dtype=torch.float32) for w in weights]
        self.state = [*self.means, *self.squares, *self._steps]

    @torch.no_grad()
    def step(self) -> None:
        rows = zip(self.weights, self.means, self.squares, self._steps, strict=True)
        if used := [(w, w.grad.to_dense(), *state) for w, *state in rows if w.grad is not None]:
            weights, grads, means, squares, steps = map(list, zip(*used, strict=True))
            options: Any = _ADAM | {"lr": self._lr, "weight_decay": self._decay}
            adam(weights, grads, means, squares, [], steps, **options)


def _takes_whole_gradient(weight: Tensor) -> bool:
    """A GPU passes over all rows sooner than it tells the host which of them are in use."""
    return weight.is_cuda and weight.numel() <= _MOST_WHOLE


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """One for each device, since cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(device)
