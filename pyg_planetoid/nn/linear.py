"""Logistic regression on the labelled rows of a feature matrix."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_planetoid.inputs.labels import Labels
from pyg_planetoid.inputs.numbers import check_positive

# The logit of a class that no node has. Its probability is exactly 0, yet sums stay finite.
ABSENT = -1e4


@torch.no_grad()
def fit_linear(
    x: Tensor, labels: Labels, num_classes: int, *, l2: float, max_iterations: int = 100
) -> tuple[Tensor, Tensor]:
    """Returns the ``[F, C]`` weight and ``[C]`` bias of the logits ``x @ weight + bias``.

    L-BFGS minimises the cross-entropy summed over the labelled nodes plus ``l2 / 2`` times the
    squared weights, so ``l2`` is scikit-learn's ``1 / C``. Multi-label data gets one sigmoid a
    class in place of the softmax. A class that no labelled node has gets probability 0.

    Args:
        x: ``[N, F]`` float32 features of all nodes, strided or CSR.
        labels: The rows to learn from.
        num_classes: The number of logits.
        l2: The strength of the penalty.
        max_iterations: The limit on L-BFGS iterations.
    """
    l2 = check_positive("l2", l2, or_zero=True)
    target = labels.one_hot(num_classes)
    classes = target.any(dim=0).nonzero().view(-1)
    rows, transposed, columns = _labelled_rows(x, labels.index)
    solution = _minimise(
        rows, transposed, target[:, classes], labels.multi_label, l2, max_iterations
    )
    weight = target.new_zeros(x.size(1), num_classes)
    weight[columns[:, None], classes] = solution[:-1]
    bias = target.new_full((num_classes,), ABSENT)
    bias[classes] = solution[-1]
    return weight, bias


def _labelled_rows(x: Tensor, index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rows ``index`` without their empty columns, the transpose, and the columns kept."""
    if x.layout == torch.strided:
        rows = x[index]
        return rows, rows.t(), torch.arange(x.size(1), device=x.device)
    picked = x.to_sparse_coo().index_select(0, index).coalesce()
    row, column = picked.indices()
    columns, column = column.unique(return_inverse=True)
    rows = torch.sparse_coo_tensor(
        torch.stack([row, column]),
        picked.values(),
        (len(index), len(columns)),
        check_invariants=False,
    )
    return rows.to_sparse_csr(), rows.t().to_sparse_csr(), columns


def _minimise(
    x: Tensor, x_t: Tensor, target: Tensor, multi_label: bool, l2: float, max_iterations: int
) -> Tensor:
    solution = target.new_zeros(x.size(1) + 1, target.size(1))
    weight, bias = solution[:-1], solution[-1]
    optimizer = torch.optim.LBFGS(
        [solution],
        max_iter=max_iterations,
        tolerance_grad=1e-4,
        tolerance_change=1e-7,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    @torch.no_grad()
    def closure() -> Tensor:
        logits = x @ weight + bias
        if multi_label:
            loss = F.binary_cross_entropy_with_logits(logits, target, reduction="sum")
            error = logits.sigmoid_().sub_(target)
        else:
            logits = logits.log_softmax(dim=1)
            loss = -(logits * target).sum()
            error = logits.exp_().sub_(target)
        gradient = torch.cat([x_t @ error + l2 * weight, error.sum(dim=0, keepdim=True)])
        solution.grad = gradient / len(target)
        return (loss + l2 / 2 * weight.square().sum()) / len(target)

    optimizer.step(closure)
    return solution
