import signal
import sys
from pathlib import Path

import pytest
import torch

from pyg_planetoid import PlanetoidI, build_model, fit
from pyg_planetoid.runtime.checkpoint import Checkpoint
from tests import processes
from tests.graphs import assert_same_state, planted
from tests.processes import run_job

PAPER = {"recipe": "paper", "options": {"pretrain_steps": 6, "iterations": 6, "batch_size": 8}}
JOBS = {
    "t": {"name": "planetoid-t", "options": {"steps": 50}},
    "i, wide": {"name": "planetoid-i", "wide": True, "options": {"steps": 30}},
    "i, encoder": {"name": "planetoid-i", "encoder": True, "options": {"steps": 30}},
    "g": {"name": "planetoid-g", "options": {"steps": 30}},
    "auto": {"name": "auto", "options": {"steps": 20, "candidates": ["linear"]}},
    "t, paper": {"name": "planetoid-t", **PAPER},
    "i, paper": {"name": "planetoid-i", **PAPER},
    "deepwalk": {"name": "deepwalk"},
    "graph-glove": {"name": "graph-glove"},
}


def interrupt():
    raise KeyboardInterrupt


def interrupted(job, saves, monkeypatch, **options):
    with monkeypatch.context() as context, pytest.raises(KeyboardInterrupt):
        processes.after_saves(saves, interrupt, context.setattr)
        run_job(job, **options)


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_a_fit_that_is_interrupted_again_and_again_ends_as_an_unbroken_one(
    job, tmp_path, monkeypatch
):
    expected, unbroken = run_job(job)
    run_job(job, checkpoint=tmp_path / "whole", checkpoint_every=0)
    total = run_job(job, checkpoint=tmp_path / "whole")[1].resumed
    saving, stride = {"checkpoint": tmp_path / "broken", "checkpoint_every": 0}, total // 7 + 1
    for _ in range((total - 1) // stride):
        interrupted(job, stride, monkeypatch, **saving)
    model, history = run_job(job, **saving)

    assert 0 < history.resumed == (total - 1) // stride * stride
    assert_same_state(model.state_dict(), expected.state_dict())
    assert (history.curves, history.chosen) == (unbroken.curves, unbroken.chosen)
    assert history.iterations == unbroken.iterations


def test_a_killed_process_is_resumed_by_a_new_one(tmp_path):
    job = {"name": "planetoid-t", "options": {"steps": 50}}
    saving = {"checkpoint": str(tmp_path / "kept"), "checkpoint_every": 0}
    jobs = [job | {"options": job["options"] | saving}, job]
    assert processes.finish(processes.start(jobs, tmp_path, KILL="0:18"))[0] == -signal.SIGKILL
    (draft := tmp_path / "kept/.draft-0123456789ab/files").mkdir(parents=True)
    assert processes.finish(processes.start(jobs, tmp_path))[0] == 0

    resumed, unbroken = processes.results(tmp_path)
    assert resumed["resumed"] == 18
    assert_same_state(resumed["state"], unbroken["state"])
    assert not draft.parent.exists()


def test_the_seed_comes_from_the_checkpoint(tmp_path, monkeypatch):
    saving = {"seed": None, "checkpoint": tmp_path, "checkpoint_every": 0}
    torch.manual_seed(1)
    expected = run_job(JOBS["t"], seed=None)[0]
    torch.manual_seed(1)
    interrupted(JOBS["t"], 7, monkeypatch, **saving)
    assert_same_state(run_job(JOBS["t"], **saving)[0].state_dict(), expected.state_dict())


def test_a_lazy_model_resumes_in_the_same_process(tmp_path, monkeypatch):
    model, data = PlanetoidI(-1, 3), planted()
    options = {"seed": 0, "steps": 20, "checkpoint": tmp_path, "checkpoint_every": 0}
    processes.after_saves(3, interrupt, monkeypatch.setattr)
    with pytest.raises(KeyboardInterrupt):
        fit(model, data, **options)
    assert fit(model, data, **options).resumed == 3


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (lambda data, _: data.x[0].add_(1), "the features"),
        (lambda data, _: data.edge_index[1, 0].add_(1), "the edges"),
        (lambda data, _: data.y[0].add_(1), "the training labels"),
        (lambda data, _: data.val_mask[-1].fill_(True), "the validation labels"),
        (lambda _, options: options.update(seed=1), "the seed"),
        (lambda _, options: options.update(lr=0.1), "the option 'lr'"),
    ],
)
def test_the_checkpoint_of_another_fit_is_refused_and_kept(change, part, tmp_path):
    data, options = planted(), {"seed": 0, "steps": 10, "checkpoint_every": 0}
    fit(build_model("planetoid-i", data), data, checkpoint=tmp_path, **options)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    change(data, options)
    with pytest.raises(ValueError, match=f"differs in {part};"):
        fit(build_model("planetoid-i", data), data, checkpoint=tmp_path, **options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_fits_that_start_on_one_folder_do_not_swap_states(tmp_path):
    (notes := tmp_path / "loop-3-best.pt").write_text("mine")
    first, second = Checkpoint(tmp_path), Checkpoint(tmp_path)
    for seed, checkpoint in enumerate((first, second)):
        checkpoint.claim({"the seed": seed})
        checkpoint.write("loop-1-training", {"done": seed})
    assert first.read("loop-1-training") is None
    assert second.read("loop-1-training")["done"] == 1
    assert notes.exists()


def test_test_labels_are_no_part_of_a_checkpoint(tmp_path):
    data, options = planted(), {"seed": 0, "steps": 10, "checkpoint_every": 0}
    fit(build_model("planetoid-i", data), data, checkpoint=tmp_path, **options)
    data.y[data.test_mask] = -1
    assert fit(build_model("planetoid-i", data), data, checkpoint=tmp_path, **options).resumed


def test_a_short_fit_writes_nothing(tmp_path):
    run_job(JOBS["t"], checkpoint=tmp_path / "kept", checkpoint_every=3600)
    assert not list(tmp_path.iterdir())


def test_a_damaged_file_is_named(tmp_path):
    run_job(JOBS["t"], checkpoint=tmp_path, checkpoint_every=0)
    path = tmp_path / "loop-3-context.pt"
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ValueError, match=r"loop-3-context\.pt is damaged"):
        run_job(JOBS["t"], checkpoint=tmp_path)


def test_a_failed_write_leaves_the_last_state_whole(tmp_path, monkeypatch):
    def full_disk(state, file):
        file.write(b"half")
        raise OSError("No space left on device")

    saving = {"checkpoint": tmp_path, "checkpoint_every": 0}
    interrupted(JOBS["t"], 2, monkeypatch, **saving)
    with monkeypatch.context() as context, pytest.raises(OSError, match="No space"):
        context.setattr(torch, "save", full_disk)
        run_job(JOBS["t"], **saving)
    assert run_job(JOBS["t"], **saving)[1].resumed == 2


def test_a_file_in_place_of_the_folder_is_refused_before_training(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(PermissionError, match="no writable folder"):
        run_job(JOBS["t"], checkpoint=tmp_path / "file")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_file_is_replaced_while_it_is_mapped(tmp_path, monkeypatch):
    """Windows refuses that."""
    saving, replace, replaced = {"checkpoint": tmp_path, "checkpoint_every": 0}, Path.replace, []

    def as_on_windows(draft, path):
        assert str(path) not in Path("/proc/self/maps").read_text()
        replaced.append(replace(draft, path))

    monkeypatch.setattr(Path, "replace", as_on_windows)
    interrupted(JOBS["i, wide"], 2, monkeypatch, **saving)
    replaced.clear()
    assert run_job(JOBS["i, wide"], **saving)[1].resumed and replaced
