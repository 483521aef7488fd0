import pytest

from pyg_planetoid import PlanetoidLoss
from tests.graphs import planted


@pytest.fixture(scope="session")
def teacher():
    """That of ``planted(signal=0.15)``, whose features alone say little."""
    return PlanetoidLoss(planted(signal=0.15), teacher={"steps": 30}, seed=0).teacher
