"""Trained weights with what is needed to rebuild their network. Safetensors holds no code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import nn

from marine_seg_ros.errors import UserError
from marine_seg_ros.inference.model_file import METADATA_KEY, ModelInfo, find_model
from marine_seg_ros.utils.files import write_bytes
from marine_seg_train.networks.multnet_dino import MulTNetDino
from marine_seg_train.networks.multnet_rt import MulTNetRT
from marine_seg_train.networks.registry import build_network

SUFFIX = ".safetensors"
MODEL_FILE = "model.onnx"  # in a run directory
NEW_CLASS_BIAS = (
    -2.0
)  # logits below the other classes, so that a new one starts out predicting nothing


@dataclass(frozen=True)
class TrainedModel:
    network: nn.Module
    options: dict[str, Any]
    info: ModelInfo

    def has_same_class_ids(self, classes: tuple[str, ...]) -> bool:
        """Return whether each of this model's classes has the same id in `classes`."""
        return classes[: len(self.info.classes)] == self.info.classes


def save_weights(path: Path, trained: TrainedModel) -> None:
    # FP16 is precise enough for kernels and matrices, but not for normalization statistics.
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in trained.network.state_dict().items()
    }
    # The tensors include the pretrained weights, so loading must not download them.
    options = {name: value for name, value in trained.options.items() if name != "pretrained"}
    metadata = {METADATA_KEY: trained.info.to_json(), "options": json.dumps(options)}
    write_bytes(path, safetensors.torch.save(tensors, metadata))


def resolve_model_path(name: str | Path) -> Path:
    """As `find_model`, but a run directory resolves to the model in it."""
    return Path(name) / MODEL_FILE if Path(name).is_dir() else find_model(name)


def load_weights(name: str | Path) -> TrainedModel:
    """Load from a run directory, a weights file, the model beside one, or a shipped name."""
    path = resolve_model_path(name).with_suffix(SUFFIX)
    if not path.is_file():
        raise UserError(f"{name} has no weights beside it. Give a run directory, or multnet-rt.")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
        info, options = ModelInfo.from_json(metadata[METADATA_KEY]), json.loads(metadata["options"])
        network = build_network(info.network, len(info.classes), options)
        network.load_state_dict(safetensors.torch.load_file(path))
    except (OSError, SafetensorError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise UserError(f"{path} is not a weights file from `marine-seg train`: {error}") from error
    return TrainedModel(network.eval(), options, info)


def load_initial_weights(
    network: nn.Module, classes: tuple[str, ...], source: TrainedModel
) -> None:
    """Copy `source` into `network`. Head rows are matched to `classes` by name."""
    source_network = source.network
    if isinstance(network, MulTNetDino) and classes != source.info.classes:
        raise UserError(
            f"the starting weights have the classes {source.info.classes} and the data has "
            f"{classes}. Train a multnet-rt on this data first, and --init from that."
        )
    if isinstance(network, MulTNetDino) != isinstance(source_network, MulTNetDino):
        network = getattr(network, "partner", network)
        source_network = getattr(source_network, "partner", source_network)
    if (
        isinstance(network, MulTNetRT)
        and isinstance(source_network, MulTNetRT)
        and network.is_compact
        and not source_network.is_compact
    ):
        network.load_full_encoder(source_network)
        return
    current, state = network.state_dict(), source_network.state_dict()
    for key in current:
        is_centre_head = "centre_classifier." in key
        if not (is_centre_head or key.startswith("classifier.")):
            continue
        rows, first_class_id = current[key].clone(), int(is_centre_head)
        for row, name in enumerate(classes[first_class_id:]):
            if key in state and name in source.info.classes:
                rows[row] = state[key][source.info.classes.index(name) - first_class_id]
            elif key in state and key.endswith("bias"):
                rows[row] = state[key].min() + NEW_CLASS_BIAS
        state[key] = rows
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise UserError(
            f"the starting weights, of a {source.info.network}, don't fit the recipe's network "
            "and options. Change --init."
        ) from error
