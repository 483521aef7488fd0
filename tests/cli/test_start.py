"""What makes commands start sooner."""

import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import torch

from pyg_planetoid import build_model, fit, nearest_neighbors
from pyg_planetoid.cli import warm_up
from pyg_planetoid.cli.neighbors import neighbors
from pyg_planetoid.io.vectors import write_vectors
from pyg_planetoid.kernels.cpu import pairs, skipgram, threads, trees, windows
from tests.graphs import planted


@pytest.fixture
def launched(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(subprocess, "Popen", popen := mock.Mock())
    return popen


def test_a_helper_starts_only_while_no_kernel_is_cached(launched, tmp_path, monkeypatch):
    warm_up.start()
    assert launched.call_count == 1
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def kernel():
        return 1

    assert threads.jit(kernel)() == 1
    warm_up.start()
    assert launched.call_count == 1


def test_no_helper_starts_under_torchrun(launched, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    warm_up.start()
    assert not launched.called


def test_the_helper_compiles_the_kernels_in_the_form_that_a_fit_calls(monkeypatch):
    calls = []

    def note(kernel, count, *args, **options):
        arrays = tuple(arg.numpy() if isinstance(arg, torch.Tensor) else arg for arg in args)
        calls.append((kernel, threads.typeof(arrays)))
        threads.parallel_for(kernel, count, *args, **options)

    for module in (pairs, skipgram, trees, windows):
        monkeypatch.setattr(module, "parallel_for", note)
    warm_up.compile_kernels()
    compiled, data = set(calls), planted()
    calls.clear()
    fit(build_model("auto", data), data, seed=0, steps=5)
    assert set(calls) == compiled


def test_neighbors_from_a_file_need_no_torch(tmp_path):
    write_vectors(tmp_path / "z.npy", ["a", "b"], np.eye(2, dtype=np.float32))
    command = [sys.executable, "-X", "importtime", "-m", "pyg_planetoid.cli", "neighbors"]
    command += ["--vectors", str(tmp_path / "z.npy"), "a"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " numpy\n" in imports and " torch\n" not in imports


def test_the_command_finds_the_neighbours_that_the_function_does(tmp_path):
    z, path, names = torch.randn(50, 4), tmp_path / "z.npy", list(map(str, range(50)))
    z[3], z[4] = 0, 1e25 * z[4]
    options = {"k": 60, "vectors": path, "model": None, "edges": None, "dataset": None}
    write_vectors(path, names, z.numpy())
    found = neighbors(mock.Mock(), nodes=("4",), **options)["neighbors"]["4"]
    similarities, indices = nearest_neighbors(z, torch.tensor([4]), 60)
    assert [int(row["node"]) for row in found] == indices[0].tolist()
    assert [row["similarity"] for row in found] == pytest.approx(similarities[0].tolist(), abs=1e-6)

    z[9, 0] = torch.nan
    write_vectors(path, names, z.numpy())
    with pytest.raises(ValueError, match="'9' holds NaN"):
        neighbors(mock.Mock(), nodes=("4",), **options)
