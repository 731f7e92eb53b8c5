"""Distillation targets that are computed once for each training image and stored in the cache."""

from collections.abc import Callable
from contextlib import closing

import cv2
import numpy as np
import torch
from scipy.linalg import eigh
from tqdm import tqdm

from marine_seg_ros.errors import UserError
from marine_seg_ros.inference.model_file import Model
from marine_seg_ros.inference.model_runner import ModelRunner
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.segmentation.output_maps import CENTRE, CLASS_ID, MARGIN
from marine_seg_ros.perception.segmentation.segmenter import Segmenter
from marine_seg_train.data.sample_cache import SampleCache
from marine_seg_train.devices import get_autocast_dtype
from marine_seg_train.networks.modules.dinov2 import PATCH, DINOv2
from marine_seg_train.networks.normalization import normalize_images

FEATURE_LAYERS = (9, 12)  # the last layer alone has lost some spatial detail
GRID_SIZE = (32, 24)  # patches
COMPONENT_COUNT = 32
RIDGE = 3.0  # suppresses directions of low variance, which are mostly noise
BASIS_IMAGE_COUNT = 150

FeatureExtractor = Callable[[np.ndarray], np.ndarray]  # BGR pixels to (patches, features)


def load_feature_extractor(device: torch.device) -> FeatureExtractor:
    dtype = get_autocast_dtype(device) or torch.float32
    model = DINOv2(pretrained=True).to(device, dtype).eval()

    @torch.inference_mode()
    def extract_features(pixels: np.ndarray) -> np.ndarray:
        size = GRID_SIZE[0] * PATCH, GRID_SIZE[1] * PATCH
        images = torch.tensor(cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)[None])
        states = model(normalize_images(images.to(device)).to(dtype))
        patches = [model.layernorm(states[layer])[0] for layer in FEATURE_LAYERS]
        features = torch.cat(patches, 1).float().cpu().numpy()
        return features - features.mean(axis=0)  # a crop can't predict the whole image's mean

    return extract_features


def store_teacher_features(cache: SampleCache, extract_features: FeatureExtractor) -> None:
    """Store each image's features, projected on the directions that best separate animals."""
    stride = 1 + len(cache) // BASIS_IMAGE_COUNT
    basis_samples = [cache[index].rasterize_boxes() for index in range(0, len(cache), stride)]
    basis_features = np.stack([extract_features(sample.pixels) for sample in basis_samples])
    positional_mean = basis_features.mean(axis=0)  # the strongest features encode only position
    centered = (basis_features - positional_mean).reshape(-1, basis_features.shape[2])
    foreground = np.concatenate([_compute_foreground_fractions(s.instances) for s in basis_samples])
    foreground_covariance = (centered.T * foreground) @ centered / max(foreground.sum(), 1)
    covariance = centered.T @ centered / len(centered)
    covariance += RIDGE * covariance.diagonal().mean() * np.eye(len(covariance))
    basis = eigh(foreground_covariance, covariance)[1][:, -COMPONENT_COUNT:]
    for index in tqdm(range(len(cache)), desc="teacher", disable=None):
        is_computed = index % stride == 0
        features = (
            basis_features[index // stride]
            if is_computed
            else extract_features(cache[index].pixels)
        )
        grid = ((features - positional_mean) @ basis).reshape(*GRID_SIZE[::-1], -1)
        cache.save_distillation_target(index, "teacher_features", grid)


def store_teacher_outputs(cache: SampleCache, model: Model) -> None:
    """Store each image's margins, centre heatmap and one-hot foreground class."""
    info = model.info
    with closing(ModelRunner(model)) as runner:
        teacher = Segmenter(runner, runner.input_size, runner.calibration)
        for index, sample in enumerate(tqdm(cache, desc="teacher", disable=None)):
            maps = teacher.infer(teacher.preprocess_image(Frame.of(sample.pixels)))
            if len(maps) <= CENTRE:
                raise UserError(
                    f"a {info.network} has no centre heatmap; use a multnet-dino teacher"
                )
            one_hot = maps[CLASS_ID, ..., None] == np.arange(1, len(info.classes))
            grid = np.dstack([maps[MARGIN], maps[CENTRE], one_hot])
            cache.save_distillation_target(index, "teacher_outputs", grid)


def _compute_foreground_fractions(instances: np.ndarray) -> np.ndarray:
    return cv2.resize((instances > 0).astype("f4"), GRID_SIZE, interpolation=cv2.INTER_AREA).ravel()
