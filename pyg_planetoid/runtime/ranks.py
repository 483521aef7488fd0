"""The processes that share one ``fit``, on ``torch.distributed``."""

import atexit
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch import distributed as dist

from pyg_planetoid.data.numbers import check_seed

# Neighbouring rows often cost alike, so each rank takes several blocks from all over a table.
_BLOCKS = 8
# By process, since a fork may copy a lock that another thread holds.
_generator_locks: dict[int, AbstractContextManager] = {}


@dataclass(frozen=True)
class Ranks:
    """This process among ``size``. All must make the same calls; alone, none of them costs.

    Every rank holds the whole graph and model, and they differ only in the work that they take.
    """

    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> "Ranks":
        """The default process group, which is started here if ``torchrun`` has asked for one."""
        if not dist.is_available():
            return cls()
        if not dist.is_initialized():
            if not dist.is_torchelastic_launched() or os.environ.get("WORLD_SIZE") == "1":
                return cls()
            dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
            atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
        return cls(dist.get_rank(), dist.get_world_size())

    def shares(self, count: int) -> list[slice]:
        """This rank's blocks of ``count`` rows. Alone, that is one block of all."""
        return self._blocks(count)[self.rank :: self.size]

    def complete(self, rows: Tensor) -> Tensor:
        """Given each rank's :meth:`shares` of ``rows``, fills in the others'."""
        for index, block in enumerate(self._blocks(len(rows))):
            self.broadcast(rows[block], index % self.size)
        return rows

    def broadcast(self, tensor: Tensor, source: int = 0) -> Tensor:
        """Overwrites ``tensor`` with that of the rank ``source``."""
        if self.size > 1 and tensor.numel():
            with _sent(tensor) as sent:
                dist.broadcast(sent.view(-1).view(torch.uint8), source)
        return tensor

    def sum(self, tensor: Tensor) -> Tensor:
        """Overwrites ``tensor`` with the sum over all ranks."""
        if self.size > 1:
            with _sent(tensor) as sent:
                dist.all_reduce(sent)
        return tensor

    def concat(self, *tensors: Tensor) -> list[Tensor]:
        """The rows of all ranks, in their order. ``tensors`` have as many rows as each other."""
        if self.size == 1:
            return list(tensors)
        counts = torch.zeros(self.size, dtype=torch.long)
        counts[self.rank] = len(tensors[0])
        sizes = self.sum(counts).tolist()
        wholes = [tensor.new_empty(sum(sizes), *tensor.shape[1:]) for tensor in tensors]
        for tensor, whole in zip(tensors, wholes, strict=True):
            parts = whole.split(sizes)
            parts[self.rank].copy_(tensor)
            for source, part in enumerate(parts):
                self.broadcast(part, source)
        return wholes

    def by_columns(self, work: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """``work(x)``, for work that treats each column on its own. Each rank does some."""
        if self.size == 1:
            return work(x)
        shares = x.tensor_split(self.size, dim=1)
        own = work(shares[self.rank].contiguous())
        parts = [own.new_empty(*own.shape[:-1], share.size(1)) for share in shares]
        parts[self.rank] = own
        return torch.cat([self.broadcast(part, rank) for rank, part in enumerate(parts)], dim=-1)

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Overwrites dense ``tensors`` with their means over all ranks, in one message."""
        if self.size > 1:
            tensors = [tensor.detach() for tensor in tensors]
            flat = self.sum(torch.cat([tensor.reshape(-1) for tensor in tensors])).div_(self.size)
            for tensor, mean in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(mean.view_as(tensor))

    def average_rows(self, tables: Sequence[Tensor], moved: Tensor) -> None:
        """Gives each row its mean over the ranks that have ``moved`` it. No other row travels."""
        if self.size == 1:
            return
        masks = self.concat(moved[None])[0]
        movers, rows = masks.sum(dim=0), [mask.nonzero().view(-1) for mask in masks]
        for table in tables:
            own, seen = table.index_select(0, rows[self.rank]), torch.zeros_like(moved)
            for source, sent in enumerate(rows):
                part = own if source == self.rank else own.new_empty(len(sent), own.size(1))
                self.broadcast(part, source).div_(movers[sent, None])
                again = seen[sent].nonzero().view(-1)
                part.index_add_(0, again, table.index_select(0, sent[again]))
                table.index_copy_(0, sent, part)
                seen[sent] = True

    def sum_rows(self, grad: Any) -> Tensor:
        """The sum over all ranks of a table's sparse gradient, of which only the rows travel."""
        if self.size == 1:
            return grad
        rows, values = self.concat(grad._indices()[0], grad._values())
        shape = grad.shape
        return torch.sparse_coo_tensor(rows[None], values, shape, check_invariants=False).coalesce()

    def share_buffers(self, module: torch.nn.Module | None) -> None:
        """Gives every rank the first one's running statistics, such as those of a batch norm."""
        for buffer in () if module is None else module.buffers():
            self.broadcast(buffer)

    def gather(self, value: Any) -> list[Any]:
        """Each rank's small ``value``."""
        values = [value] * self.size
        if self.size > 1:
            with _connected():
                dist.all_gather_object(values, value)
        return values

    @contextmanager
    def own_draws(self, device: torch.device) -> Iterator[None]:
        """Within this, torch's generators give each rank other numbers. Elsewhere they agree."""
        if self.size == 1:
            yield
            return
        seed = check_seed(None) + self.rank
        with forked_generators(device):
            seed_generators(device, seed)
            yield

    def _blocks(self, count: int) -> list[slice]:
        parts = 1 if self.size == 1 else self.size * _BLOCKS
        return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


@contextmanager
def forked_generators(device: torch.device) -> Iterator[None]:
    """Puts back torch's generators of the CPU and of ``device`` afterwards."""
    with own_generators(), torch.random.fork_rng([device] if device.type == "cuda" else []):
        yield


def own_generators() -> AbstractContextManager:
    """All threads share torch's generators, so those that enter this context take turns."""
    return _generator_locks.setdefault(os.getpid(), threading.RLock())


def generators_of(device: torch.device) -> list[torch.Generator]:
    """torch's own generators of the CPU and of ``device``."""
    gpus = [torch.cuda.default_generators[device.index]] if device.type == "cuda" else []
    return [torch.default_generator, *gpus]


def seed_generators(device: torch.device, seed: int) -> None:
    for generator in generators_of(device):
        generator.manual_seed(seed)


@contextmanager
def _sent(tensor: Tensor) -> Iterator[Tensor]:
    """``tensor`` in one piece where the group's back end can reach it, and then copied back."""
    backend = dist.get_backend_config()
    sent = tensor.detach().contiguous()
    if f"{tensor.device.type}:" not in backend:
        sent = sent.cpu() if "cpu:" in backend else sent.cuda()
    with _connected():
        yield sent
    if sent.device != tensor.device or not tensor.is_contiguous():
        tensor.detach().copy_(sent)


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError(
            f"another process of this fit has ended, or cannot be reached: {error}"
        ) from error
