"""Logistic regression on the labelled rows of a feature matrix."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_planetoid.data.feature_scaler import Features
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_positive
from pyg_planetoid.data.sparse_rows import SparseRows

Matrix = Tensor | Features

# The logit of a class that no node has. Its probability is exactly 0, yet sums stay finite.
ABSENT = -1e4
# A penalty that suits rows of unit length.
DEFAULT_L2 = 0.1


@torch.inference_mode(False)
@torch.no_grad()
def fit_linear(
    x: Matrix | list[Matrix],
    labels: Labels,
    num_classes: int,
    *,
    l2: float,
    max_iterations: int = 100,
) -> tuple[Tensor, Tensor]:
    """Returns the ``[F, C]`` weight and ``[C]`` bias of the logits ``x @ weight + bias``.

    L-BFGS minimises the cross-entropy summed over the labelled nodes plus ``l2 / 2`` times the
    squared weights, so ``l2`` is scikit-learn's ``1 / C``. Multi-label data gets one sigmoid a
    class in place of the softmax. A class that no labelled node has gets probability 0.

    Args:
        x: ``[N, F]`` float32 features of all nodes: strided, CSR or scaled. A list holds several
            such matrices, which stand side by side.
        labels: The rows to learn from.
        num_classes: The number of logits.
        l2: The strength of the penalty.
        max_iterations: The limit on L-BFGS iterations.
    """
    l2 = check_positive("l2", l2, or_zero=True)
    blocks, columns, width = _labelled_blocks(x if isinstance(x, list) else [x], labels.index)
    what = f"a classifier of {width:,} features, {len(labels):,} labels and {num_classes:,} classes"
    check_memory(4 * (width + len(labels)) * num_classes, what, labels.y.device)
    target = labels.one_hot(num_classes)
    weight, bias = target.new_zeros(width, num_classes), target.new_full((num_classes,), ABSENT)
    if len(classes := target.any(dim=0).nonzero().view(-1)):
        sizes = [len(part) for part in columns]
        found = _minimise(blocks, sizes, target[:, classes], labels.multi_label, l2, max_iterations)
        used = torch.cat(columns)
        weight.index_put_((used[:, None], classes), found[:-1], accumulate=True)
        bias[classes] = found[-1]
    return weight, bias


def cross_entropy(logits: Tensor, y: Tensor, multi_label: bool) -> Tensor:
    """The mean over nodes; for multi-label data, of the sum over classes."""
    if multi_label:
        return F.binary_cross_entropy_with_logits(logits, y) * y.size(1)
    return F.cross_entropy(logits, y)


def width_of(x: Matrix) -> int:
    return x.width if isinstance(x, Features) else x.size(1)


def _labelled_blocks(
    matrices: list[Matrix], index: Tensor
) -> tuple[list[Tensor | SparseRows], list[Tensor], int]:
    """The rows ``index`` as blocks without unused columns, their columns, and the whole width."""
    blocks: list[Tensor | SparseRows] = []
    columns, offset = [], 0
    for x in matrices:
        if isinstance(x, Features):
            words, numbers = x.words, x.numbers
        else:
            words, numbers = x if x.layout == torch.strided else SparseRows.of(x), None
        if isinstance(words, SparseRows):
            used, rows = words[index].without_unused_columns()
            blocks.append(rows)
            columns.append(offset + used.to(index.device, torch.long))
        elif words is not None:
            blocks.append(words[index])
            columns.append(offset + torch.arange(words.size(1), device=index.device))
        if isinstance(x, Features) and numbers is not None:
            blocks.append(numbers[index])
            columns.append(offset + x.columns)
        offset += width_of(x)
    return blocks, columns, offset


def _minimise(
    blocks: list[Tensor | SparseRows],
    sizes: list[int],
    target: Tensor,
    multi_label: bool,
    l2: float,
    max_iterations: int,
) -> Tensor:
    """The weights of all blocks, one below the other, and the bias as the last row."""
    solution = target.new_zeros(sum(sizes) + 1, target.size(1), requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [solution],
        max_iter=max_iterations,
        tolerance_grad=1e-4,
        tolerance_change=1e-7,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def closure() -> Tensor:
        *weights, logits = solution.split([*sizes, 1])
        for block, weight in zip(blocks, weights, strict=True):
            logits = logits + block.matmul(weight)
        loss = cross_entropy(logits, target, multi_label)
        weight, decay = solution.detach()[:-1], l2 / len(target)
        (solution.grad,) = torch.autograd.grad(loss, solution)
        solution.grad[:-1].add_(weight, alpha=decay)
        return loss.detach() + decay / 2 * (weight.view(-1) @ weight.view(-1))

    optimizer.step(closure)
    return solution.detach()
