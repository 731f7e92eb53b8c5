"""Frame in, targets out. The node, every command and the benchmarks call this."""

from dataclasses import replace
from threading import Lock
from time import monotonic

import cv2

from marine_seg_ros import topics
from marine_seg_ros.class_names import normalize_class_name
from marine_seg_ros.errors import UserError
from marine_seg_ros.inference.model_file import load_model
from marine_seg_ros.inference.model_runner import ModelRunner
from marine_seg_ros.perception.decoding import Frame
from marine_seg_ros.perception.grasping.obstacles import Obstacles
from marine_seg_ros.perception.harvester import Harvester
from marine_seg_ros.perception.ignore_mask import join_ignore_masks, read_ignore_mask
from marine_seg_ros.perception.localization.range_context import RangeContext, RangeContextBuilder
from marine_seg_ros.perception.localization.sensor_buffer import SensorBuffer
from marine_seg_ros.perception.resizing import Size, get_size
from marine_seg_ros.perception.result import Result
from marine_seg_ros.perception.segmentation.output_maps import MARGIN
from marine_seg_ros.perception.segmentation.segmenter import Segmenter
from marine_seg_ros.perception.tracking.tracker import LOW_SCORE_RATIO, TrackerConfig
from marine_seg_ros.perception.visibility import (
    FROZEN_REPEAT_COUNT,
    BlindReason,
    RepeatDetector,
    create_gray_thumbnail,
    detect_exposure_failure,
)
from marine_seg_ros.settings import Settings
from marine_seg_ros.utils.timing import StageTimer


class Pipeline:
    def __init__(
        self, settings: Settings | None = None, harvester: Harvester | None = None
    ) -> None:
        """Pass an earlier pipeline's `harvester` to continue its map and its sequence of ids."""
        settings = settings or Settings()
        # OpenCV's images are small here, and its idle threads would spin on the network's cores.
        cv2.setNumThreads(1)
        self.model = load_model(settings.model)
        self.classes = self.model.info.classes
        self.configure(settings)
        self.runner = ModelRunner(
            self.model, settings.backend, settings.precision, settings.threads, settings.input_size
        )
        self.segmenter = self._create_segmenter()
        self.harvester, self.sensors = harvester or Harvester(), SensorBuffer()
        self.harvester.set_classes(self.classes)
        self.tracker = self.harvester.tracker
        self._context_builder = RangeContextBuilder(self.sensors)
        self._command_lock = Lock()  # keeps commands in order when two threads apply them
        self._repeats = RepeatDetector()
        self._original_context = RangeContext()  # of the first of a run of identical frames

    @property
    def input_size(self) -> Size:
        return self.segmenter.input_size

    @property
    def threshold(self) -> float:
        threshold = self.settings.score_threshold
        return self.segmenter.calibration.threshold if threshold is None else threshold

    def configure(self, settings: Settings) -> None:
        """Apply new live settings, or raise UserError and keep the old ones."""
        class_ids = {
            normalize_class_name(name): class_id
            for class_id, name in enumerate(self.classes[1:], 1)
        }
        names = {name: normalize_class_name(name) for name in settings.classes}
        if unknown_names := [name for name in names if names[name] not in class_ids]:
            raise UserError(
                f"classes has {unknown_names}, but the model has {list(self.classes[1:])}"
            )
        self._file_mask = read_ignore_mask(settings.ignore_mask) if settings.ignore_mask else None
        self._enabled_class_ids = {class_ids[name] for name in names.values() or class_ids}
        self.settings = settings

    def process(
        self,
        frame: Frame,
        time: float | None = None,
        frame_id: str = "",
        arrival_time: float | None = None,
    ) -> Result:
        """Segment, track and localize the animals in `frame`.

        Args:
            time: The image's stamp in seconds. Without one, the frame is independent of the others.
            frame_id: The image's TF frame. Default: CameraInfo's.
            arrival_time: For a live image, `time.monotonic()` at its arrival. Late sensor messages
                are then waited for, until `sensor_wait` seconds after it.
        """
        settings, threshold = self.settings, self.threshold
        self.apply_commands()
        stage_durations_ms: dict[str, float] = {}
        timer = StageTimer(stage_durations_ms)
        resized_image = self.segmenter.preprocess_image(frame)
        thumbnail = create_gray_thumbnail(resized_image)
        self._repeats.add_frame(thumbnail, time)
        result = Result(
            repeat_count=self._repeats.repeat_count, stage_durations_ms=stage_durations_ms
        )
        blind = detect_exposure_failure(thumbnail)
        timer.record_stage("prepare")
        if blind or self._repeats.is_duplicate:
            return replace(result, blind=blind or BlindReason.DUPLICATE)

        maps = self.segmenter.infer(resized_image)
        timer.record_stage("network")
        if arrival_time is not None and time is not None:
            timeout = arrival_time + settings.sensor_wait - monotonic()
            frame_id = self._context_builder.resolve_frame_id(frame_id)
            self.sensors.wait_for_inputs(frame_id, time, settings.sensor_wait, timeout)
            timer.record_stage("sensor_wait")
        context, is_frozen = self._build_context(frame.size, time or 0.0, frame_id, settings)
        result = replace(
            result,
            range_sources=tuple(context.ranges),
            range_warnings=context.warnings,
            has_camera_pose=context.camera_pose is not None,
            transform_warnings=context.transform_warnings,
        )
        ignore_mask = join_ignore_masks(
            self._file_mask,
            self.sensors.get_nearest_message(topics.IGNORE_MASK, time or 0.0),
            get_size(resized_image),
        )
        timer.record_stage("sensors")
        if is_frozen:
            return replace(result, blind=BlindReason.FROZEN)
        if ignore_mask is not None and ignore_mask.all():
            return replace(result, blind=BlindReason.MASKED)

        segmentation = self.segmenter.postprocess_outputs(maps, frame.size, ignore_mask)
        is_tracking = settings.tracking and time is not None
        animals = segmentation.measure_animals(threshold * (LOW_SCORE_RATIO if is_tracking else 1))
        timer.record_stage("animals")

        if settings.tracking and time is not None:
            config = TrackerConfig(threshold, settings.track_min_hits, settings.track_max_age)
            tracking = self.tracker.track_animals(
                animals, resized_image, thumbnail, frame.size, time, config, ignore_mask
            )
        else:
            tracking = self.tracker.number_animals(animals, ignore_mask)
        segmentation = segmentation.include_in_mask(animal for _, animal in tracking.animals)
        timer.record_stage("track")
        harvest = self.harvester.update(
            tracking,
            Obstacles(segmentation.instances, maps[MARGIN].copy()),
            context,
            settings,
            time or 0.0,
            self._enabled_class_ids,
        )
        timer.record_stage("pose")
        is_conclusive = tracking.is_conclusive or bool(harvest.selected)
        return replace(
            result,
            targets=harvest.targets,
            segmentation=segmentation,
            harvest=harvest,
            blind=None if is_conclusive else BlindReason.UNCONFIRMED,
            withheld_animals=harvest.withheld_animals,
            range_sources=harvest.range_sources,
            range_warnings=context.warnings + harvest.warnings,
        )

    def apply_commands(self) -> None:
        """Apply the `targets/select` and `targets/taken` messages that `sensors` has received."""
        with self._command_lock:
            for topic, animal_id in self.sensors.take_commands():
                if topic == topics.SELECT:
                    self.harvester.select_animal(animal_id)
                else:
                    self.harvester.mark_taken(animal_id)

    def reopen_backend(self) -> None:
        """Recover from a BackendError. A fallback can change the input size and calibration."""
        self.runner.reopen()
        self.segmenter = self._create_segmenter()

    def close(self) -> None:
        self.runner.close()

    def _create_segmenter(self) -> Segmenter:
        return Segmenter(self.runner, self.runner.input_size, self.runner.calibration)

    def _build_context(
        self, image_size: Size, time: float, frame_id: str, settings: Settings
    ) -> tuple[RangeContext, bool]:
        """Return the frame's context, and whether the camera is frozen."""
        context = self._context_builder.build_context(image_size, time, settings, frame_id)
        original = self._original_context
        is_long_run = self._repeats.repeat_count >= FROZEN_REPEAT_COUNT
        if self._repeats.repeat_count == 0 or (original.down is None and not is_long_run):
            self._original_context = context
            return context, False
        is_frozen = is_long_run and not context.has_identical_readings(original)
        if context.has_moved_since(original):  # the image is older than its stamp
            context = replace(context, camera_pose=None)
        return context, is_frozen
