"""How the classifiers of the default recipe become the model's layers."""

import torch
from torch import Tensor

from pyg_planetoid.nn.classifiers import Classifiers
from pyg_planetoid.nn.layers import Layers
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.selection.blend import Blend
from pyg_planetoid.selection.metrics import with_absent_classes

#: The weight and the bias of a classifier's last layer.
Head = tuple[Tensor, Tensor]


@torch.no_grad()
def write_hidden(branch: Layers, classifiers: Classifiers) -> Head:
    """Gives ``branch`` the hidden layers of the first copy, and returns its last one."""
    *hidden, head = classifiers.layers()
    if hidden:
        branch.slope.zero_()
    for layer, (weight, bias) in zip(branch, hidden, strict=True):
        layer.load_state_dict({"weight": weight, "bias": bias})
    return head


@torch.no_grad()
def write_heads(
    model: PlanetoidModel,
    heads: dict[str, Head],
    blend: Blend,
    classes: Tensor,
    maps: list[tuple[Tensor, ...]],
) -> None:
    """Makes ``model`` compute the blend of the classifiers.

    Args:
        model: The model, whose branches have their hidden layers.
        heads: The last layers, by the names of the classifiers.
        blend: Their weights.
        classes: The classes that they tell apart.
        maps: The weight and the bias that turn the features into each last input of
            "self-training". Before those come the embedding and the features.
    """
    model.linear.classes = classes = classes.to(model.device)
    outs = {"features": model.feature_out, "embedding": model.embedding_out}
    for out in filter(None, outs.values()):
        out.weight.zero_()
        out.bias.zero_()
    total = blend.bias[0].to(model.device, copy=True)
    for (name, (weight, bias)), factor in zip(heads.items(), blend.weight.tolist(), strict=True):
        weight, total = weight * factor, total + bias * factor
        if (layer := outs.get(name)) is not None:
            layer.weight[:, classes] = weight
        elif name == "features":
            model.linear.add(features=weight)
        else:
            widths = [projection.size(1) for projection, _ in maps]
            rest = len(weight) - model.embedding_dim - sum(widths)
            embedding, features, *blocks = weight.split([model.embedding_dim, rest, *widths])
            for (projection, offset), block in zip(maps, blocks, strict=True):
                features.addmm_(projection, block)
                total += (offset[:, None] * block).sum(dim=0)
            model.linear.add(embedding=embedding, features=features if rest else None)
    model.embedding_out.bias.copy_(with_absent_classes(total, classes, model.out_channels))
