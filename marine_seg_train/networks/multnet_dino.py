"""The network behind the `accurate` model: DINOv2 beside a `multnet-rt`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from marine_seg_train.networks.modules.centre_heads import (
    apply_heads,
    create_centre_classifier,
    create_instance_head,
)
from marine_seg_train.networks.modules.dinov2 import PATCH, WIDTH, DINOv2
from marine_seg_train.networks.modules.layers import (
    Prediction,
    add_upsampled,
    create_conv_block,
    resize_like,
)
from marine_seg_train.networks.multnet_rt import WIDTHS, MulTNetRT

DEPTH, FROZEN_DEPTH = 9, 3  # of DINOv2's 12 layers
FEATURE_LAYERS = (5, 7, 9)
PIXELS_PER_TOKEN = 13
# The last layer's learning rate as a ratio of the recipe's, and each layer's of the next one's.
TOP_RATE_RATIO, LAYER_RATE_DECAY = 0.055, 0.85


class MulTNetDino(nn.Module):
    """A weighted mean of the outputs of a `multnet-rt` (the partner) and of a DINOv2 branch.

    Each branch has its own loss, so that their errors are independent and partly cancel. The
    partner is frozen unless `train_partner` is set. `compact` is the partner's option.
    """

    def __init__(
        self,
        class_count: int,
        pretrained: bool = False,
        class_centres: bool = False,
        train_partner: bool = False,
        partner_weight: float = 0.5,
        compact: bool = False,
    ) -> None:
        super().__init__()
        self.train_partner, self.partner_weight = train_partner, partner_weight
        self.partner = MulTNetRT(class_count, class_centres=class_centres, compact=compact)
        if not train_partner:
            self.partner.requires_grad_(False)
        self.dino = DINOv2(pretrained, DEPTH).requires_grad_(False)
        self.dino.layers[FROZEN_DEPTH:].requires_grad_(True)
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in FEATURE_LAYERS)
        fine, middle = WIDTHS[:2]
        self.spread = nn.Sequential(
            create_conv_block(WIDTH * len(FEATURE_LAYERS), 128, 1),
            nn.Conv2d(128, 4 * middle, 1),
            nn.PixelShuffle(2),
        )
        self.skips = nn.ModuleList(create_conv_block(width, width, 1) for width in (fine, middle))
        self.blend_middle = nn.Sequential(
            create_conv_block(middle, middle), create_conv_block(middle, middle)
        )
        self.narrow = create_conv_block(middle, fine, 1)
        self.blend_fine = nn.Sequential(
            create_conv_block(fine, fine), create_conv_block(fine, fine)
        )
        self.classifier = nn.Conv2d(fine, class_count, 1)
        self.classifier.get_parameter("bias").data[0] = 3.0  # most of the seabed is background
        self.instance_head = create_instance_head(middle)
        self.centre_classifier = (
            create_centre_classifier(fine, class_count) if class_centres else None
        )

    def train(self, mode: bool = True) -> "MulTNetDino":
        super().train(mode)
        self.partner.train(mode and self.train_partner)
        return self

    def get_learning_rate_scales(self, *_ratios: float) -> dict[Tensor, float]:
        """Return lower learning rates for the pretrained layers, to limit forgetting."""
        return {
            parameter: TOP_RATE_RATIO * LAYER_RATE_DECAY**depth_from_top
            for depth_from_top, layer in enumerate(self.dino.layers[::-1])
            for parameter in layer.parameters()
        }

    def forward(self, images: Tensor) -> Prediction:
        runs_partner = self.train_partner or not self.training
        stages = self.partner.encode(images, None if runs_partner else len(self.skips))
        fine, middle = (
            skip(stage.detach()) for skip, stage in zip(self.skips, stages, strict=False)
        )
        tokens = self.spread(self._extract_features(images))
        middle = self.blend_middle(resize_like(tokens, middle) + middle)
        fine = self.blend_fine(add_upsampled(fine, self.narrow(middle)))
        logits, instances, class_centres = apply_heads(self, fine, middle)
        partner = self.partner.decode(stages) if runs_partner else None
        if self.training or partner is None:
            return Prediction(logits, instances, class_centres=class_centres, auxiliary=partner)

        def blend(own: Tensor, partners: Tensor | None) -> Tensor:
            assert partners is not None
            return (1 - self.partner_weight) * own + self.partner_weight * partners

        if class_centres is not None:
            class_centres = blend(class_centres, partner.class_centres)
        return Prediction(
            blend(logits, partner.logits),
            blend(instances, partner.instances),
            class_centres=class_centres,
        )

    def _extract_features(self, images: Tensor) -> Tensor:
        rows, columns = (round(int(side) / PIXELS_PER_TOKEN) for side in images.shape[2:])
        size = rows * PATCH, columns * PATCH
        states = self.dino(functional.interpolate(images, size, mode="bilinear"))
        features = [
            norm(states[index]) for norm, index in zip(self.norms, FEATURE_LAYERS, strict=True)
        ]
        return (
            torch.cat(features, 2)
            .reshape(-1, rows, columns, WIDTH * len(FEATURE_LAYERS))
            .permute(0, 3, 1, 2)
        )
