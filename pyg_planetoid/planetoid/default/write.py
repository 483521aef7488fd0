"""The last stage of the default recipe: the blended classifiers become the model's layers."""

import torch
from torch import Tensor

from pyg_planetoid.nn.classifiers import Classifiers
from pyg_planetoid.nn.layers import InputLinear, Layers
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.selection.blend import Blend
from pyg_planetoid.selection.metrics import with_absent_classes


@torch.no_grad()
def write_classifiers(
    model: PlanetoidModel,
    classifiers: dict[str, Classifiers],
    blend: Blend,
    maps: list[tuple[Tensor, ...]],
) -> None:
    """Makes ``model`` compute the blend of the classifiers' first copies.

    Args:
        model: The model.
        classifiers: Those of the recipe, by name.
        blend: Their weights.
        maps: The weight and the bias that turn the features into each further input of
            "self-training", whose first two are the embedding and the features.
    """
    classes = next(iter(classifiers.values())).folds.classes.to(model.device)
    model.linear.classes = classes
    for out in filter(None, (model.feature_out, model.embedding_out)):
        out.weight.zero_()
        out.bias.zero_()
    total = blend.bias[0].to(model.device, copy=True)
    for (name, classifier), factor in zip(classifiers.items(), blend.weight.tolist(), strict=True):
        *hidden, (weight, bias) = classifier.layers()
        weight, total = weight * factor, total + bias * factor
        if name == "embedding":
            _write_branch(model.embedding_branch, model.embedding_out, hidden, weight, classes)
        elif name == "features" and model.feature_out is not None:
            _write_branch(model.feature_branch, model.feature_out, hidden, weight, classes)
        elif name == "features":
            model.linear.add(features=weight)
        else:
            embedding, *others = weight.split([layer.in_channels for layer in classifier.first])
            for (projection, offset), block in zip(maps, others[1:], strict=True):
                others[0].addmm_(projection, block)
                total += (offset[:, None] * block).sum(dim=0)
            model.linear.add(embedding=embedding, features=others[0] if others else None)
    model.embedding_out.bias.copy_(with_absent_classes(total, classes, model.out_channels))


def _write_branch(
    branch: Layers,
    out: InputLinear,
    hidden: list[tuple[Tensor, Tensor]],
    weight: Tensor,
    classes: Tensor,
) -> None:
    branch.slope.zero_()
    for layer, (values, bias) in zip(branch, hidden, strict=True):
        layer.load_state_dict({"weight": values, "bias": bias})
    out.weight[:, classes] = weight
