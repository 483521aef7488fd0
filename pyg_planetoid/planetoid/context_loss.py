"""The unsupervised loss of Planetoid."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from pyg_planetoid.nn.pair_scores import pair_scores
from pyg_planetoid.sampler.context import Context


def context_loss(
    z: Tensor,
    context: Context,
    z_context: Tensor | None = None,
    *,
    train_mask: Tensor | None = None,
) -> Tensor:
    r"""The mean of :math:`-\log \sigma(\gamma \, w_c^\top e_i)` over the triples of ``context``.

    Args:
        z: The ``[N, D]`` embeddings :math:`e` of any model, such as a GCN's hidden layer.
        context: Triples from ``PlanetoidContextSampler`` or ``PlanetoidContextLoader``.
        z_context: Separate ``[N, D]`` context vectors :math:`w`. By default they are ``z``.
        train_mask: The present ``[N]`` mask, if it may have changed since you took the context
            from its graph. Label pairs with a node outside it are left out.

    Example:
        >>> import torch
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import PlanetoidContextSampler, context_loss
        >>> data = KarateClub()[0]
        >>> context = PlanetoidContextSampler(100)(data).context
        >>> z = torch.zeros(data.num_nodes, 16, requires_grad=True)
        >>> round(context_loss(z, context).item(), 3)  # log 2, while all scores are 0
        0.693
    """
    if not isinstance(context, dict):
        raise TypeError(
            f"'context' must be a dict such as data.context, got {type(context).__name__}"
        )
    if z.dim() != 2:
        raise ValueError(f"'z' must have shape [nodes, channels], got {list(z.shape)}")
    w = z if z_context is None else z_context
    if w.shape != z.shape:
        raise ValueError(f"'z_context' has shape {list(w.shape)}, but 'z' has {list(z.shape)}")
    i, c = context["pair_index"].to(z.device)
    sign = context["sign"].to(z.device)
    if train_mask is not None:
        if train_mask.dtype != torch.bool or train_mask.shape != (len(z),):
            raise ValueError(f"'train_mask' must be a boolean tensor of shape [{len(z)}]")
        known = train_mask.to(z.device)
        kept = ~context["from_labels"].to(z.device) | (known[i] & known[c])
        i, c, sign = i[kept], c[kept], sign[kept]
    return _logistic(pair_scores(z, w, i, c), sign)


def pair_loss(node_vectors: Tensor, context_vectors: Tensor, sign: Tensor) -> Tensor:
    """:func:`context_loss` on the gathered ``[P, D]`` rows. It is 0 if there are none."""
    return _logistic((node_vectors * context_vectors).sum(dim=-1), sign)


def _logistic(scores: Tensor, sign: Tensor) -> Tensor:
    return -logsigmoid(sign * scores).sum() / max(sign.numel(), 1)
