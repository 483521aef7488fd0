"""The default recipe's context loss."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.numbers import check_positive


def contrast_loss(
    z_node: Tensor,
    z_context: Tensor,
    *,
    weight: Tensor | None = None,
    same_class: Tensor | None = None,
    temperature: float = 0.4,
) -> Tensor:
    r"""Asks each node to pick its own context out of all contexts in the batch.

    .. math::
        -\frac{1}{P} \sum_i w_i \log \frac{\exp(s_{ii})}
        {\exp(s_{ii}) + \sum_{j \ne i} (1 - m_{ij}) \exp(s_{ij})},
        \qquad s_{ij} = \cos(e_i, e_{c_j}) / \tau

    With one more leading dimension on every tensor, it is the mean over that many batches.

    Args:
        z_node: ``[P, D]``, the embeddings of the pairs' nodes.
        z_context: ``[P, D]``, those of their contexts.
        weight: ``[P]``, :math:`w`. For a sampled context pass ``context["sign"] > 0``: a negative
            pair then only lends its context as one more wrong choice.
        same_class: ``[P, P]``, :math:`m`: how likely node :math:`i` and context :math:`j` are of
            one class, in which case they should not be pushed apart.
        temperature: :math:`\tau`.

    Example:
        >>> import torch
        >>> from pyg_planetoid import contrast_loss
        >>> z = torch.ones(4, 16)
        >>> round(contrast_loss(z, z).item(), 3)  # log 4, while all vectors are alike
        1.386
    """
    if z_node.dim() not in (2, 3) or z_node.shape != z_context.shape:
        shapes = f"{list(z_node.shape)} and {list(z_context.shape)}"
        raise ValueError(f"'z_node' and 'z_context' must both have shape [P, D], got {shapes}")
    scale = 1 / check_positive("temperature", temperature)
    scores = (_unit(z_node) * scale) @ _unit(z_context).mT
    if same_class is not None:
        prior = (1 - same_class).clamp_(min=1e-9).log_()
        prior.diagonal(dim1=-2, dim2=-1).zero_()
        scores = scores.add_(prior)
    own = torch.arange(scores.size(-1), device=scores.device).expand(scores.shape[:-1])
    losses = F.cross_entropy(scores.flatten(0, -2), own.flatten(), reduction="none")
    return (losses if weight is None else losses * weight.flatten()).sum() / max(len(losses), 1)


def _unit(z: Tensor) -> Tensor:
    return z * (z * z).sum(dim=-1, keepdim=True).add(1e-12).rsqrt()
