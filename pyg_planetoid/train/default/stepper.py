"""One step of Adam, replayed as a CUDA graph where that is possible."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from pyg_planetoid.train.default.student import Student

_BETAS = (0.75, 0.99)
# A user's encoder may be deep or pretrained, so it moves slowly and is not pulled towards 0.
_ENCODER_RATE = 0.25
_WARM_UP = 2  # eager steps before capture, which compile kernels and create Adam's state


class Stepper:
    """Calling it with a batch takes one step on ``loss`` and returns the loss."""

    def __init__(
        self, student: Student, loss: Callable[..., Tensor], lr: float, decay: float
    ) -> None:
        self._loss, self._decay, self._parameters = loss, decay, student.parameters
        trained = set(student.parameters)
        layers = student.model.linear_layers()
        self._sparse = [
            layer.weight for layer in layers if layer.sparse_grad and layer.weight in trained
        ]
        foreign = set() if student.encoder is None else set(student.encoder.parameters())
        own = trained - foreign - set(self._sparse)
        groups = [
            {"params": [p for p in student.parameters if p in own], "weight_decay": self._decay},
            {"params": [p for p in student.parameters if p in foreign], "lr": lr * _ENCODER_RATE},
        ]
        # Sparse gradients and a user's code may wait for the GPU, so they cannot be captured.
        self._replays = student.nodes.is_cuda and not self._sparse and student.encoder is None
        self._optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Adam(groups, lr, _BETAS, fused=True, capturable=self._replays)
        ]
        if self._sparse:
            self._optimizers.append(torch.optim.SparseAdam(self._sparse, lr, _BETAS))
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

    def _step(self, *batch: Tensor) -> Tensor:
        for parameter in self._parameters:
            parameter.grad = None
        loss = self._loss(*batch)
        loss.backward()
        for weight in self._sparse:  # decay, on the rows in use
            weight.grad = weight.grad.coalesce()
            weight.grad.values().add_(weight.detach()[weight.grad.indices()[0]], alpha=self._decay)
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
