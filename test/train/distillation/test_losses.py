import torch

from marine_seg_train.distillation.losses import (
    compute_feature_distillation_loss,
    compute_online_distillation_loss,
    compute_output_distillation_loss,
)
from marine_seg_train.networks.modules.layers import Prediction


def test_output_distillation_loss_is_minimal_at_the_teachers_output_and_skips_empty_cells():
    torch.manual_seed(0)
    logits, instances = torch.randn(2, 4, 8, 8), torch.randn(2, 3, 8, 8)
    best_logit, class_index = logits[:, 1:].max(dim=1)
    maps = torch.stack([best_logit - logits[:, 0], instances[:, 0].sigmoid()], 3)
    teacher_outputs = torch.cat([maps, torch.eye(3)[class_index]], 3)
    teacher_outputs[:, :3] = 0

    def compute_gradient_norms(noise):
        outputs = [(t + noise * torch.randn_like(t)).requires_grad_() for t in (logits, instances)]
        loss = compute_output_distillation_loss(Prediction(*outputs), teacher_outputs)
        return torch.cat(torch.autograd.grad(loss, outputs), 1).abs().sum(1)

    assert compute_gradient_norms(0).max() < 1e-6
    assert compute_gradient_norms(1)[:, 3:].min() > 0 and not compute_gradient_norms(1)[:, :3].any()


def test_online_distillation_loss_lets_a_new_class_replace_only_the_background():
    torch.manual_seed(0)
    logits, instances, centres = (torch.randn(2, channels, 8, 8) for channels in (3, 3, 2))
    teacher = Prediction(logits, instances, class_centres=centres)

    def compute_loss(replaced_class_id):
        student_logits = torch.cat([logits, logits[:, replaced_class_id, None]], 1)
        student_logits[:, replaced_class_id] = -30
        student = Prediction(student_logits, instances, class_centres=centres[:, [0, 1, 1]])
        return compute_online_distillation_loss(student, teacher)

    assert compute_loss(0).abs() < 1e-4 and compute_loss(1) > 1


def test_feature_distillation_loss_is_the_residual_of_a_linear_map():
    torch.manual_seed(0)
    features, mask = torch.randn(2, 8, 16, 16), torch.zeros(2, 256, 256)
    linear = features.permute(0, 2, 3, 1) @ torch.randn(8, 4) + 1
    linear[:, :5] = 0
    assert compute_feature_distillation_loss(features, linear, mask) < 0.01
    assert compute_feature_distillation_loss(features, torch.randn_like(linear), mask) > 0.9
    assert compute_feature_distillation_loss(features, torch.zeros_like(linear), mask) == 0
