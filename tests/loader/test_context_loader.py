from unittest.mock import Mock

import pytest
import torch
from torch.utils.data import DataLoader
from torch_geometric.data import Data

from pyg_planetoid import PlanetoidContextLoader, PlanetoidContextSampler
from pyg_planetoid.sampler import seeds
from tests.graphs import planted
from tests.kernels.runtime import no_gpu_sync, threads
from tests.sampler.exact import adjacency, assert_follows, both_ways, context_law, triples


def one_pass(loader):
    return torch.cat([triples(context) for context in loader])


def test_batches_follow_algorithm_1(device):
    edge_index = both_ways((0, 1), (1, 2), (2, 3))
    y, mask = torch.tensor([0, 0, 1, 1]), torch.tensor([True, True, True, False])
    data = Data(edge_index=edge_index, y=y, train_mask=mask, num_nodes=4).to(device)
    loader = PlanetoidContextLoader(data, num_batches=400)
    assert isinstance(loader, DataLoader) and (len(loader), loader.batch_size) == (400, 200)
    batches = list(loader)
    assert len({tuple(batch["pair_index"][0].tolist()) for batch in batches}) == 400
    assert all(field.device.type == device.type for field in batches[-1].values())
    assert batches[-1]["pair_index"].shape == (2, 200) and batches[1]["pair_index"].is_contiguous()
    law = context_law(adjacency(edge_index), 4, {0: {0}, 1: {0}, 2: {1}}, 5 / 6, 0.5, 10, 3)
    assert_follows(one_pass(batches), law)


def test_length_follows_the_sampler():
    loader = PlanetoidContextLoader(
        planted(), 64, sampler=PlanetoidContextSampler(130), shuffle=True
    )
    assert len(loader) == len(list(loader)) == 3


def test_epochs_differ_and_repeat_on_every_device(device):
    loader = PlanetoidContextLoader(planted(), seed=1)
    first, second = one_pass(loader), one_pass(loader)
    again = PlanetoidContextLoader(planted().to(device), sampler=PlanetoidContextSampler(seed=1))
    again.set_epoch(1)
    assert not torch.equal(first, second) and torch.equal(one_pass(again).cpu(), second)
    shorter = PlanetoidContextLoader(planted(), seed=1, num_batches=2)
    assert torch.equal(one_pass(shorter), first[:400])


def test_an_endless_pass_starts_at_once_and_passes_may_overlap():
    loader = PlanetoidContextLoader(planted(), seed=1, num_batches=10**15)
    first, second = iter(loader), iter(loader)
    short = PlanetoidContextLoader(planted(), seed=1, num_batches=1)
    assert torch.equal(triples(next(first)), one_pass(short))
    assert torch.equal(triples(next(second)), one_pass(short))


def test_no_seed_follows_the_global_generator():
    first, second = (one_pass(PlanetoidContextLoader(planted())) for _ in range(2))
    torch.manual_seed(0)
    assert torch.equal(one_pass(PlanetoidContextLoader(planted())), first)
    assert not torch.equal(first, second)


def test_ranks_differ_and_repeat(monkeypatch):
    def on_rank(rank):
        monkeypatch.setattr(seeds, "distributed", Mock(get_rank=lambda: rank))
        return one_pass(PlanetoidContextLoader(planted(), seed=1))

    assert torch.equal(on_rank(1), on_rank(1)) and not torch.equal(on_rank(0), on_rank(1))


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_workers_give_the_same_batches_after_threads_ran_in_the_parent(start_method):
    options = {"batch_size": 100, "num_batches": 300, "seed": 2}
    workers = {"num_workers": 2, "multiprocessing_context": start_method, "timeout": 200}
    with threads(2):
        alone = PlanetoidContextLoader(planted(), **options)
        expected = [one_pass(alone), one_pass(alone)]
        loader = PlanetoidContextLoader(planted(), **options, **workers, persistent_workers=True)
        assert all(torch.equal(one_pass(loader), epoch) for epoch in expected)


@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "persistent_workers": True}])
def test_the_next_pass_sees_a_change_in_place(options):
    data = Data(edge_index=both_ways((0, 1)), num_nodes=3)
    sampler = PlanetoidContextSampler(positive_ratio=1.0)
    loader = PlanetoidContextLoader(data, sampler=sampler, **options)
    assert one_pass(loader)[:, :2].unique().tolist() == [0, 1]
    data.edge_index += 1
    assert one_pass(loader)[:, :2].unique().tolist() == [1, 2]


def test_a_stored_context_is_not_served():
    data = PlanetoidContextSampler()(planted())
    data.train_mask = data.val_mask
    drawn = one_pass(PlanetoidContextLoader(data))
    assert data.val_mask[drawn[drawn[:, 3] == 1, :2]].all()


@pytest.mark.cuda
def test_a_pass_does_not_wait_for_the_gpu():
    loader = PlanetoidContextLoader(planted().cuda(), num_batches=500)
    one_pass(loader)
    with no_gpu_sync():
        assert one_pass(loader).shape == (100_000, 4)


@pytest.mark.cuda
def test_workers_are_refused_on_cuda():
    with pytest.raises(ValueError, match="num_workers=0"):
        PlanetoidContextLoader(planted().cuda(), num_workers=2)


@pytest.mark.parametrize(
    "options", [{"batch_size": 0}, {"num_batches": -1}, {"sampler": [1]}, {"collate_fn": list}]
)
def test_bad_options(options):
    with pytest.raises((ValueError, TypeError), match=f"'{next(iter(options))}'"):
        PlanetoidContextLoader(planted(), **options)


def test_a_pass_sees_labels_hidden_through_numpy():
    data = planted()
    loader = PlanetoidContextLoader(data, num_batches=1)
    assert next(iter(loader))["from_labels"].any()
    data.train_mask.numpy()[:] = False
    assert not next(iter(loader))["from_labels"].any()
