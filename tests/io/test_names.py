import numpy as np
import pyarrow as pa
import pytest
import torch
from torch_geometric.utils import coalesce, to_undirected

from pyg_planetoid.io.edges.undirected import both_directions
from pyg_planetoid.io.names import number_names


@pytest.fixture(params=[1, 2], autouse=True)
def _threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def test_numbers_are_those_of_a_dictionary():
    ids = np.random.default_rng(0).integers(150_000, size=200_000).tolist()
    cells = pa.array(["n" * (i % 23) + str(i) + "x" * (i % 3) for i in ids])
    numbers, names = number_names(pa.chunked_array([cells[:5], cells[5:5], cells[5:]]))
    expected = cells.dictionary_encode()
    assert names == expected.dictionary
    assert np.array_equal(numbers, expected.indices)


def test_only_padding_and_the_form_of_accents_are_ignored():
    numbers, names = number_names(
        pa.chunked_array([["ë", " ë ", "e\u0308", "Ë", "e", "'=1", "=1"]])
    )
    assert numbers.tolist() == [0, 0, 0, 1, 2, 3, 3]
    assert names.to_pylist() == ["ë", "Ë", "e", "=1"]


@pytest.mark.parametrize("count", [0, 1, 300_000])
def test_both_directions_is_to_undirected(count):
    ends = torch.randint(900, (2, count))
    edge_index, _ = both_directions(ends.int().numpy(), None)
    expected = to_undirected(ends, num_nodes=900)
    assert edge_index.shape == expected.shape
    assert torch.equal(coalesce(edge_index, num_nodes=900), expected)
