"""Algorithm 1 as a stream of mini-batches."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data.fingerprint import Fingerprint
from pyg_planetoid.data.numbers import check_count, check_seed
from pyg_planetoid.sampler.batches import global_ids
from pyg_planetoid.sampler.context import Context, ContextSampler, split_batches, with_ids
from pyg_planetoid.sampler.seeds import derive_seed
from pyg_planetoid.transforms.context_sampler import PlanetoidContextSampler


class PlanetoidContextLoader(DataLoader):
    """Yields batches of context triples: fresh ones on every pass, on the device of ``data``.

    A batch depends on the seed, the epoch, the distributed rank and its own number, and not on the
    number of workers or the device. On CUDA, a pass never waits for the GPU.

    Args:
        data: The graph. If its edges or labels are changed, the next pass follows.
        batch_size: The triples in each batch.
        sampler: The settings of Algorithm 1. By default, ``PlanetoidContextSampler()``.
        num_batches: The batches in a pass. By default, enough for the sampler's ``num_pairs``.
        seed: By default the sampler's, or else one from torch's global generator.
        **kwargs: Options of ``torch.utils.data.DataLoader``, such as ``num_workers``. The kernel
            already runs on all of torch's threads, so workers are seldom of use.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import PlanetoidContextLoader
        >>> data = KarateClub()[0]
        >>> [len(context["sign"]) for context in PlanetoidContextLoader(data, 50, num_batches=3)]
        [50, 50, 50]
    """

    def __init__(
        self,
        data: Data | HeteroData,
        batch_size: int = 200,
        *,
        sampler: PlanetoidContextSampler | None = None,
        num_batches: int | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(sampler, PlanetoidContextSampler | None):
            raise TypeError(
                f"'sampler' must be a PlanetoidContextSampler, got {type(sampler).__name__}"
            )
        for name in ("dataset", "batch_sampler", "collate_fn"):
            if name in kwargs:
                raise TypeError(f"'{name}' has no meaning here: batches are drawn whole")
        for name in ("shuffle", "drop_last"):  # batches are always random, and always full
            kwargs.pop(name, None)

        self.data = data
        self.context_sampler = sampler or PlanetoidContextSampler()
        self.num_batches = num_batches
        if num_batches is not None:
            self.num_batches = check_count("num_batches", num_batches, minimum=0)
        self.seed = check_seed(self.context_sampler.seed if seed is None else seed)
        self.epoch = 0
        self._chunks = _Chunks(check_count("batch_size", batch_size))
        self._fingerprint: Fingerprint | None = None
        super().__init__(self._chunks, None, sampler=self._chunks, collate_fn=list, **kwargs)
        vars(self)["batch_size"] = self._chunks.batch_size  # DataLoader forbids the assignment
        self._follow_data()

    def set_epoch(self, epoch: int) -> None:
        """Sets which pass comes next, to resume a run.

        Args:
            epoch: Its number. Passes count up from 0.
        """
        self.epoch = check_count("epoch", epoch, minimum=0)

    def __len__(self) -> int:
        if self.num_batches is None:
            return -(-self.context_sampler.count(self._chunks.sampler) // self._chunks.batch_size)
        return self.num_batches

    def __iter__(self) -> Iterator[Context]:  # type: ignore[override]
        self._follow_data()
        self._chunks.num_batches, self._chunks.seed = len(self), derive_seed(self.seed, self.epoch)
        self.epoch += 1
        n_id = global_ids(self.context_sampler.nodes_of(self.data), self._chunks.sampler.device)
        batches = chain.from_iterable(map(split_batches, super().__iter__()))
        return batches if n_id is None else (with_ids(batch, n_id) for batch in batches)

    def _follow_data(self) -> None:
        fingerprint = self.context_sampler.fingerprint(self.data)
        if fingerprint == self._fingerprint:
            return
        sampler = self.context_sampler.build(self.data)
        if sampler.device.type != "cpu" and (self.num_workers or self.pin_memory):
            raise ValueError(
                f"the graph is on {sampler.device}, where its pairs are drawn: "
                "use num_workers=0 and pin_memory=False"
            )
        sampler.sample(0, 0)  # loads the kernel here, and not again in each forked worker
        # Persistent workers hold the old graph, and go with their iterator.
        self._chunks.sampler, self._fingerprint, self._iterator = sampler, fingerprint, None

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_size={self.batch_size}, num_batches={len(self)})"


class _Chunks(Dataset):
    """Runs of batches, drawn together to share the cost of a kernel call or a worker's message.

    It is its own index sampler: iterating gives the keys of a pass. Keys carry the seed, because
    persistent workers keep their first copy of this object.
    """

    sampler: ContextSampler

    def __init__(self, batch_size: int) -> None:
        self.batch_size, self.num_batches, self.seed = batch_size, 0, 0

    def __iter__(self) -> Iterator[tuple[range, int]]:
        # As many triples as stay in a CPU's cache, or as keep a GPU busy.
        pairs = 1 << (21 if self.sampler.device.type == "cuda" else 16)
        together = min(pairs // self.batch_size, 128) or 1
        batches, seed = range(self.num_batches), self.seed
        return ((batches[first : first + together], seed) for first in batches[::together])

    def __getitem__(self, key: tuple[range, int]) -> list[Tensor]:
        batches, seed = key
        return self.sampler.sample_stacked(batches, self.batch_size, seed)
