import pytest
import torch

from pyg_planetoid.data.sparse_rows import SparseRows


def matrix(rows=40, cols=700):
    x = torch.randn(rows, cols) * (torch.rand(rows, cols) < torch.rand(rows, 1))
    x[[0, -1]] = 0
    return x


def product_and_gradient(x, rows, weight, **options):
    torch.manual_seed(1)
    weight = weight.clone().requires_grad_()
    out = SparseRows.of(x)[rows].matmul(weight, **options)
    out.backward(torch.arange(out.numel()).sin().view_as(out).to(out))
    return out.detach(), weight.grad


@pytest.mark.parametrize("width", [1, 7, 64, 100])
@pytest.mark.parametrize("sparse_grad", [False, True])
def test_product_and_gradient_equal_dense(device, width, sparse_grad):
    x, weight = matrix().to(device), torch.randn(700, width, device=device)
    rows = torch.tensor([39, 3, 3, 0, 17], device=device)
    out, grad = product_and_gradient(x, rows, weight, sparse_grad=sparse_grad)
    upstream = torch.arange(out.numel()).sin().view_as(out).to(out)
    torch.testing.assert_close(out, x[rows] @ weight, atol=1e-3, rtol=1e-4)
    assert grad.is_sparse == sparse_grad
    torch.testing.assert_close(grad.to_dense(), x[rows].T @ upstream, atol=1e-4, rtol=1e-4)


def test_dropout_keeps_its_share_and_the_gradient_sees_the_same_entries(device):
    x, rows = torch.ones(1, 500, device=device), torch.zeros(60, dtype=torch.long)
    kept, grad = product_and_gradient(x, rows, torch.eye(500, device=device), dropout=0.3)
    assert kept.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert float((kept > 0).float().mean()) == pytest.approx(0.7, abs=0.01)
    assert len(kept.unique(dim=0)) == 60
    upstream = torch.arange(kept.numel()).sin().view_as(kept).to(kept)
    torch.testing.assert_close(grad, kept.T @ upstream, atol=1e-4, rtol=1e-4)


def test_threads_change_no_bit():
    args = matrix(600), torch.randint(600, (900,)), torch.randn(700, 64)
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            results.append(product_and_gradient(*args, dropout=0.3))
    finally:
        torch.set_num_threads(before)
    assert all(map(torch.equal, *results))


def test_cuda_kernels_equal_the_cpu_kernels():
    from tests.kernels.triton_tools import triton_on_cpu

    args = matrix(6, 50), torch.tensor([5, 2, 2, 1]), torch.randn(50, 70)
    expected = product_and_gradient(*args, dropout=0.3)
    with triton_on_cpu() as compiled:
        found = product_and_gradient(*args, dropout=0.3)
    assert len(compiled) == 2
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("order", ["all", "a run", "a run with two swapped"])
def test_consecutive_rows_give_the_dense_product(order, device):
    x, weight = matrix(700, 40).to(device), torch.randn(40, 9, device=device)
    rows = torch.arange(700, device=device)[slice(None) if order == "all" else slice(99, None)]
    if "swapped" in order:
        rows[[5, 6]] = rows[[6, 5]]
    chosen = SparseRows.of(x) if order == "all" else SparseRows.of(x)[rows]
    torch.testing.assert_close(chosen.matmul(weight), x[rows] @ weight, atol=1e-4, rtol=1e-4)
