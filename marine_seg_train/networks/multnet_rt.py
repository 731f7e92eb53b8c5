"""The real-time MulTNet: a pretrained reduction module, skips, and a head for touching animals."""

import copy
from collections.abc import Mapping
from typing import Any

import timm
from torch import Tensor, nn

from marine_seg_train.networks.modules.centre_heads import (
    apply_heads,
    create_centre_classifier,
    create_instance_head,
)
from marine_seg_train.networks.modules.channel_pruning import resize_to_stored_width
from marine_seg_train.networks.modules.compact_encoder import STEM_WIDTH, compact_encoder
from marine_seg_train.networks.modules.depthwise import speed_up_depthwise
from marine_seg_train.networks.modules.layers import (
    Prediction,
    add_upsampled,
    create_conv_block,
)
from marine_seg_train.networks.modules.transformer import (
    CompactMultiScaleTransformer,
    MultiScaleTransformer,
)

STEM = "mobilenetv4_conv_small.e2400_r224_in1k"
WIDTHS = (32, 64, 96, 128)  # of the stem's stages, at strides 4, 8, 16 and 32
COMPACT_DECODER_WIDTHS = (64, 48, 16)  # at strides 16, 8 and 4


def get_structure_options(state: Mapping[str, Tensor]) -> dict[str, bool]:
    """Return the options, of those that change the layers, that `state` was built with.

    `state` may also be a `multnet-dino`'s, which takes the same options.
    """
    stem_kernels = state.get("stem.0.weight", state.get("partner.stem.0.weight", ()))
    options = {
        "class_centres": "centre_classifier.weight" in state,
        "compact": len(stem_kernels) == STEM_WIDTH,
    }
    return {name: True for name, is_set in options.items() if is_set}


class MulTNetRT(nn.Module):
    """Predicts class logits, a centre heatmap and offsets to the centres, at stride 4."""

    def __init__(
        self,
        class_count: int,
        pretrained: bool = False,
        transformer: bool = True,
        class_centres: bool = False,
        compact: bool = False,
    ) -> None:
        super().__init__()
        stem: Any = timm.create_model(STEM, pretrained=pretrained)
        stem.conv_stem.weight.data = stem.conv_stem.weight.data.flip(1)  # pretrained on RGB
        self.stem = nn.Sequential(stem.conv_stem, stem.bn1)
        self.stages = nn.ModuleList(stem.blocks[:4])
        self.is_compact = compact
        if compact:
            compact_encoder(self.stem, self.stages)
        else:  # all 32 edge filters need no tuning, and their gradients cost a fifth of a step
            self.stem.requires_grad_(False)
        speed_up_depthwise(self.stages)
        for stage in self.inverted_stages:
            for block in stage.children():
                block.register_load_state_dict_pre_hook(resize_to_stored_width)
        deepest = WIDTHS[-1]
        # A convolution gives position at any input size, where a learned table fits only one.
        self.position = nn.Conv2d(deepest, deepest, 3, padding=1, groups=deepest)
        self.transformer: nn.Module = nn.Identity()
        if transformer and compact:
            self.transformer = CompactMultiScaleTransformer(deepest, 2)
        elif transformer:
            self.transformer = MultiScaleTransformer(deepest, 2, 0.0)
        skip_widths = WIDTHS[-2::-1]
        decoder_widths = COMPACT_DECODER_WIDTHS if compact else skip_widths
        self.narrow = nn.ModuleList(
            nn.Identity() if deep == skip else create_conv_block(deep, skip, 1)
            for deep, skip in zip((deepest, *decoder_widths), skip_widths, strict=False)
        )
        self.blend = nn.ModuleList(map(create_conv_block, skip_widths, decoder_widths))
        _, middle_width, fine_width = decoder_widths
        self.classifier = nn.Conv2d(fine_width, class_count, 1)
        # Centres need context more than detail, so they branch off at stride 8.
        self.instance_head = create_instance_head(middle_width, hidden_layer=not compact)
        self.centre_classifier = (
            create_centre_classifier(fine_width, class_count) if class_centres else None
        )

    @property
    def inverted_stages(self) -> list[nn.Module]:
        return list(self.stages)[2:]

    def get_learning_rate_scales(
        self, encoder_ratio: float, head_ratio: float
    ) -> dict[Tensor, float]:
        encoder = nn.ModuleList([self.stages, self.position, self.transformer])
        if self.is_compact:  # a frozen stem stays in the optimizer group that checkpoints store
            encoder.append(self.stem)
        heads = nn.ModuleList(filter(None, (self.classifier, self.centre_classifier)))
        scales: dict[Tensor, float] = dict.fromkeys(encoder.parameters(), encoder_ratio)
        return scales | dict.fromkeys(heads.parameters(), head_ratio)

    def load_full_encoder(self, source: "MulTNetRT") -> None:
        """Start this compact network from the encoder of a full-width one."""
        stem, stages = copy.deepcopy((source.stem, source.stages))
        compact_encoder(stem, stages)
        self.stem.load_state_dict(stem.state_dict())
        self.stages.load_state_dict(stages.state_dict())

    def forward(self, images: Tensor) -> Prediction:
        return self.decode(self.encode(images))

    def encode(self, images: Tensor, depth: int | None = None) -> list[Tensor]:
        """Return the features of each stage, or of the first `depth`."""
        features = [self.stem(images)]
        for stage in list(self.stages)[:depth]:
            features.append(stage(features[-1]))
        return features[1:]

    def decode(self, stages: list[Tensor]) -> Prediction:
        features, *skips = stages[::-1]
        decoded = [self.transformer(features + self.position(features))]
        for skip, narrow, blend in zip(skips, self.narrow, self.blend, strict=True):
            decoded.append(blend(add_upsampled(skip, narrow(decoded[-1]))))
        logits, instances, class_centres = apply_heads(self, decoded[-1], decoded[-2])
        return Prediction(logits, instances, features=decoded[1], class_centres=class_centres)
