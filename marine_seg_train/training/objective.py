"""The total loss of one batch: the supervised loss and each distillation loss of the recipe."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from marine_seg_train.devices import create_autocast
from marine_seg_train.distillation.losses import (
    compute_feature_distillation_loss,
    compute_online_distillation_loss,
    compute_output_distillation_loss,
)
from marine_seg_train.losses import compute_supervised_loss
from marine_seg_train.networks.modules.layers import Prediction
from marine_seg_train.networks.normalization import normalize_images
from marine_seg_train.recipe import Recipe

# "images", "mask", "instance_targets", the stored distillation targets and the teachers' outputs.
Batch = dict[str, Tensor]
TEACHER_FIELDS = ("logits", "instances", "class_centres")  # of `Prediction`


@dataclass(frozen=True)
class Objective:
    recipe: Recipe
    online_teachers: list[tuple[float, nn.Module]] = field(default_factory=list)  # with weights
    unlabelled_class_ids: list[int] = field(default_factory=list)

    @torch.no_grad()
    def create_batch(
        self, pixels: Tensor, mask: Tensor, instance_targets: Tensor, stored_targets: Batch
    ) -> Batch:
        """Normalize collated `TrainingDataset` items, and run the online teachers on them."""
        images = normalize_images(pixels).contiguous(memory_format=torch.channels_last)
        batch = {"images": images, "mask": mask, "instance_targets": instance_targets}
        for index, (_, teacher) in enumerate(self.online_teachers):
            with create_autocast(images.device):
                outputs = teacher(images)._asdict()
            batch |= {f"{n}{index}": outputs[n] for n in TEACHER_FIELDS if outputs[n] is not None}
        return batch | stored_targets

    def compute_loss(self, network: nn.Module, batch: Batch) -> Tensor:
        with create_autocast(batch["images"].device):
            prediction = network(batch["images"])
        loss = compute_supervised_loss(
            prediction,
            batch["mask"],
            batch["instance_targets"],
            self.recipe.loss,
            self.unlabelled_class_ids,
        )
        for index, (weight, _) in enumerate(self.online_teachers):
            logits, instances, class_centres = (f"{name}{index}" for name in TEACHER_FIELDS)
            teacher_output = Prediction(
                batch[logits], batch.get(instances), class_centres=batch.get(class_centres)
            )
            loss = loss + weight * compute_online_distillation_loss(prediction, teacher_output)
        if "teacher_features" in batch:
            loss = loss + self.recipe.distil * compute_feature_distillation_loss(
                prediction.features, batch["teacher_features"], batch["mask"]
            )
        if "teacher_outputs" in batch:
            loss = loss + compute_output_distillation_loss(prediction, batch["teacher_outputs"])
        return loss
