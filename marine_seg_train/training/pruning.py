"""Pruning `multnet-rt`: dropping the channels that the loss depends on least."""

import torch
from torch.utils.data import DataLoader

from marine_seg_train.data.training_dataset import TrainingDataset
from marine_seg_train.losses import compute_supervised_loss
from marine_seg_train.networks.modules.channel_pruning import get_last_inner_norm, keep_channels
from marine_seg_train.networks.multnet_rt import MulTNetRT
from marine_seg_train.networks.normalization import normalize_images

SAMPLE_COUNT, BATCH_SIZE = 400, 4
CHANNEL_MULTIPLE = 32  # channels; runtimes pad to this anyway


def prune_network(
    network: MulTNetRT, dataset: TrainingDataset, fractions: tuple[float, float]
) -> None:
    """Remove a fraction of each block's inner channels, in the stages at strides 16 and 32."""
    stages = zip(network.inverted_stages, fractions, strict=True)
    block_fractions = {block: fraction for stage, fraction in stages for block in stage.children()}
    importance = {
        block: torch.zeros_like(get_last_inner_norm(block).bias) for block in block_fractions
    }
    network.eval()
    for pixels, mask, instances, _ in DataLoader(dataset, BATCH_SIZE, sampler=range(SAMPLE_COUNT)):
        compute_supervised_loss(
            network(normalize_images(pixels)), mask, instances, dataset.recipe.loss
        ).backward()
        for block, total in importance.items():
            norm = get_last_inner_norm(block)
            # To first order, the change in the loss if the channel were zero.
            total += (norm.weight * norm.weight.grad + norm.bias * norm.bias.grad).detach() ** 2
        network.zero_grad()
    for block, total in importance.items():
        count = CHANNEL_MULTIPLE * max(
            1, round(len(total) * (1 - block_fractions[block]) / CHANNEL_MULTIPLE)
        )
        keep_channels(block, total.topk(count).indices.sort().values)
