"""A network as the vehicle runs it: uint8 BGR images in, output maps out."""

from functools import partial, reduce

import numpy as np
import torch
from torch import Tensor, nn

from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.perception.segmentation.score_calibration import ScoreCalibration
from marine_seg_ros.perception.segmentation.segmenter import Segmenter
from marine_seg_train.networks.modules.layers import OFFSET_UNIT
from marine_seg_train.networks.normalization import normalize_images


class InferenceWrapper(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        prediction = self.network(normalize_images(images))
        background, *class_logits = _split_planes(prediction.logits)
        class_scores, centre_logits = class_logits, []
        if prediction.class_centres is not None:
            centre_logits = _split_planes(prediction.class_centres)
            class_scores = [a + b for a, b in zip(class_logits, centre_logits, strict=True)]
        maps = [_select_class_ids(class_scores), reduce(torch.maximum, class_logits) - background]
        if prediction.instances is not None:
            centre_logit, *offsets = _split_planes(prediction.instances)
            maps.append(reduce(torch.maximum, centre_logits or [centre_logit]).sigmoid())
            maps += [offset * OFFSET_UNIT for offset in offsets]
        return torch.cat(maps, 1).reshape(-1, len(maps), *map(int, prediction.logits.shape[2:]))


def _split_planes(features: Tensor) -> list[Tensor]:
    """Return each channel as (batch, 1, cells).

    OpenVINO keeps convolution outputs channels-last, where ArgMax, Slice and Concat over a few
    channels are several times slower than elementwise operations on planes.
    """
    _, channel_count, row_count, column_count = map(int, features.shape)
    return list(features.reshape(-1, channel_count, row_count * column_count).split(1, dim=1))


def _select_class_ids(class_scores: list[Tensor]) -> Tensor:
    """Return 1 + the index of the first maximum, as a float."""
    best_score, *other_scores = class_scores
    class_ids = torch.tensor(1.0, device=best_score.device) if other_scores else best_score * 0 + 1
    for class_id, score in enumerate(other_scores, 2):
        class_ids = torch.where(score > best_score, float(class_id), class_ids)
        best_score = torch.maximum(best_score, score)
    return class_ids


@torch.inference_mode()
def run_network(network: nn.Module, pixels: np.ndarray) -> np.ndarray:
    """Return one image's output maps from PyTorch, the reference for every backend."""
    images = torch.tensor(pixels[None], device=next(network.parameters()).device)
    return InferenceWrapper(network).eval()(images)[0].float().cpu().numpy()


def create_torch_segmenter(
    network: nn.Module, input_size: Size, calibration: ScoreCalibration
) -> Segmenter:
    return Segmenter(partial(run_network, network), input_size, calibration)
