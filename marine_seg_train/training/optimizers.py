"""The optimizers of a recipe, with the network's learning rate scales."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from marine_seg_train.recipe import Recipe
from marine_seg_train.training.muon import Muon, is_hidden_matrix


def create_optimizers(network: nn.Module, recipe: Recipe) -> dict[str, Optimizer]:
    """Return the optimizers by their key in a checkpoint. Each group has a "scale"."""
    scales: dict[Tensor, float] = {}
    if get_scales := getattr(network, "get_learning_rate_scales", None):
        scales = get_scales(recipe.encoder_rate_ratio, recipe.head_rate_ratio)
    matrices = set(
        filter(is_hidden_matrix, network.parameters() if recipe.optimizer == "muon" else ())
    )
    groups: list[dict[str, Any]] = []
    matrix_groups: list[dict[str, Any]] = []
    for scale in sorted({1.0, *scales.values()}):
        parameters = [p for p in network.parameters() if scales.get(p, 1.0) == scale]
        matrix_groups.append({"params": [p for p in parameters if p in matrices], "scale": scale})
        groups += [
            {"params": [p for p in parameters if p.ndim > 1 and p not in matrices], "scale": scale},
            {"params": [p for p in parameters if p.ndim <= 1], "scale": scale, "weight_decay": 0.0},
        ]
    if recipe.optimizer == "sgd":
        return {
            "optimizer": torch.optim.SGD(groups, momentum=0.9, weight_decay=recipe.weight_decay)
        }
    adamw = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    if not matrices:
        return {"optimizer": adamw}
    return {"optimizer": adamw, "muon": Muon(matrix_groups, recipe.weight_decay)}
