import json
import signal

import pytest
import torch

from pyg_planetoid import build_model, predict
from pyg_planetoid.runtime.ranks import Ranks
from tests import processes
from tests.graphs import accuracy, assert_same_state

GRAPH = {"graph": {"num_nodes": 900, "signal": 0.5}}
JOBS = {
    "t": {"name": "planetoid-t", "graph": {"num_nodes": 900, "degree": 12}},
    "i": {"name": "planetoid-i", "graph": {"num_nodes": 9000}, "options": {"steps": 60}},
    "i, wide": {"name": "planetoid-i", "wide": True, "options": {"steps": 60}, **GRAPH},
    "g": {"name": "planetoid-g", **GRAPH},
    "auto": {"name": "auto", "options": {"steps": 30, "candidates": ["extra trees"]}, **GRAPH},
    "t, paper": {"name": "planetoid-t", "recipe": "paper", **GRAPH},
    "i, paper": {"name": "planetoid-i", "recipe": "paper", "wide": True, **GRAPH},
    "graph-emb": {"name": "graph-emb", **GRAPH},
    "feat": {"name": "feat", **GRAPH},
}
SHORT = {"name": "planetoid-i", "options": {"steps": 20}}
OTHERS = {
    "encoder": SHORT | {"encoder": True},
    "module": {
        "name": "module",
        "options": {"steps": 20, "batch_size": 64, "teacher": {"steps": 5}},
    },
    "no seed": SHORT | {"by rank": [{"seed": None}] * 2},
    "two seeds": SHORT | {"by rank": [{"seed": 1}, {"seed": 2}]},
    "apart": SHORT | {"by rank": [{"seed": n, "distributed": False} for n in (1, 2)]},
}
pytestmark = pytest.mark.xdist_group("ranks")


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """Each rank's results by the name of the job, from one launch of ``torchrun``."""
    folder, jobs = tmp_path_factory.mktemp("ranks"), JOBS | OTHERS
    processes.torchrun("-m", "tests.processes", json.dumps(list(jobs.values())), folder)
    return [dict(zip(jobs, processes.results(folder, rank), strict=True)) for rank in range(2)]


@pytest.mark.parametrize("key", [*JOBS, "encoder", "module", "no seed"])
def test_all_ranks_end_with_one_model(ranks, key):
    first, second = (rank[key] for rank in ranks)
    assert_same_state(first["state"], second["state"])
    assert (first["curves"], first["chosen"]) == (second["curves"], second["chosen"])


@pytest.mark.parametrize("key", JOBS)
def test_two_ranks_are_as_accurate_as_one_process(ranks, key):
    job, data = JOBS[key], processes.graph_of(JOBS[key])
    model = build_model(job["name"], data, recipe=job.get("recipe", "default"))
    model.load_state_dict(ranks[0][key]["state"])
    alone = accuracy(predict(processes.run_job(job)[0], data), data)
    assert accuracy(predict(model, data), data) > alone - 0.03


def test_ranks_that_differ_are_told_how(ranks):
    for rank in ranks:
        assert "differ in the seed; pass distributed=False" in rank["two seeds"]["error"]


def test_ranks_can_fit_apart(ranks):
    for seed, rank in enumerate(ranks, start=1):
        expected = processes.run_job(SHORT, seed=seed)[0].state_dict()
        torch.testing.assert_close(rank["apart"]["state"], expected, atol=0.02, rtol=0)


@pytest.mark.parametrize("count", [0, 1, 5, 1000])
@pytest.mark.parametrize("size", [1, 2, 3])
def test_shares_cover_each_row_once(count, size):
    shares = [share for rank in range(size) for share in Ranks(rank, size).shares(count)]
    assert sorted(row for share in shares for row in range(count)[share]) == list(range(count))


def test_ranks_draw_apart_and_then_agree_again():
    def draws(rank):
        torch.manual_seed(0)
        with Ranks(rank, 2).own_draws(torch.device("cpu")):
            own = float(torch.rand(()))
        return own, float(torch.rand(()))

    (own, shared), (other, same) = draws(0), draws(1)
    assert own != other
    assert shared == same


@pytest.mark.parametrize("victim", [0, 1])
def test_when_one_rank_dies_the_other_ends_and_the_checkpoint_holds(victim, tmp_path):
    job = {"name": "planetoid-i", "wide": True, "options": {"steps": 40}}
    saving = {"checkpoint": str(tmp_path / "kept"), "checkpoint_every": 0}
    jobs = [job | {"options": job["options"] | saving}, job]
    ends = list(map(processes.finish, processes.start_ranks(jobs, tmp_path, KILL=f"{victim}:14")))
    assert ends[victim][0] == -signal.SIGKILL
    assert ends[1 - victim][0] != 0
    assert "another process of this fit has ended" in ends[1 - victim][1]

    for status, errors in map(processes.finish, processes.start_ranks(jobs, tmp_path)):
        assert status == 0, errors
    resumed, unbroken = processes.results(tmp_path, rank=1)
    assert resumed["resumed"] in (
        13,
        14,
    )  # the first rank may have seen the loss of the other first
    assert_same_state(resumed["state"], unbroken["state"])
