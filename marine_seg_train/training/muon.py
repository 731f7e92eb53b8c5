"""The Muon optimizer, for convolution kernels and matrices.

PyTorch's takes only 2D parameters, and launches about 20 GPU kernels for each one.
"""

import math
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
MIN_CHANNEL_COUNT = 16  # excludes the stem, the heads and depthwise kernels
UPDATE_RMS = 0.2  # AdamW's typical value, so that both take the same learning rate
NEWTON_SCHULZ_COEFFICIENTS, NEWTON_SCHULZ_STEP_COUNT = (3.4445, -4.775, 2.0315), 5


def is_hidden_matrix(parameter: Tensor) -> bool:
    return parameter.ndim > 1 and min(parameter.shape[:2]) >= MIN_CHANNEL_COUNT


def orthogonalize_matrices(matrices: list[Tensor]) -> list[Tensor]:
    """Return each matrix with its singular values moved close to 1."""
    wide = [matrix.T if len(matrix) > len(matrix.T) else matrix for matrix in matrices]
    # Zero padding changes no singular value, so one batch holds every shape.
    batch = wide[0].new_zeros(len(wide), *map(max, zip(*(m.shape for m in wide), strict=True)))
    for padded, matrix in zip(batch, wide, strict=True):
        padded[: len(matrix), : len(matrix.T)] = matrix
    batch = batch / (batch.norm(dim=(1, 2), keepdim=True) + 1e-12)
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_STEP_COUNT):
        gram = batch @ batch.mT
        batch = batch.baddbmm(
            gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), batch, beta=linear
        )
    return [
        (padded.T if len(matrix) > len(matrix.T) else padded)[: len(matrix), : len(matrix.T)]
        for padded, matrix in zip(batch, matrices, strict=True)
    ]


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalized updates and decoupled weight decay."""

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            gradients = {p: p.grad for p in group["params"] if p.grad is not None}
            if gradients:
                self._update_parameters(gradients, group["lr"], group["weight_decay"])

    def _update_parameters(
        self, gradients: dict[Tensor, Tensor], learning_rate: float, weight_decay: float
    ) -> None:
        for parameter in gradients:
            if not self.state[parameter]:
                self.state[parameter]["momentum"] = torch.zeros_like(parameter)
        momenta = [self.state[parameter]["momentum"] for parameter in gradients]
        torch._foreach_lerp_(momenta, list(gradients.values()), 1 - MOMENTUM)
        directions = torch._foreach_lerp(list(gradients.values()), momenta, MOMENTUM)
        updates = orthogonalize_matrices([direction.flatten(1) for direction in directions])
        torch._foreach_mul_(list(gradients), 1 - learning_rate * weight_decay)
        for parameter, update in zip(gradients, updates, strict=True):
            scale = UPDATE_RMS * math.sqrt(max(update.shape))
            parameter.add_(update.reshape(parameter.shape), alpha=-learning_rate * scale)
