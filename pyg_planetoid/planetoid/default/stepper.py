"""One step of Adam, replayed as a CUDA graph where that is possible."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.streamed_features import StreamedFeatures
from pyg_planetoid.planetoid.default.row_optimizer import RowAdagrad
from pyg_planetoid.planetoid.default.student import Student

_BETAS, _MOMENTS = (0.75, 0.99), ("exp_avg", "exp_avg_sq")
# A user's encoder may be deep or pretrained, so it moves slowly and is not pulled towards 0.
_ENCODER_RATE = 0.25
_WARM_UP = 2  # eager steps before capture, which compile kernels and create Adam's state


class Stepper:
    """Calling it with a batch takes one step on ``loss`` and returns the loss."""

    def __init__(
        self, student: Student, loss: Callable[..., Tensor], lr: float, decay: float
    ) -> None:
        self._loss, self._parameters, self._ranks = loss, student.parameters, student.ranks
        self._device, self._encoder = student.model.device, student.encoder
        trained = set(student.parameters)
        has_words = bool(student.model.scaler.scale.any())  # or else every row has a gradient
        wide = [
            layer.weight
            for layer in student.model.linear_layers()
            if layer.sparse_grad and layer.weight in trained and has_words
        ]
        self._dense = [p for p in student.parameters if p not in set(wide)]
        foreign = set() if student.encoder is None else set(student.encoder.parameters())
        groups = [
            {"params": [p for p in self._dense if p not in foreign], "weight_decay": decay},
            {"params": [p for p in self._dense if p in foreign], "lr": lr * _ENCODER_RATE},
        ]
        # Whatever waits for the GPU cannot be captured: sparse gradients, a user's code, and
        # streamed rows.
        waits = wide or student.encoder is not None or isinstance(student.inputs, StreamedFeatures)
        self._replays = student.nodes.is_cuda and not waits
        self._adam = torch.optim.Adam(groups, lr, _BETAS, fused=True, capturable=self._replays)
        # A rank sees only its share of a row's batches, and the mean of all ranks has less noise.
        self._by_rows = [RowAdagrad(weight, lr * self._ranks.size**0.5, decay) for weight in wide]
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
        self._ranks.share_buffers(self._encoder)

    def state_dict(self) -> list[Any]:
        return [optimizer.state_dict() for optimizer in self._optimizers]

    def load_state_dict(self, states: list[Any]) -> None:
        for optimizer, state in zip(self._optimizers, states, strict=True):
            optimizer.load_state_dict(state)

    def _step(self, nodes: Tensor, *others: Tensor) -> Tensor:
        for parameter in self._parameters:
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
