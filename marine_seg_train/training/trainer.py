"""The optimization loop, on one device or many."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader

from marine_seg_ros.errors import UserError
from marine_seg_train.data.training_dataset import TrainingDataset
from marine_seg_train.devices import get_autocast_dtype, get_rank, get_world_size
from marine_seg_train.training.cuda_graph import GraphedFunction
from marine_seg_train.training.objective import Batch, Objective
from marine_seg_train.training.optimizers import create_optimizers

WARM_UP_FRACTION = 0.03
AVERAGING_INTERVAL = 4  # steps
MAX_FIRST_STEP_S = 1.0  # the most that the first step takes from the time budget
REPEAT_INTERVAL = 32  # new batches between two uses of one batch
GradientFunction = Callable[[Batch], Tensor]


def repeat_items[T](items: Iterable[T], count: int, interval: int = REPEAT_INTERVAL) -> Iterator[T]:
    """Yield each item up to `count` times, with `interval` new items from one use to the next."""
    recent: deque[T] = deque(maxlen=(count - 1) * interval + 1)
    for item in items:
        recent.appendleft(item)
        yield from list(recent)[::interval]


class Trainer:
    def __init__(
        self,
        network: nn.Module,
        dataset: TrainingDataset,
        objective: Objective,
        device: torch.device,
    ) -> None:
        self.network, self.dataset, self.device = network.to(device), dataset, device
        self.objective, self.recipe = objective, objective.recipe
        self.averaged = AveragedModel(
            self.network, multi_avg_fn=self._update_average, use_buffers=True
        )
        self.optimizers = create_optimizers(self.network, self.recipe)
        uses_fp16 = get_autocast_dtype(device) == torch.float16
        self._scaler = torch.amp.GradScaler(device.type, enabled=uses_fp16)
        self.sample_count = 0  # over all processes
        self.seconds = self.loading_seconds = 0.0
        self.history: list[dict[str, float]] = []  # one row for each validation

    @property
    def progress(self) -> float:
        by_samples = self.sample_count / (self.recipe.epochs * len(self.dataset.cache))
        by_time = self.seconds / (60 * self.recipe.minutes) if self.recipe.minutes else 0.0
        return min(1.0, max(by_samples, by_time))

    def iter_steps(self, worker_count: int) -> Iterator[float]:
        """Train to the end, yielding each step's loss. The caller's time counts as training."""
        network = self.network.train()
        if self.recipe.init and self.recipe.retain:
            # One site's batch statistics would replace those of every site that `init` saw.
            for module in network.modules():
                if isinstance(module, nn.BatchNorm2d) and module.num_batches_tracked:
                    module.eval()
        if get_world_size() > 1:
            network = nn.parallel.DistributedDataParallel(network)
        compute_gradients: GradientFunction = partial(self._compute_gradients, network)
        if self.recipe.cuda_graph and self.device.type == "cuda":
            compute_gradients = GraphedFunction(compute_gradients)
        step_start = time.monotonic()
        for batch in repeat_items(self._iter_batches(worker_count), self.recipe.batch_repeats):
            if self.progress >= 1:
                return
            loss = self._run_step(compute_gradients, batch)
            self.sample_count += self.recipe.batch_size * get_world_size()
            now = time.monotonic()
            # Autotuning takes many seconds, and would skip the warm-up.
            if not self.seconds:
                step_start = max(step_start, now - MAX_FIRST_STEP_S)
            loss, elapsed = self._average_over_processes(loss, now - step_start)
            if not math.isfinite(loss):
                raise UserError(f"the loss is {loss}; start a run with a lower learning rate")
            self.seconds, step_start = self.seconds + elapsed, now
            yield loss

    def get_state(self) -> dict[str, Any]:
        state = {name: component.state_dict() for name, component in self._get_components().items()}
        counters = [self.sample_count, self.seconds, self.loading_seconds, self.history]
        return state | {"counters": counters}

    def restore_state(self, state: dict[str, Any]) -> None:
        for name, component in self._get_components().items():
            component.load_state_dict(state[name])
        self.sample_count, self.seconds, self.loading_seconds, self.history = state["counters"]

    def _get_components(self) -> dict[str, Any]:
        return {
            "network": self.network,
            "averaged": self.averaged,
            **self.optimizers,
            "scaler": self._scaler,
        }

    def _iter_batches(self, worker_count: int) -> Iterator[Batch]:
        loader = DataLoader(
            self.dataset,
            batch_sampler=self._iter_batch_indices(self.sample_count),
            num_workers=worker_count,
            multiprocessing_context="fork" if worker_count else None,
            pin_memory=self.device.type == "cuda",
        )
        to_device = partial(Tensor.to, device=self.device, non_blocking=True)
        loading_start = time.monotonic()
        for *tensors, stored_targets in loader:
            self.loading_seconds += time.monotonic() - loading_start
            pixels, mask, instance_targets = map(to_device, tensors)
            stored_targets = {name: to_device(grid) for name, grid in stored_targets.items()}
            yield self.objective.create_batch(pixels, mask, instance_targets, stored_targets)
            loading_start = time.monotonic()

    def _iter_batch_indices(self, start: int) -> Iterator[list[int]]:
        size = self.recipe.batch_size
        for first in range(start + get_rank() * size, 1 << 62, size * get_world_size()):
            yield list(range(first, first + size))

    def _average_over_processes(self, *values: float) -> list[float]:
        """All processes use the same elapsed time, so that they stop at the same step."""
        if get_world_size() == 1:
            return list(values)
        total = torch.tensor(values, device=self.device)
        distributed.all_reduce(total)
        return (total / get_world_size()).tolist()

    def _compute_gradients(self, network: nn.Module, batch: Batch) -> Tensor:
        loss = self.objective.compute_loss(network, batch)
        network.zero_grad()
        self._scaler.scale(loss).backward()
        return loss.detach()

    def _run_step(self, compute_gradients: GradientFunction, batch: Batch) -> float:
        torch.manual_seed(self.recipe.seed + self.sample_count + get_rank())  # for dropout
        loss, learning_rate = compute_gradients(batch), self._compute_learning_rate()
        for optimizer in self.optimizers.values():
            self._scaler.unscale_(optimizer)
            # One norm for all optimizers would spread a NaN that the scaler has found in only one.
            parameters = [p for group in optimizer.param_groups for p in group["params"]]
            nn.utils.clip_grad_norm_(parameters, 5.0, foreach=True)
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * group.get("scale", 1.0)
            self._scaler.step(optimizer)
        self._scaler.update()
        step = self.sample_count // (self.recipe.batch_size * get_world_size())
        if step % AVERAGING_INTERVAL == 0 or step < 100 or not self.recipe.average:
            self.averaged.update_parameters(self.network)
        return loss.item()

    def _compute_learning_rate(self) -> float:
        if self.recipe.schedule == "constant":
            return self.recipe.learning_rate
        warm_up = min(1.0, 0.05 + self.progress / WARM_UP_FRACTION)
        cosine = 0.505 + 0.495 * math.cos(math.pi * self.progress)
        return self.recipe.learning_rate * warm_up * cosine

    def _update_average(self, averaged: Any, current: Any, count: Tensor | int) -> None:
        # The decay rises with the update count, so that a short run's average keeps up.
        decay = min(self.recipe.average**AVERAGING_INTERVAL, int(count) / (int(count) + 20))
        if averaged[0].is_floating_point():
            torch._foreach_lerp_(averaged, current, 1 - decay)
        else:
            torch._foreach_copy_(averaged, current)
