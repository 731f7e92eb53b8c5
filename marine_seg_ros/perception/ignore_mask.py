"""The pixels that show the vehicle's own parts, from a file and from `camera/ignore_mask`."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from marine_seg_ros import topics
from marine_seg_ros.errors import FrameDecodeError, UserError
from marine_seg_ros.perception.codecs.image_files import open_image
from marine_seg_ros.perception.codecs.raw_images import view_image_data
from marine_seg_ros.perception.resizing import Size, resize_labels

logger = logging.getLogger(__name__)


def read_ignore_mask(path: str) -> np.ndarray:
    """Return a uint8 array that is 1 where the image file is white and opaque, otherwise 0."""
    try:
        with open_image(Path(path).expanduser().read_bytes()) as image:
            pixels = np.asarray(image.convert("RGBA"))
    except (OSError, FrameDecodeError) as error:
        raise UserError(f"ignore_mask {path} can't be read: {error}") from error
    is_opaque = pixels[..., 3] > pixels[..., 3].max() // 2
    intensities = pixels[..., :3].max(axis=2) * is_opaque
    mask = intensities > intensities.max() // 2  # accepts 0/1 masks, and JPEG ringing
    if mask.all():
        raise UserError(
            f"ignore_mask {path} hides everything; make it black where the view is clear"
        )
    if not mask.any():
        if not is_opaque.all():
            raise UserError(
                f"ignore_mask {path} has only black and transparent pixels; make the vehicle's "
                "parts white"
            )
        logger.warning("ignore_mask %s is all black, so it hides nothing", path)
    return mask.astype(np.uint8)


def join_ignore_masks(file_mask: np.ndarray | None, message: Any, size: Size) -> np.ndarray | None:
    """Return the union of `file_mask` and a mono8 `message`, as 0 or 1 at `size`.

    Either may be None. Raises FrameDecodeError for a bad message, since the frame could otherwise
    give targets on the gripper.
    """
    mask = None if file_mask is None else resize_labels(file_mask, size)
    if message is None:
        return mask
    try:
        if (encoding := getattr(message, "encoding", "compressed")).lower() not in (
            "mono8",
            "8uc1",
        ):
            raise FrameDecodeError(f"the encoding is {encoding!r}; expected mono8")
        samples = view_image_data(message, 1, "u1")[..., 0]
    except FrameDecodeError as error:
        raise FrameDecodeError(f"{topics.IGNORE_MASK}: {error}") from error
    message_mask = (resize_labels(samples, size) > 0).view(np.uint8)
    return message_mask if mask is None else mask | message_mask
