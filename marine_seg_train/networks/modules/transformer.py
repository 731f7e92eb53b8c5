"""MulTNet's multi-scale transformer module, shared by `multnet` and `multnet-rt`."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

BRANCH_HEAD_COUNTS = (1, 2, 3, 4)


class EncoderLayer(nn.Module):
    """A pre-norm encoder layer whose heads have their own width, so that any count fits."""

    def __init__(
        self, width: int, heads: int, expansion: int, dropout: float, head_width: int | None = None
    ) -> None:
        super().__init__()
        self.heads = heads
        # Tensor cores need multiples of 8.
        self.head_width = head_width or 8 * math.ceil(width / heads / 8)
        self.norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * heads * self.head_width)
        self.merge = nn.Sequential(nn.Linear(heads * self.head_width, width), nn.Dropout(dropout))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, expansion * width),
            nn.GELU(),
            nn.Linear(expansion * width, width),
            nn.Dropout(dropout),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        projected = self.query_key_value(self.norm(tokens))
        by_head = projected.reshape(-1, tokens.shape[1], 3 * self.heads, self.head_width)
        query, key, value = by_head.transpose(1, 2).split(self.heads, dim=1)
        attention = ((query * self.head_width**-0.5) @ key.transpose(2, 3)).softmax(-1)
        tokens = tokens + self.merge((attention @ value).transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens)


class MultiScaleTransformer(nn.Module):
    """Encoders of 1 to 4 heads on channel quarters, then one of 5 heads on all channels.

    Without `multi_scale`, a conventional encoder replaces the four: the paper's ablation.
    """

    def __init__(
        self, width: int, expansion: int, dropout: float, multi_scale: bool = True
    ) -> None:
        super().__init__()
        head_counts = BRANCH_HEAD_COUNTS if multi_scale else (5,)
        self.branch_width = width // len(head_counts)
        self.branches = nn.ModuleList(
            EncoderLayer(self.branch_width, heads, expansion, dropout) for heads in head_counts
        )
        self.fusion = EncoderLayer(width, 5, expansion, dropout)

    def forward(self, features: Tensor) -> Tensor:
        parts = features.flatten(2).transpose(1, 2).split(self.branch_width, dim=2)
        tokens = torch.cat(
            [branch(part) for branch, part in zip(self.branches, parts, strict=True)], 2
        )
        return self.fusion(tokens).transpose(1, 2).reshape(features.shape)


class CompactMultiScaleTransformer(nn.Module):
    """The four branches' heads in one layer, whose feed-forward block does the fusion.

    Each head reads only its branch's channel quarter. This takes a fifth of the operators.
    """

    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.layer = EncoderLayer(width, sum(BRANCH_HEAD_COUNTS), expansion, 0.0, head_width=8)
        branch_ids = torch.arange(len(BRANCH_HEAD_COUNTS))
        head_branches = branch_ids.repeat_interleave(torch.tensor(BRANCH_HEAD_COUNTS))
        output_branches = head_branches.repeat_interleave(self.layer.head_width).repeat(3)
        input_branches = branch_ids.repeat_interleave(width // len(branch_ids))
        self.layer.query_key_value = MaskedLinear(output_branches[:, None] == input_branches)

    def forward(self, features: Tensor) -> Tensor:
        tokens = self.layer(features.flatten(2).transpose(1, 2))
        return tokens.transpose(1, 2).reshape(features.shape)


class MaskedLinear(nn.Linear):
    """A linear layer with only the connections of `mask`, which has shape (outputs, inputs)."""

    mask: Tensor

    def __init__(self, mask: Tensor) -> None:
        super().__init__(mask.shape[1], mask.shape[0])
        self.register_buffer("mask", mask.float(), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        return functional.linear(tokens, self.weight * self.mask, self.bias)
