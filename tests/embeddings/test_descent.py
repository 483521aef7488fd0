"""Ranks and checkpoints change no bit of the vectors."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Barrier

import pytest
import torch

from pyg_planetoid import DeepWalk, GraphGloVe
from pyg_planetoid.data.edges import check_edges
from pyg_planetoid.embeddings import descent
from pyg_planetoid.runtime.checkpoint import Checkpoint
from pyg_planetoid.runtime.ranks import Ranks
from pyg_planetoid.runtime.run import Run


@pytest.fixture(params=["deepwalk", "directed deepwalk", "glove"])
def learn(request, device):
    edges = check_edges(torch.randint(20, 330, (2, 900)).to(device), num_nodes=333)

    def learn(**options):
        if request.param == "glove":
            model = GraphGloVe(333, 20, num_rounds=24)
        else:
            model = DeepWalk(333, 20, walks_per_node=12, directed="directed" in request.param)
        model.to(device).learn(edges, Run(seed=3, device=edges.source.device, **options))
        return torch.cat(list(model.parameters()))

    return learn


@dataclass(frozen=True)
class Threads(Ranks):
    """Ranks that are threads of this process."""

    barrier: Barrier = None
    sent: list = field(default_factory=list)

    def broadcast(self, tensor, source=0):
        if self.rank == source:
            self.sent[:] = [tensor]
        self.barrier.wait()
        tensor.copy_(self.sent[0])
        self.barrier.wait()
        return tensor


def test_ranks_end_with_the_vectors_of_one_process(learn):
    expected, shared = learn(), (Barrier(3, timeout=60), [])
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda rank: learn(ranks=Threads(rank, 3, *shared)), range(3)))
    assert all(torch.equal(result, expected) for result in results)


def test_the_size_of_blocks_changes_nothing(learn, monkeypatch):
    expected = learn()
    monkeypatch.setattr(descent, "_BLOCK", 50)
    assert torch.equal(learn(), expected)


def test_an_interrupted_descent_goes_on_to_the_same_vectors(learn, tmp_path):
    written = []

    class Interrupting(Checkpoint):
        def write(self, loop, state):
            super().write(loop, state)
            written.append(state["done"])
            if state["done"] == 5:
                raise KeyboardInterrupt

    def attempt():
        checkpoint = Interrupting(tmp_path)
        checkpoint.claim({"seed": 3})
        return learn(checkpoint=checkpoint)

    with pytest.raises(KeyboardInterrupt):
        attempt()
    assert torch.equal(attempt(), learn())
    assert written == list(range(1, 25))
