"""The peers: Ultralytics YOLO26n, for semantic and for instance segmentation."""

import os
from pathlib import Path
from typing import Any

PEERS = {"yolo26n-sem": "semantic", "yolo26n-seg": "segment"}


def get_weights_path(weights_directory: Path, name: str) -> Path:
    return weights_directory / f"{name}-trained.pt"


def load_model(source: object, task: str) -> Any:
    # Offline mode disables analytics, update checks and font downloads.
    os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false"}
    from ultralytics import YOLO

    return YOLO(str(source), task=task)


def create_untrained_model(name: str, class_count: int) -> Any:
    """Return a peer with `class_count` classes: the default 19 or 80 would make it slower."""
    peer = load_model(f"{name}.yaml", PEERS[name])
    default_model = peer.model
    peer.model = type(default_model)(default_model.yaml, nc=class_count, verbose=False)
    peer.model.args, peer.model.task = default_model.args, default_model.task
    return peer
