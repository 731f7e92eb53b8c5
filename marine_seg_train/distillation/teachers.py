"""The teachers that a recipe asks for, and whether each runs on every batch or once per image."""

from dataclasses import dataclass

import torch
from torch import nn

from marine_seg_ros.errors import UserError
from marine_seg_ros.inference.model_file import Model, load_model
from marine_seg_train.data.sample_cache import DistillationTarget, SampleCache
from marine_seg_train.distillation.stored_targets import (
    FeatureExtractor,
    load_feature_extractor,
    store_teacher_features,
    store_teacher_outputs,
)
from marine_seg_train.networks.weights_file import (
    SUFFIX,
    TrainedModel,
    load_weights,
    resolve_model_path,
)
from marine_seg_train.recipe import Recipe


@dataclass(frozen=True)
class Teachers:
    online: list[tuple[float, nn.Module]]  # loss weight and network; these run on every batch
    offline_model: Model | None
    feature_extractor: FeatureExtractor | None

    def store_targets(self, cache: SampleCache) -> list[DistillationTarget]:
        """Run the offline teachers on every image, and return the names of what was stored."""
        names: list[DistillationTarget] = []
        if self.feature_extractor:
            store_teacher_features(cache, self.feature_extractor)
            names.append("teacher_features")
        if self.offline_model:
            store_teacher_outputs(cache, self.offline_model)
            names.append("teacher_outputs")
        return names


def load_teachers(
    recipe: Recipe, classes: tuple[str, ...], initial: TrainedModel | None, device: torch.device
) -> Teachers:
    """`recipe.teacher` runs on every batch if there is a GPU and it has a weights file."""
    online, offline_model = [], None
    is_same_network = initial is not None and initial.info.network == recipe.network
    if initial and recipe.retain and is_same_network and initial.has_same_class_ids(classes):
        online.append((recipe.retain, initial.network.to(device)))
    if recipe.teacher:
        path = resolve_model_path(recipe.teacher)
        if device.type == "cuda" and path.with_suffix(SUFFIX).is_file():
            teacher = load_weights(recipe.teacher)
            online.append((1.0, teacher.network.to(device)))
            teacher_classes = teacher.info.classes
        else:
            offline_model = load_model(path)
            teacher_classes = offline_model.info.classes
        if teacher_classes != classes:
            raise UserError(
                f"the teacher {recipe.teacher} has the classes {teacher_classes}; expected "
                f"{classes}. Train a teacher on this data first."
            )
    return Teachers(
        online, offline_model, load_feature_extractor(device) if recipe.distil else None
    )
