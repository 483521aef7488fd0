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


@pytest.mark.parametrize("file", ["v.csv", "v.txt"])
def test_text_of_many_blocks_loses_no_digit(tmp_path, file):
    names, draw = ['say"no"', "NA", *map(str, range(3000))], np.random.default_rng(0)
    vectors = draw.standard_normal((3002, 128), np.float32) ** 9
    write_vectors(tmp_path / file, names, vectors)
    found = read_vectors(tmp_path / file)
    assert found[0] == names and (found[1] == vectors).all()


def test_word2vec_lines_may_end_in_a_space(tmp_path):
    (tmp_path / "v.txt").write_text("2 2\na 1 2 \nb 3 4 \n")
    assert read_vectors(tmp_path / "v.txt")[1].tolist() == [[1, 2], [3, 4]]


def test_a_wrong_word2vec_header_loses_no_column(tmp_path):
    (tmp_path / "v.txt").write_text("2 1\na 1 2\nb 3 4\n")
    assert read_vectors(tmp_path / "v.txt")[1].tolist() == [[1, 2], [3, 4]]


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


@pytest.mark.parametrize(("file", "text"), [("v.txt", "a 1 2\nb 3 4\n"), ("v.csv", "a,1,2\nb,3,4")])
def test_a_first_row_that_is_a_vector_is_kept(tmp_path, file, text):
    (tmp_path / file).write_text(text)
    names, vectors = read_vectors(tmp_path / file)
    assert (names, vectors.tolist()) == (["a", "b"], [[1, 2], [3, 4]])


@pytest.mark.parametrize("text", ["3 2\na 1 2\nb 3 4\n", "2 2\na 1 2\nb 3"])
def test_a_truncated_word2vec_file(tmp_path, text):
    (tmp_path / "v.txt").write_text(text)
    with pytest.raises(ValueError, match="is damaged"):
        read_vectors(tmp_path / "v.txt")
