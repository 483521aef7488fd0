import re
import runpy
import socket
import sys
from pathlib import Path

import numpy as np
import pytest
from torch_geometric import typing
from torch_geometric.datasets import Planetoid

from benchmarks import datasets
from tests.graphs import planted
from tests.processes import torchrun

EXAMPLES = Path(__file__).parents[1] / "examples"
ARGUMENTS = {"citation_embeddings.py": ["nell.0.001.npz"], "own_gnn.py": ["--epochs=100"]}
# What every accuracy that a script prints must reach, in percent.
FLOORS = {
    "data_frames.py": 95,
    "demo.py": 78,
    "lightning_trainer.py": 78,
    "nell.py": 90,
    "planetoid.py": 68,
    "sequence_encoder.py": 75,
}
# Scripts that print a baseline first: the least gain over it, and the least accuracy.
GAINS = {"neighbor_loader.py": (2, 80), "new_nodes.py": (8, 65), "own_gnn.py": (2, 80)}


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Runs a script in a folder where a small graph stands in for the large archives."""
    monkeypatch.setenv("PLANETOID_ROOT", str(datasets.location("Cora").parent.resolve()))
    monkeypatch.setenv("GRAPHS_ROOT", str(tmp_path))
    monkeypatch.setenv("MPLBACKEND", "Agg")
    np.savez(tmp_path / "nell.0.001.npz", **{key: value.numpy() for key, value in planted()})

    def run(name):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *ARGUMENTS.get(name, [])])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def accuracies(output):
    return [float(value) for value in re.findall(r"accuracy:? ([\d.]+)%", output)]


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_example(name, run, real_data):
    if "PLANETOID_ROOT" in (EXAMPLES / name).read_text(encoding="utf-8"):
        real_data("Cora")
    if "lightning" in name:
        pytest.importorskip("lightning")
    if "loader" in name and not (typing.WITH_PYG_LIB or typing.WITH_TORCH_SPARSE):
        pytest.skip("NeighborLoader needs pyg-lib or torch-sparse")
    output = run(name)
    assert re.search(r"\d\.\d", output)
    assert not re.search(r"\bnan\b|cannot be had", output)
    if name in FLOORS:
        assert min(accuracies(output)) >= FLOORS[name]
    if name in GAINS:
        (baseline, ours), (gain, floor) = accuracies(output), GAINS[name]
        assert ours >= max(baseline + gain, floor)


def test_lightning_on_two_processes(real_data, tmp_path, monkeypatch):
    real_data("Cora")
    pytest.importorskip("lightning")
    monkeypatch.setenv("PLANETOID_ROOT", str(datasets.location("Cora").parent.resolve()))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    output = torchrun(EXAMPLES / "lightning_trainer.py", "--devices=2", cwd=tmp_path)
    assert [value > 78 for value in accuracies(output)] == [True]


@pytest.mark.parametrize("server", ["refuses", "stalls"])
def test_the_demo_runs_on_digits_without_cora(server, run, monkeypatch, tmp_path):
    with socket.socket() as mock:
        mock.bind(("127.0.0.1", 0))
        if server == "stalls":
            mock.listen()
        monkeypatch.setattr(Planetoid, "url", f"http://127.0.0.1:{mock.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PLANETOID_ROOT", str(tmp_path / "empty"))
        output = run("demo.py")
    assert "Cora cannot be had" in output
    assert min(accuracies(output)) >= 88
    assert "digits" in (tmp_path / "runs/demo/report.html").read_text(encoding="utf-8")
