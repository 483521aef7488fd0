"""What PyG's ``Explainer`` needs of a model that does not read all its inputs."""

from torch import Tensor
from torch_geometric.nn import MessagePassing


class UnusedInputs(MessagePassing):
    """Gives unused inputs a gradient of 0, since an explainer refuses those that have none.

    It passes no messages, but an explainer hands its edge mask only to layers of this class.
    """

    def __init__(self) -> None:
        super().__init__(aggr=None)

    def forward(self, logits: Tensor, x: Tensor | None) -> Tensor:
        for unused in (x, self._edge_mask if self.explain else None):
            if isinstance(unused, Tensor) and unused.requires_grad and unused.numel():
                logits = logits + unused[:0].sum().to(logits)
        return logits
