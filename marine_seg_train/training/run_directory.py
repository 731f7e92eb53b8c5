"""A run's output directory: its files, its lock, and what is needed to resume it."""

import hashlib
import io
import json
import pickle
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import distributed

from marine_seg_ros.datasets.dataset import Dataset
from marine_seg_ros.errors import UserError
from marine_seg_ros.utils.files import write_bytes, write_json
from marine_seg_train.devices import get_rank, get_world_size
from marine_seg_train.networks.weights_file import MODEL_FILE
from marine_seg_train.recipe import Recipe

RECORD_FILE, CHECKPOINT_FILE = "run.json", "checkpoint.pt"
WEIGHTS_FILE, REPORT_FILE = "model.safetensors", "training.json"
CHECKPOINT_VERSION = 1
# How a run behaved if its record predates these settings.
_MIGRATED_SETTINGS = {"keep_classes": False, "retain": 0.0, "require_improvement": False}


@dataclass(frozen=True)
class RunRecord:
    recipe: Recipe
    classes: tuple[str, ...]
    image_hash: str


def hash_images(datasets: Sequence[Dataset]) -> str:
    """Return a hash of the images' relative paths and splits."""
    images = [(str(e.image.relative_to(d.root)), e.split) for d in datasets for e in d.entries]
    return hashlib.sha256(repr(images).encode()).hexdigest()


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    @property
    def has_checkpoint(self) -> bool:
        return (self.path / CHECKPOINT_FILE).exists()

    def read_record(self) -> RunRecord:
        try:
            stored = json.loads((self.path / RECORD_FILE).read_bytes())
            recipe = Recipe(**_MIGRATED_SETTINGS | stored["recipe"])
            return RunRecord(recipe, tuple(stored["classes"]), stored["pictures"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UserError(
                f"{self.path / RECORD_FILE} is missing or damaged. Choose another --out."
            ) from error

    def require_writable(self, record: RunRecord) -> None:
        """Raise unless the directory is new, or holds an unfinished run that `record` may use."""
        is_finished = (self.path / REPORT_FILE).exists() and not self.has_checkpoint
        if is_finished or (self.path / MODEL_FILE).exists():
            raise UserError(f"{self.path} holds a finished run. Choose another --out.")
        if (self.path / RECORD_FILE).exists():
            has_weights = self.has_checkpoint or (self.path / WEIGHTS_FILE).exists()
            if has_weights and self.read_record() != record:
                raise UserError(
                    f"{self.path} holds a run with other data or settings. Choose another --out."
                )
        elif self.path.is_file() or any(self.path.glob("[!.]*")):
            raise UserError(f"{self.path} is not empty. Choose another --out.")

    @contextmanager
    def lock(self, record: RunRecord) -> Iterator[Path]:
        """Lock the directory and write `record`. Yields a temporary directory for sample caches."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / f".lock-{get_rank()}", blocking=False).acquire()
        except Timeout as error:
            raise UserError(f"another process is training into {self.path}") from error
        # Inside the run directory, so that resuming removes what a killed run left.
        temporary_directory = self.path / f".pictures-{get_rank()}"
        with lock:
            if get_world_size() > 1:
                distributed.barrier()  # every process has checked the directory before any writes
            if get_rank() == 0:
                stored = {"classes": list(record.classes), "pictures": record.image_hash}
                write_json(
                    self.path / RECORD_FILE,
                    stored | {"recipe": record.recipe.model_dump(mode="json")},
                )
            shutil.rmtree(temporary_directory, ignore_errors=True)
            try:
                yield temporary_directory
            finally:
                shutil.rmtree(temporary_directory, ignore_errors=True)

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        buffer = io.BytesIO()  # torch.save would report a full disk as a RuntimeError
        torch.save(state | {"version": CHECKPOINT_VERSION}, buffer)
        write_bytes(self.path / CHECKPOINT_FILE, buffer.getvalue())

    def load_checkpoint(self) -> dict[str, Any]:
        path = self.path / CHECKPOINT_FILE
        try:
            state = torch.load(path, "cpu", weights_only=True)
            version = state["version"]
        except (RuntimeError, pickle.UnpicklingError, LookupError, EOFError, OSError) as error:
            raise UserError(f"{path} is damaged; remove it to start this run again") from error
        if version != CHECKPOINT_VERSION:
            raise UserError(f"{path} has format version {version}; upgrade marine_seg_ros")
        return state
