"""Helpers shared by the test modules."""

import json
import os
import struct
from pathlib import Path

import cv2
import numpy as np

from marine_seg_ros.cli import main
from marine_seg_ros.perception.segmentation.animal import measure_animal
from marine_seg_ros.perception.segmentation.instance_mask import InstanceMask

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("MARINE_SEG_DATA", ROOT.parent / "shared" / "data"))


def run_cli(*arguments):
    return main([str(argument) for argument in arguments])


def read_json(path):
    return json.loads(path.read_text())


def read_targets_jsonl(output_directory):
    lines = (output_directory / "targets.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def make_animal(mask, class_id=1, score=0.9, image_size=None):
    return measure_animal(InstanceMask.from_full_mask(mask, image_size), class_id, score)


def draw_ellipse(center, axes=(20, 20), degrees=0, size=(640, 480)):
    mask = np.zeros(size[::-1], np.uint8)
    return cv2.ellipse(mask, tuple(map(round, center)), axes, degrees, 0, 360, 1, -1)


def encode_color_formats(bgr):
    """Return each ROS encoding's samples, built independently of the decoder under test."""
    blue, green, red = cv2.split(bgr)
    planes = {"b": blue, "g": green, "r": red, "a": np.full_like(blue, 255)}
    samples_8_bit = {
        name: np.dstack([planes[c] for c in name]) for name in ("bgr", "rgb", "bgra", "rgba")
    }
    for pattern in ("rggb", "bggr", "gbrg", "grbg"):
        mosaic = samples_8_bit[f"bayer_{pattern}"] = np.empty_like(blue)
        for (row, column), color in zip(np.ndindex(2, 2), pattern, strict=True):
            mosaic[row::2, column::2] = planes[color][row::2, column::2]
    encoded = {f"{name}8": pixels for name, pixels in samples_8_bit.items()}
    encoded |= {
        f"{name}16": pixels.astype(np.uint16) * 256 + 128 for name, pixels in samples_8_bit.items()
    }
    luma, chroma = np.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), [len(bgr)])
    u, v = chroma.reshape(2, len(bgr) // 2, -1)
    uv, vu = np.dstack([u, v]).reshape(len(u), -1), np.dstack([v, u]).reshape(len(u), -1)
    encoded |= {"nv12": np.vstack([luma, uv]), "nv21": np.vstack([luma, vu])}
    encoded["yuv422"] = np.dstack([uv.repeat(2, axis=0), luma])
    encoded["yuv422_yuy2"] = np.dstack([luma, uv.repeat(2, axis=0)])
    return encoded


def make_image_fields(encoding, samples, padding=0, big_endian=False):
    rows = samples.astype(samples.dtype.newbyteorder(">" if big_endian else "<"))
    rows = np.pad(rows.reshape(len(rows), -1).view(np.uint8), ((0, 0), (0, padding)))
    return {
        "height": len(rows) * 2 // 3 if encoding.startswith("nv") else len(rows),
        "width": samples.shape[1],
        "encoding": encoding,
        "is_bigendian": int(big_endian),
        "step": rows.shape[1],
        "data": rows.ravel(),
    }


def compute_foreground_iou(first, second):
    """Return the IoU of the non-background pixels of two class masks."""
    return ((first == second) & (first > 0)).sum() / ((first > 0) | (second > 0)).sum()


def make_compressed_depth_fields(metres, encoding):
    """Return a CompressedImage's fields as image_transport writes them, at its default settings."""
    scale = 100 * 101
    offset = 1 - scale / 10
    stored = metres * 1000 if encoding == "16UC1" else scale / np.maximum(metres, 0.2) + offset
    png = cv2.imencode(".png", (stored.round() * (metres > 0)).astype(np.uint16))[1]
    data = np.frombuffer(struct.pack("<iff", 0, scale, offset) + png.tobytes(), np.uint8)
    return {"format": f"{encoding}; compressedDepth png", "data": data}
