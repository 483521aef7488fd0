import numpy as np
import pytest

from pyg_planetoid.io.vectors import read_vectors, write_vectors
from tests.files import read_rows

NAMES = ["007", "Zoë", "a, b", "=SUM(A1)", "-5"]
WORDS = ["007", "Zoë", "a,_b", "=SUM(A1)", "-5"]
VECTORS = np.random.default_rng(0).standard_normal((5, 3), np.float32)


@pytest.mark.parametrize(("file", "names"), [("v.npy", NAMES), ("v.CSV", NAMES), ("v.txt", WORDS)])
def test_round_trip(tmp_path, file, names):
    write_vectors(tmp_path / file, NAMES, VECTORS)
    found, vectors = read_vectors(tmp_path / file)
    assert found == names
    np.testing.assert_allclose(vectors, VECTORS, rtol=1e-6)


def test_gensim_loads_word2vec_text(tmp_path):
    models = pytest.importorskip("gensim.models")
    write_vectors(tmp_path / "v.txt", NAMES, VECTORS)
    loaded = models.KeyedVectors.load_word2vec_format(tmp_path / "v.txt")
    np.testing.assert_allclose(loaded[WORDS], VECTORS, rtol=1e-6)


def test_a_formula_stays_text(tmp_path):
    write_vectors(tmp_path / "v.csv", NAMES, VECTORS)
    assert [row["node"] for row in read_rows(tmp_path / "v.csv")][3:] == ["'=SUM(A1)", "-5"]


def test_errors(tmp_path):
    with pytest.raises(ValueError, match="2 nodes would be called 'a_b'"):
        write_vectors(tmp_path / "v.txt", ["a b", "a_b"], VECTORS[:2])
    with pytest.raises(ValueError, match=r"ends in \.npy"):
        write_vectors(tmp_path / "v.bin", NAMES, VECTORS)
    assert not list(tmp_path.iterdir())
