"""A peer exported to OpenVINO, and its predictions as masks and targets that we can score."""

import hashlib
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import yolo
from benchmarks.peer_dataset import convert_datasets
from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.datasets.ground_truth import create_ground_truth_from_mask
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.perception.segmentation.animal import Animal, measure_animal
from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask
from marine_seg_ros.utils.files import write_atomically

# Ultralytics' export arguments. OpenVINO runs the float model in BF16 on a CPU that has it.
EXPORTS: dict[str, dict[str, Any]] = {
    "openvino": {"format": "openvino"},
    "openvino int8": {"format": "openvino", "quantize": 8, "fraction": 0.4},
}
MIN_CONFIDENCE, DEFAULT_CONFIDENCE = 0.05, 0.25
FULL_SCORE_AREA = 2500  # pixels: a semantic component of this area or more has score 1
Prediction = tuple[np.ndarray, list[Animal]]  # class mask, and candidates by descending score


class PeerModel:
    def __init__(
        self, name: str, export: str, weights_directory: Path, data: Path, input_size: Size
    ) -> None:
        """Export the peer, unless `weights_directory` has a cached export of the same weights."""
        self.task, self.input_size = yolo.PEERS[name], input_size
        weights_path = yolo.get_weights_path(weights_directory, name)
        self.is_trained = weights_path.exists()
        key = hashlib.sha256(weights_path.read_bytes() if self.is_trained else b"")
        key.update(repr((EXPORTS[export], input_size, data.resolve())).encode())
        key.update((version("ultralytics") + version("openvino")).encode())
        self.cache_directory = weights_directory / "exports" / f"{name}-{key.hexdigest()[:12]}"
        if not self.cache_directory.exists():
            with write_atomically(self.cache_directory) as temporary_directory:
                temporary_directory.mkdir()
                source = temporary_directory / f"{name}.pt"
                if self.is_trained:
                    shutil.copyfile(weights_path, source)
                else:
                    yolo.create_untrained_model(name, len(MARINE_CLASSES)).save(source)
                calibration_data = convert_datasets([data], weights_directory, worker_count=2)
                yolo.load_model(source, self.task).export(
                    imgsz=input_size[::-1], data=str(calibration_data), **EXPORTS[export]
                )
        self._model = yolo.load_model(next(self.cache_directory.glob("*_model")), self.task)

    def predict(self, image: np.ndarray) -> Any:
        """The timed call, with Ultralytics' defaults."""
        return self._predict(image, conf=DEFAULT_CONFIDENCE, retina_masks=False)

    def predict_candidates(self, frame: Frame) -> Prediction:
        """Not timed. A semantic peer's candidates are connected components, scored by area."""
        if self.task == "semantic":
            mask = np.asarray(self.predict(frame.pixels).semantic_mask.data, np.uint8)
            components = create_ground_truth_from_mask(mask)
            scores = np.sqrt(np.bincount(components.instances.ravel()) / FULL_SCORE_AREA).clip(0, 1)
            candidates = [
                (components.instances == instance_id, animal.class_id, float(scores[instance_id]))
                for instance_id, animal in enumerate(components.animals, 1)
            ]
        else:
            result = self._predict(frame.pixels, conf=MIN_CONFIDENCE, retina_masks=True)
            masks = [] if result.masks is None else result.masks.data.numpy() > 0
            boxes, mask = result.boxes, np.zeros(frame.size[::-1], np.uint8)
            candidates = list(
                zip(masks, boxes.cls.int().tolist(), boxes.conf.tolist(), strict=True)
            )
            for pixels, class_id, score in reversed(candidates):
                if score >= DEFAULT_CONFIDENCE:
                    mask[pixels] = class_id
        return mask, [
            measure_animal(InstanceMask.from_full_mask(pixels), class_id, score)
            for pixels, class_id, score in sorted(candidates, key=lambda candidate: -candidate[2])
            if class_id and pixels.any()
        ]

    def _predict(self, image: np.ndarray, **options: object) -> Any:
        return self._model.predict(image, imgsz=self.input_size[::-1], verbose=False, **options)[0]
