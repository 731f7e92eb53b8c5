"""Distillation losses."""

import torch
from torch import Tensor
from torch.nn import functional

from marine_seg_train.losses import compute_centre_loss, compute_offset_loss, merge_into_background
from marine_seg_train.networks.modules.layers import OFFSET_UNIT, Prediction

FOREGROUND_FEATURE_WEIGHT = 5.0  # added to a background cell's weight of 1
MASK_WEIGHT, CENTRE_WEIGHT = 8.0, 2.0
TEMPERATURE = 2.0  # softens the teacher's output, so that its near misses carry information


def compute_online_distillation_loss(student: Prediction, teacher: Prediction) -> Tensor:
    """Return the divergence between two outputs for the same batch.

    The teacher's classes must be a prefix of the student's. It sees the others as background.
    """
    class_count = teacher.logits.shape[1]
    student_logits = merge_into_background(student.logits.float(), range(class_count))
    teacher_logits = teacher.logits.float()
    divergence = functional.kl_div(
        (student_logits / TEMPERATURE).log_softmax(1),
        (teacher_logits / TEMPERATURE).log_softmax(1),
        reduction="none",
        log_target=True,
    )
    loss = MASK_WEIGHT * TEMPERATURE**2 * divergence.sum(1).mean()
    if student.instances is None or teacher.instances is None:
        return loss
    logits = student.centre_logits[:, : class_count - 1].float()
    heat = teacher.centre_logits.float().sigmoid()
    if logits.shape != heat.shape:  # one of them has a class-agnostic heatmap
        logits, heat = logits.amax(1, keepdim=True), heat.amax(1, keepdim=True)
    foreground = 1 - teacher_logits.softmax(1)[:, :1]
    loss = loss + CENTRE_WEIGHT * compute_centre_loss(logits, heat, 1 + foreground)
    offsets = teacher.instances[:, 1:].float() * OFFSET_UNIT
    return loss + compute_offset_loss(student.instances, offsets, foreground)


def compute_output_distillation_loss(prediction: Prediction, teacher_outputs: Tensor) -> Tensor:
    """Return the binary cross-entropy between student and stored teacher margins and centres.

    Args:
        teacher_outputs: Shape (batch, rows, columns, 2 + foreground_class_count): margin, centre
            probability and one-hot class. Cells whose one-hot sums to 0.99 or less are ignored.
    """
    margin, centre, *_ = teacher_outputs.unbind(3)
    logits, one_hot = prediction.logits.float().permute(0, 2, 3, 1), teacher_outputs[..., 2:]
    valid = (one_hot.sum(3) > 0.99).float()
    student_margin = (logits[..., 1:] * one_hot).sum(3) - logits[..., 0]
    cross_entropy = functional.binary_cross_entropy_with_logits
    mask_loss = cross_entropy(student_margin / TEMPERATURE, (margin / TEMPERATURE).sigmoid(), valid)
    centre_loss = cross_entropy(prediction.centre_logits.float().amax(1), centre, valid)
    return MASK_WEIGHT * (TEMPERATURE**2 * mask_loss + CENTRE_WEIGHT * centre_loss)


def compute_feature_distillation_loss(
    features: Tensor, teacher_features: Tensor, mask: Tensor
) -> Tensor:
    """Return the fraction of `teacher_features`' energy that no linear map of `features` explains.

    The map is solved by least squares in each batch, so the network needs no layer for it.
    """
    stride = mask.shape[1] // teacher_features.shape[1]
    foreground = functional.avg_pool2d((mask > 0).float(), stride)
    weights = (1 + FOREGROUND_FEATURE_WEIGHT * foreground) * teacher_features.any(3)
    weights = weights.sqrt().reshape(-1, 1)
    inputs = functional.pad(features.float().permute(0, 2, 3, 1), (0, 1), value=1.0)
    inputs, expected = inputs.flatten(0, 2) * weights, teacher_features.flatten(0, 2) * weights
    with torch.no_grad():
        gram = inputs.T @ inputs
        gram.diagonal().add_(1e-3 * gram.diagonal().mean() + 1e-6)
        projection = torch.linalg.solve(gram, inputs.T @ expected)
    return (inputs @ projection - expected).square().sum() / (expected.square().sum() + 1e-6)
