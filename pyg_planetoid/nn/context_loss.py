"""The unsupervised loss of Planetoid."""

from torch import Tensor
from torch.nn.functional import logsigmoid

from pyg_planetoid.sampler.context import Context


def context_loss(z: Tensor, context: Context, z_context: Tensor | None = None) -> Tensor:
    r"""The mean of :math:`-\log \sigma(\gamma \, w_c^\top e_i)` over the triples of ``context``.

    Args:
        z: The ``[N, D]`` embeddings :math:`e` of any model, such as a GCN's hidden layer.
        context: Triples from ``PlanetoidContextSampler`` or ``PlanetoidContextLoader``.
        z_context: Separate ``[N, D]`` context vectors :math:`w`. By default they are ``z``.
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
    return pair_loss(z.index_select(0, i), w.index_select(0, c), context["sign"].to(z.device))


def pair_loss(node_vectors: Tensor, context_vectors: Tensor, sign: Tensor) -> Tensor:
    """:func:`context_loss` on the gathered ``[P, D]`` rows. It is 0 if there are none."""
    scores = (node_vectors * context_vectors).sum(dim=-1)
    return -logsigmoid(sign * scores).sum() / max(sign.numel(), 1)
