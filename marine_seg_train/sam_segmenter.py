"""Box-prompted instance masks from SAM 2.1."""

import importlib
import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch

from marine_seg_ros.datasets.ground_truth import Box
from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.resizing import Size, get_size

# SAM 2.1 was trained at 1024. Half of that costs a quarter of the operations.
CPU_INPUT_SIZE, GPU_INPUT_SIZE = 512, 1024
_FEATURE_STRIDES = (4, 8, 16)
_BOXES_PER_BATCH = 16


class SamSegmenter:
    def __init__(self, model_name: str, input_size: int | None = None) -> None:
        """`input_size` is the side of the network's square input; by default, by device."""
        transformers = importlib.import_module("transformers")
        transformers.logging.set_verbosity_error()
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self.input_size = input_size or (
            GPU_INPUT_SIZE if self._device == "cuda" else CPU_INPUT_SIZE
        )
        try:
            self._image_processor = transformers.Sam2Processor.from_pretrained(
                model_name
            ).image_processor
            config = transformers.Sam2Config.from_pretrained(model_name)
            config.prompt_encoder_config.image_size = self.input_size
            config.vision_config.backbone_feature_sizes = [
                [self.input_size // stride] * 2 for stride in _FEATURE_STRIDES
            ]
            model = transformers.Sam2Model.from_pretrained(
                model_name, config=config, use_safetensors=True
            )
        except (OSError, ValueError) as error:
            raise UserError(
                f"cannot load {model_name}; set --model to a directory that has SAM 2.1. {error}"
            ) from error
        self._model = model.to(self._device)

    @torch.inference_mode()
    def segment_boxes(
        self, pixels: np.ndarray, boxes: Sequence[Box]
    ) -> Iterator[tuple[np.ndarray, tuple[int, int]]]:
        """Yield, for each box, a boolean mask cropped to the box and that crop's (x, y) origin.

        Args:
            pixels: A uint8 BGR image.
        """
        if not boxes:
            return
        image_size = get_size(pixels)
        inputs = self._image_processor(
            images=cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB),
            size={"height": self.input_size, "width": self.input_size},
            return_tensors="pt",
        )
        embeddings = self._model.get_image_embeddings(inputs["pixel_values"].to(self._device))
        for start in range(0, len(boxes), _BOXES_PER_BATCH):
            batch = boxes[start : start + _BOXES_PER_BATCH]
            corners = np.array([(x, y, x + width, y + height) for x, y, width, height in batch])
            prompts = corners * self.input_size / np.tile(image_size, 2)
            output = self._model(
                image_embeddings=embeddings,
                input_boxes=torch.tensor(prompts[None], dtype=torch.float32, device=self._device),
                multimask_output=False,
            )
            for logits, box in zip(output.pred_masks[0, :, 0].cpu().numpy(), batch, strict=True):
                yield upsample_mask_in_box(logits, box, image_size)


def upsample_mask_in_box(
    logits: np.ndarray, box: Box, image_size: Size
) -> tuple[np.ndarray, tuple[int, int]]:
    """Return the mask inside `box` and its origin. Resizing the whole of `logits` is slow at 4K."""
    left, top, width, height = box
    x0, y0 = max(0, math.ceil(left - 1)), max(0, math.ceil(top - 1))
    x1 = min(image_size[0], math.floor(left + width) + 1)
    y1 = min(image_size[1], math.floor(top + height) + 1)
    if x1 <= x0 or y1 <= y0:
        return np.zeros((0, 0), bool), (0, 0)
    x_scale, y_scale = logits.shape[1] / image_size[0], logits.shape[0] / image_size[1]
    crop_to_logits = np.array(
        [[x_scale, 0, (x0 + 0.5) * x_scale - 0.5], [0, y_scale, (y0 + 0.5) * y_scale - 0.5]]
    )
    cropped_logits = cv2.warpAffine(
        logits,
        crop_to_logits,
        (x1 - x0, y1 - y0),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cropped_logits > 0, (x0, y0)
