import numpy as np
import torch

from marine_seg_train.data.instance_targets import create_instance_targets
from marine_seg_train.losses import compute_supervised_loss
from marine_seg_train.networks.modules.layers import Prediction


def compute_gradients(mask, logits, unlabelled_class_ids=()):
    """Return the gradients of the class logits and of the class centre logits."""
    centres = torch.full((1, 2, 16, 16), -3.0, requires_grad=True)
    prediction = Prediction(
        logits.requires_grad_(), torch.zeros(1, 3, 16, 16), class_centres=centres
    )
    targets = torch.tensor(create_instance_targets(mask.astype(np.uint16)))[None]
    loss = compute_supervised_loss(
        prediction, torch.tensor(mask)[None], targets, "ce", unlabelled_class_ids
    )
    return [gradient[0] for gradient in torch.autograd.grad(loss, (logits, centres))]


def test_supervised_loss_does_not_suppress_a_class_that_the_data_lacks():
    mask, logits = np.zeros((64, 64), np.uint8), torch.zeros(1, 3, 16, 16)
    logits[:, 1] = 12
    assert compute_gradients(mask, logits)[0][1].sum() > 0.9
    logit_gradient, centre_gradient = compute_gradients(mask, logits, [1])
    assert logit_gradient.abs().sum() < 1e-3 and not centre_gradient[0].any()


def test_supervised_loss_does_not_let_a_large_instance_outweigh_a_small_one():
    mask = np.zeros((64, 64), np.uint8)
    mask[4:16, 4:16], mask[24:60, 24:60] = 1, 2
    small, large = compute_gradients(mask, torch.zeros(1, 3, 16, 16))[1].clamp(max=0).sum((1, 2))
    assert 1 <= small / large < 4  # the areas differ by a factor of 9
