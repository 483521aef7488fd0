import pytest
import torch

from pyg_planetoid import PlanetoidI, PlanetoidT


def csr(rowptr, col):
    parts = torch.tensor(rowptr), torch.tensor(col), torch.ones(len(col))
    return torch.sparse_csr_tensor(*parts, (2, 4), check_invariants=False)


def coo(row, col):
    return torch.sparse_coo_tensor([[row], [col]], [1.0], (2, 4), check_invariants=False)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: csr([0, 1, 2], [1, 4]), "4 columns, but an entry in column 4"),
        (lambda: csr([0, 1, 2], [-1, 3]), "column -1"),
        (lambda: csr([0, 1, 9], [1, 2]), "row offsets"),
        (lambda: csr([0, 9, 2], [1, 2]), "row offsets"),
        (lambda: csr([0, 2], [1, 2]), "row offsets"),
        (lambda: coo(2, 0), "2 rows, but an entry in row 2"),
        (lambda: coo(0, 10**9), "column 1000000000"),
        (lambda: torch.ones(2, 0), "must have shape"),
        (lambda: torch.ones(2, 4).numpy(), "must be a tensor"),
    ],
)
def test_malformed_features_reach_no_kernel(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        PlanetoidT(2, 4, 3)(make())


def test_unsorted_columns_are_taken_as_scipy_leaves_them():
    x, model = csr([0, 2, 2], [3, 1]), PlanetoidI(4, 3).eval()
    torch.testing.assert_close(model(x), model(torch.tensor([[0, 1, 0, 1], [0, 0, 0, 0]])))
