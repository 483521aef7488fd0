import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
import torch

from pyg_planetoid.kernels.cpu import threads as threads_module
from pyg_planetoid.kernels.cpu.rng import below, draw, unit
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for
from tests.kernels.runtime import threads


@jit(cache=False)
def _add(begin, end, out, values, nothing, scale):
    for i in range(begin, end):
        if values[i] < 0:
            raise ValueError
        out[i] += scale[0] * values[i] + scale[1]


def check_added(count=10_001, stride=1):
    out, values = torch.zeros(count), torch.rand(count * stride)[::stride]
    parallel_for(_add, count, out, values, None, (2.0, 1), grain=10)
    np.testing.assert_allclose(out.numpy(), 2 * values.numpy() + 1, rtol=1e-6)


@pytest.mark.parametrize("openmp", [True, False])
@pytest.mark.parametrize("count", [0, 19, 20, 10_001])
def test_every_item_is_done_once(count, openmp, monkeypatch):
    if not openmp:
        monkeypatch.setattr(threads_module, "_FORK", None)
    with threads(3):
        check_added(count)
        check_added(count, stride=2)
        assert torch.get_num_threads() == 3


def test_from_several_python_threads():
    with threads(2), ThreadPoolExecutor(3) as pool:
        list(pool.map(check_added, range(1000, 1012)))


def test_a_forked_child_that_keeps_the_thread_count():
    with threads(2):
        check_added()
        child = multiprocessing.get_context("fork").Process(
            target=check_added, args=[100], daemon=True
        )
        child.start()
        child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(threads_module._FORK is None, reason="kernels do not run on OpenMP here")
def test_a_failure_on_a_thread_is_raised():
    with threads(2), pytest.raises(RuntimeError, match="_add failed"):
        parallel_for(_add, 100, torch.zeros(100), -torch.ones(100), None, (2.0, 1))


def test_the_generator_is_splitmix64():
    bits = jit(lambda counter: draw(1234567, counter), cache=False)
    assert [bits(0), bits(1)] == [6457827717110365317, 3203168211198807973]
    ends = jit(lambda bits: (below(bits, 2**32 - 1), unit(bits)), cache=False)
    assert ends(np.uint64(2**64 - 1)) == (2**32 - 2, 1 - 2**-53)


def test_an_unknown_numba_gets_the_pool(monkeypatch):
    monkeypatch.setattr(numba, "version_info", numba.version_info._replace(short=(0, 999)))
    assert threads_module._openmp_entry() is None


def test_a_launcher_that_does_not_compile_gives_way_to_the_pool(monkeypatch):
    monkeypatch.setattr(threads_module, "_compiled", {})
    monkeypatch.setattr(threads_module, "_launch", None)
    with threads(2):
        check_added()


def test_a_failure_in_the_pool_is_raised(monkeypatch):
    monkeypatch.setattr(threads_module, "_FORK", None)
    with threads(2), pytest.raises(ValueError):
        parallel_for(_add, 100, torch.zeros(100), -torch.ones(100), None, (2.0, 1))
