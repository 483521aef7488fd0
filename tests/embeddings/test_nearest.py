from functools import partial

import pytest
import torch
from sklearn.metrics.pairwise import cosine_similarity

from pyg_planetoid import nearest_neighbors
from pyg_planetoid.embeddings import nearest
from pyg_planetoid.kernels.cpu import nearest as tiles


@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_csr, torch.sparse_coo])
@pytest.mark.parametrize("index", [None, [7, 59, 7, 0]])
def test_equals_scikit_learn_across_chunks(device, monkeypatch, layout, index):
    monkeypatch.setattr(nearest, "CHUNK_SIZE", 200)
    monkeypatch.setattr(tiles, "TILE", 35)
    z = torch.randn(60, 20) * (torch.rand(60, 20) < 0.4)
    z[-1], z[:, 3], z[5] = 0, 0, z[7]
    expected = torch.from_numpy(cosine_similarity(z)).float().fill_diagonal_(-2)
    if index is not None:
        index = torch.tensor(index)
        expected = expected[index]
    given = z if layout == torch.strided else z.to_sparse(layout=layout)

    similarities, indices = nearest_neighbors(given.to(device), index, k=5)
    torch.testing.assert_close(similarities.cpu(), expected.topk(5).values)
    torch.testing.assert_close(similarities.cpu(), expected.gather(1, indices.cpu()))


@pytest.mark.parametrize(("threads", "k"), [(1, 1), (3, 10), (3, 1099)])
def test_all_pairs_over_several_tiles(threads, k, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    z = torch.randn(1100, 5).round()  # Many ties, and some rows of zeros.
    expected = torch.from_numpy(cosine_similarity(z)).float().fill_diagonal_(-2)
    similarities, indices = nearest_neighbors(z, k=k)
    torch.testing.assert_close(similarities, expected.topk(k).values)
    torch.testing.assert_close(similarities, expected.gather(1, indices))
    assert (indices.sort().values.diff() > 0).all()


@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e30])
def test_gives_every_other_row_when_k_is_large(scale):
    z = torch.tensor([[1.0, 0.0], [3.0, 4.0], [-1.0, 0.0]]) * scale
    similarities, indices = nearest_neighbors(z, torch.tensor([0]))
    assert indices.tolist() == [[1, 2]]
    torch.testing.assert_close(similarities, torch.tensor([[0.6, -1.0]]))


def test_no_queries_and_no_other_rows():
    assert nearest_neighbors(torch.eye(4), torch.tensor([], dtype=torch.long), 2)[1].shape == (0, 2)
    assert nearest_neighbors(torch.ones(1, 3))[1].shape == (1, 0)


def test_refuses_bad_input():
    with pytest.raises(ValueError, match="'index' holds the node id 3"):
        nearest_neighbors(torch.eye(3), torch.tensor([3]))
    with pytest.raises(ValueError, match="'k' must be at least 1"):
        nearest_neighbors(torch.eye(3), k=0)
    with pytest.raises(ValueError, match="NaN"):
        nearest_neighbors(torch.full((3, 2), torch.nan))
