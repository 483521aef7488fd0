"""Recall at k, the measure of the DIEL entity-extraction task."""

import torch
from torch import Tensor

from pyg_planetoid.data.edges import check_node_ids
from pyg_planetoid.data.numbers import check_count


def recall_at_k(probabilities: Tensor, membership: Tensor, facts: Tensor, k: int) -> float:
    """The share of the known facts that are among the ``k`` surest extractions.

    Each list gives its top class and that class's probability to its items, and an (item, class)
    keeps its highest score. Of equal scores, the lower item comes first.

    Args:
        probabilities: ``[N, C]``, with a row for each list.
        membership: ``[2, M]``: a row of ``probabilities``, and an item that stands in that list.
            Give only the lists to score. Items may have any numbers from 0.
        facts: ``[2, F]``: an item, and a class that it is known to have.
        k: How many extractions to keep.

    Example:
        >>> import torch
        >>> from pyg_planetoid import recall_at_k
        >>> lists = torch.tensor([[0.9, 0.1], [0.4, 0.6]])
        >>> membership = torch.tensor([[0, 0, 1], [7, 8, 9]])
        >>> facts = torch.tensor([[7, 9], [0, 1]])
        >>> [recall_at_k(lists, membership, facts, k) for k in (2, 3)]
        [0.5, 1.0]
    """
    k = check_count("k", k)
    if probabilities.dim() != 2 or probabilities.isnan().any():
        raise ValueError("'probabilities' must have shape [N, C] and hold no NaN")
    for name, pairs in (("membership", membership), ("facts", facts)):
        check_node_ids(name, pairs, None)
        if pairs.dim() != 2 or len(pairs) != 2:
            raise ValueError(f"'{name}' must have shape [2, M], got {list(pairs.shape)}")
    if facts.numel() == 0:
        raise ValueError("'facts' is empty, so there is nothing to recall")
    check_node_ids("membership", membership[0], len(probabilities))
    lists, items = membership.to(probabilities.device, torch.long)
    known_items, known_classes = facts.to(probabilities.device, torch.long)

    width = max(probabilities.size(1), int(known_classes.max()) + 1)
    confidence, top = probabilities.max(dim=1)
    extracted, slot = (items * width + top[lists]).unique(return_inverse=True)
    scores = confidence.new_empty(len(extracted))
    scores.scatter_reduce_(0, slot, confidence[lists], "amax", include_self=False)
    kept = extracted[scores.argsort(descending=True, stable=True)[:k]]
    known = (known_items * width + known_classes).unique()
    return int(torch.isin(known, kept).sum()) / len(known)
