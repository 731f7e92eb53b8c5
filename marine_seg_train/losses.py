"""Supervised losses. Labels are average-pooled to the output grid, to keep sub-cell outlines."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from marine_seg_train.data.instance_targets import INSTANCE_STRIDE
from marine_seg_train.networks.modules.layers import OFFSET_UNIT, Prediction

BCE_WEIGHT = 0.5  # the AMS-MLP paper's alpha, which it doesn't state
# The cells of each instance share this total weight, within INSTANCE_WEIGHT_RANGE for one cell.
INSTANCE_CELL_COUNT, INSTANCE_WEIGHT_RANGE = 60.0, (0.5, 8.0)
OFFSET_WEIGHT = 0.1


def compute_supervised_loss(
    prediction: Prediction,
    mask: Tensor,
    instance_targets: Tensor,
    loss_name: str,
    unlabelled_class_ids: Sequence[int] = (),
) -> Tensor:
    """Return the sum of the mask, centre and offset losses.

    Args:
        mask: Shape (batch, height, width): class ids, or IGNORE.
        instance_targets: A batch from `create_instance_targets`.
        unlabelled_class_ids: Classes that the labels don't distinguish from the background.
    """
    class_count = prediction.logits.shape[1]
    class_ids = [i for i in range(class_count) if i not in unlabelled_class_ids]
    logits = merge_into_background(prediction.logits.float(), class_ids).contiguous()
    one_hot = torch.stack([mask == class_id for class_id in class_ids], 1).float()
    soft_targets = functional.avg_pool2d(one_hot, mask.shape[-1] // logits.shape[-1])
    valid = soft_targets.sum(1, keepdim=True)
    loss, mask_weights = logits.new_zeros(()), torch.ones_like(valid)
    if prediction.instances is not None:
        heat, offsets, inverse_area = instance_targets.split((1, 2, 1), dim=1)
        instance_weights = (INSTANCE_CELL_COUNT * inverse_area).clamp(*INSTANCE_WEIGHT_RANGE)
        # Dilated, so that the weight doesn't move a small animal's outline outwards.
        mask_weights = functional.max_pool2d(instance_weights, 3, 1, 1).clamp(min=1)
        centre_logits = prediction.centre_logits.float()
        if prediction.class_centres is not None:
            centre_logits = _select_channels(centre_logits, [i - 1 for i in class_ids[1:]])
            first = INSTANCE_STRIDE // 2
            heat = heat * one_hot[:, 1:, first::INSTANCE_STRIDE, first::INSTANCE_STRIDE]
        centre_weights = valid * torch.where(inverse_area > 0, instance_weights, 1.0)
        loss = loss + compute_centre_loss(centre_logits, heat, centre_weights)
        offset_weights = valid * inverse_area.sqrt()
        loss = loss + compute_offset_loss(prediction.instances, offsets, offset_weights)
    if loss_name == "bce+dice":
        loss = loss + _compute_bce_dice_loss(logits, soft_targets, valid)
    else:
        cross_entropy = -(mask_weights * soft_targets * logits.log_softmax(1)).sum()
        loss = loss + cross_entropy / valid.sum().clamp(min=1)
        if loss_name == "ce+dice":
            loss = loss + _compute_dice_loss(
                (logits.softmax(1) * valid)[:, 1:], soft_targets[:, 1:]
            )
    if prediction.coarse is not None:
        foreground = valid - soft_targets[:, :1]
        loss = loss + 0.5 * _compute_bce_dice_loss(prediction.coarse.float(), foreground, valid)
    if prediction.auxiliary is not None:
        loss = loss + compute_supervised_loss(
            prediction.auxiliary, mask, instance_targets, loss_name, unlabelled_class_ids
        )
    return loss


def merge_into_background(logits: Tensor, class_ids: Sequence[int]) -> Tensor:
    """Return the logits of `class_ids`, with all other classes' probability added to class 0."""
    merged_ids = [i for i in range(1, logits.shape[1]) if i not in class_ids]
    if not merged_ids:
        return logits
    background = _select_channels(logits, [0, *merged_ids]).logsumexp(1, keepdim=True)
    return torch.cat([background, _select_channels(logits, class_ids[1:])], 1)


def compute_centre_loss(logits: Tensor, heat: Tensor, weights: Tensor) -> Tensor:
    """Return the quality focal loss, under which a peak's height estimates a probability."""
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    focal = cross_entropy * (logits.sigmoid() - heat) ** 2
    return 2 * (focal * weights).sum() / ((heat * weights).sum() + 10)


def compute_offset_loss(instances: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted L1 distance, in cells, from `Prediction.instances`' to `offsets`."""
    distance = (instances[:, 1:].float() * OFFSET_UNIT - offsets).abs()
    return OFFSET_WEIGHT * (distance * weights).sum() / (weights.sum() + 1)


def _select_channels(tensor: Tensor, indices: Sequence[int]) -> Tensor:
    """Indexing by a list would copy the list to the GPU, which a CUDA graph can't record."""
    return torch.stack([tensor[:, index] for index in indices], 1)


def _compute_dice_loss(probabilities: Tensor, soft_targets: Tensor) -> Tensor:
    intersection = (probabilities * soft_targets).sum((0, 2, 3))
    total = (probabilities + soft_targets).sum((0, 2, 3))
    return (1 - (2 * intersection + 1) / (total + 1)).mean()


def _compute_bce_dice_loss(logits: Tensor, soft_targets: Tensor, valid: Tensor) -> Tensor:
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, soft_targets, valid)
    return BCE_WEIGHT * cross_entropy + _compute_dice_loss(logits.sigmoid() * valid, soft_targets)
