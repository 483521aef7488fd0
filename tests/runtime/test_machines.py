"""Machines unlike this one, as far as they can be simulated."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from filelock import FileLock, Timeout

from pyg_planetoid import build_model, fit, kernels
from pyg_planetoid.data.memory import total_memory
from pyg_planetoid.kernels.cpu import deal, threads
from tests import processes
from tests.graphs import assert_same_state, planted

FORKS = """
import os, signal, torch, torch_geometric

def fit_in_a_child():
    if (child := os.fork()) == 0:
        signal.alarm(200)
        import pyg_planetoid
        torch.ones(1 << 20).sin()
        data = torch_geometric.datasets.KarateClub()[0]
        pyg_planetoid.fit(pyg_planetoid.build_model("relational", data), data)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

torch.set_num_threads(2)
torch.ones(1 << 20).sin()
fit_in_a_child()
import pyg_planetoid
fit_in_a_child()
assert torch.get_num_threads() == 2
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_fit_in_a_forked_child_with_the_package_imported_before_or_after():
    command = [sys.executable, "-c", FORKS]
    subprocess.run(command, env=processes.environment(), check=True, timeout=processes.TIMEOUT)


def test_seeded_fits_in_threads_equal_those_in_turn():
    data = planted()

    def weights(seed):
        model = build_model("planetoid-i", data)
        fit(model, data, seed=seed, steps=10)
        return model.state_dict()

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(weights, range(4)))
    for seed, state in enumerate(found):
        assert_same_state(state, weights(seed))


def test_kernels_compile_where_nothing_can_be_written(monkeypatch):
    def read_only(*args, **kwargs):
        raise PermissionError

    monkeypatch.setattr(os, "makedirs", read_only)
    assert threads.jit(lambda x: x + 1)(1) == 2


def test_a_change_to_a_helper_file_reaches_cached_kernels(tmp_path, monkeypatch):
    (folder := tmp_path / "cpu").mkdir()
    (folder / "user.py").write_text(
        "from helper import VALUE\nfrom pyg_planetoid.kernels.cpu.threads import jit\n"
        "kernel = jit(lambda: VALUE)"
    )
    monkeypatch.syspath_prepend(folder)
    for value, hits in [(1, 0), (1, 1), (22, 0)]:
        (folder / "helper.py").write_text(f"VALUE = {value}")
        monkeypatch.setattr(threads, "_STAMP", threads.stamp_of(folder))
        kernel = import_module("user").kernel
        assert kernel() == value and kernel.stats.cache_hits.total() == hits
        del sys.modules["user"], sys.modules["helper"]


def test_a_kernel_is_saved_under_a_lock(tmp_path, monkeypatch):
    def double(x):
        return 2 * x

    def save(cache, *args):
        with pytest.raises(Timeout):
            FileLock(os.path.join(cache.cache_path, "lock")).acquire(timeout=0)
        saved.append(args)

    saved = []
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("numba.core.caching.FunctionCache.save_overload", save)
    assert threads.jit(double)(2) == 4 and len(saved) == 1


def test_cuda_without_triton(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    monkeypatch.delitem(sys.modules, "pyg_planetoid.kernels.cuda.walk", raising=False)
    with pytest.raises(ValueError, match="pip install triton"):
        kernels._load.__wrapped__("cuda", "walk")


@pytest.mark.parametrize(("card", "message"), [((6, 1), "has 6.1"), ((9, 0), "install gcc")])
def test_an_old_card_or_no_c_compiler(card, message, tmp_path, monkeypatch):
    def no_compiler():
        raise RuntimeError("Failed to find C compiler.")

    driver = SimpleNamespace(active=SimpleNamespace(get_current_device=no_compiler))
    monkeypatch.setattr(pytest.importorskip("triton.runtime"), "driver", driver)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: card)
    with pytest.raises(ValueError, match=message):
        kernels._load("cuda", "launch").check_triton.__wrapped__(torch.device("cuda", 0))


def test_triton_gets_a_folder_where_there_is_no_home(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "absent")})
    kernels._load("cuda", "launch")._find_cache_folder()
    assert os.access(os.environ["TRITON_CACHE_DIR"], os.W_OK)


def test_memory_where_the_swap_space_is_unknown(monkeypatch):
    def no_counters():
        raise RuntimeError("PdhAddEnglishCounterW failed")

    monkeypatch.setattr(psutil, "swap_memory", no_counters)
    assert 0 < total_memory.__wrapped__(torch.device("cpu")) <= psutil.virtual_memory().total


def test_rows_are_shared_out_where_numpy_counts_in_32_bits(monkeypatch):
    """As NumPy 1.26 does on Windows; 8 bits here, so that a small graph overflows."""
    arange, edges = np.arange, torch.randint(50, (2, 100))
    expected = deal.deal(*edges, None, 50, False)[0]
    monkeypatch.setattr(np, "arange", lambda stop, dtype=np.int8: arange(stop, dtype=dtype))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    assert torch.equal(deal.deal(*edges, None, 50, False)[0], expected)
