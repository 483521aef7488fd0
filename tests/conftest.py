import functools

import pytest
import torch

from benchmarks import datasets


def pytest_configure(config):
    config.addinivalue_line("markers", "cuda: needs an NVIDIA GPU")
    config.addinivalue_line("markers", "xdist_group: shares a slow fixture, so runs in one worker")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return torch.device(request.param)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    """Loads a public data set by name, or skips the test where it is not on disk."""
    load = functools.cache(datasets.load)

    def get(name):
        if not datasets.location(name).exists():
            pytest.skip(f"{datasets.location(name)} is not there")
        return load(name).clone()

    return get
