"""The lifecycle node: parameters, subscriptions, the worker and diagnostics."""

import time
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.parameter import Parameter

from marine_seg_ros import topics
from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.harvester import Harvester
from marine_seg_ros.pipeline import Pipeline
from marine_seg_ros.ros.diagnostics import (
    ERROR,
    STATUS_NAMES,
    WARN,
    DiagnosticsCollector,
    Status,
    create_diagnostic_array,
)
from marine_seg_ros.ros.map_publisher import MapPublisher
from marine_seg_ros.ros.message_types import get_message_type
from marine_seg_ros.ros.publishers import Publishers
from marine_seg_ros.ros.subscriptions import (
    CameraSubscription,
    QosMatchingSubscription,
    create_input_subscriptions,
)
from marine_seg_ros.ros.worker import LOG_INTERVAL_S, Worker, get_ros_time
from marine_seg_ros.ros_parameters import select_setting_values
from marine_seg_ros.settings import SETTING_SPECS, Settings
from marine_seg_ros.utils import lazy_scipy
from marine_seg_ros.utils.memory import release_freed_memory

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
DIAGNOSTICS_INTERVAL_S = 1.0
QOS_MATCH_INTERVAL_S = 0.25


class SegNode(LifecycleNode):
    def __init__(self, **options: Any) -> None:
        super().__init__(topics.NODE_NAME, **options)
        for type_name in topics.INPUT_TYPES.values():
            get_message_type(type_name)  # rclpy would swallow an import error during activation
        overrides = {name: parameter.value for name, parameter in self._parameter_overrides.items()}
        self.settings = Settings().replace_values(select_setting_values(overrides))
        self._declare_settings()
        self.pipeline: Pipeline | None = None
        self._harvester = Harvester()  # outlives the pipeline, so that no id is reused
        self._diagnostics, self._frame_publishers = DiagnosticsCollector(), Publishers(self)
        self._map_publisher = MapPublisher(self, self._harvester)
        self._worker: Worker | None = None
        self._inputs: list[CameraSubscription | QosMatchingSubscription] = []
        self._configure_error = ""
        self._diagnostics_publisher = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.add_on_set_parameters_callback(self._apply_parameters)
        service = self._service_change_state
        service.callback = partial(self._change_state_or_refuse, service.callback)
        steady_clock = Clock(clock_type=ClockType.STEADY_TIME)  # runs while a bag is paused
        self.create_timer(DIAGNOSTICS_INTERVAL_S, self._publish_diagnostics, clock=steady_clock)
        self.create_timer(QOS_MATCH_INTERVAL_S, self._match_publishers, clock=steady_clock)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        try:
            lazy_scipy.import_all()
            pipeline = self.pipeline = Pipeline(self.settings, self._harvester)
        except Exception as error:  # rclpy would swallow it without logging
            self._configure_error = str(error) if isinstance(error, UserError) else repr(error)
            self.get_logger().error(self._configure_error)
            return FAILURE
        self._configure_error = ""
        release_freed_memory()
        self.get_logger().info(f"{pipeline.model.path.name}: {pipeline.runner}")
        self._frame_publishers.publish_labels(pipeline.classes, pipeline.threshold)
        return SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        assert self.pipeline
        self._harvester.tracker.reset()
        self._diagnostics.last_arrival_time = time.monotonic()
        self._worker = Worker(self, self.pipeline, self._frame_publishers, self._diagnostics)
        self._map_publisher.start(self.pipeline.classes)
        self._camera = CameraSubscription(
            self, topics.IMAGE, self.settings.transport, self._worker.submit_message
        )
        self._inputs = [*create_input_subscriptions(self, self._add_input_message), self._camera]
        self._match_publishers()
        self.get_logger().info(f"active, and subscribed to {self._camera.current.topic}")
        return SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        while self._inputs:
            self._inputs.pop().close()
        if self._worker:
            self._worker.stop()
        self._worker = None
        self._map_publisher.stop()
        return SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        if self.pipeline:
            self.pipeline.close()
        self.pipeline = None
        return SUCCESS

    on_shutdown = on_error = on_cleanup

    def set_parameters_atomically(self, parameter_list: list[Parameter]) -> SetParametersResult:
        """rclpy undeclares a parameter that is unset, after which it could not be set again."""
        result = super().set_parameters_atomically(parameter_list)
        self._declare_settings()
        return result

    def _declare_settings(self) -> None:
        for name, spec in SETTING_SPECS.items():
            if self.has_parameter(name):
                continue
            # Dynamic typing lets `min_size:=1` be a float, and lets a setting be unset.
            descriptor = ParameterDescriptor(
                description=spec.help,
                additional_constraints=spec.describe_allowed_values(),
                dynamic_typing=True,
            )
            value = getattr(self.settings, name)
            if spec.value_type is tuple:
                value = list(value) or ""  # an empty list has no ROS type
            self.declare_parameter(name, value, descriptor, ignore_override=True)

    def _apply_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        values = {item.name: item.value for item in parameters if item.name in SETTING_SPECS}
        try:
            defaults = {name: getattr(Settings, name) for name in values}
            settings = self.settings.replace_values(defaults | select_setting_values(values))
            if self.pipeline:
                for name in values:
                    is_changed = getattr(settings, name) != getattr(self.settings, name)
                    if is_changed and not SETTING_SPECS[name].live:
                        raise UserError(
                            f"{name} can change only while unconfigured; clean up first"
                        )
                self.pipeline.configure(settings)
                self._frame_publishers.publish_labels(
                    self.pipeline.classes, self.pipeline.threshold
                )
        except UserError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        return SetParametersResult(successful=True)

    def _change_state_or_refuse(self, change_state: Any, request: Any, response: Any) -> Any:
        """Before Kilted, rclpy raises on an invalid transition, and the client gets no reply."""
        try:
            return change_state(request, response)
        except RuntimeError as error:
            self.get_logger().error(str(error))
            response.success = False
            return response

    def _add_input_message(self, topic: str, message: Any) -> None:
        if self.pipeline:
            self.pipeline.sensors.add_message(topic, message, get_ros_time(self))
            if topic in (topics.SELECT, topics.TAKEN):
                self.pipeline.apply_commands()  # even while no frame arrives

    def _match_publishers(self) -> None:
        for subscription in self._inputs:
            subscription.match_publishers()
        if self.pipeline and self._inputs:
            self.pipeline.sensors.image_topic = self._camera.current.topic

    def _publish_diagnostics(self) -> None:
        if self.pipeline and self._worker:
            timeout_reason = None
            idle_s = time.monotonic() - self._diagnostics.last_arrival_time
            if idle_s > self.settings.camera_timeout:
                timeout_reason = self._camera.diagnose_timeout()
                self.get_logger().warning(
                    f"waiting for frames: {timeout_reason}", throttle_duration_sec=LOG_INTERVAL_S
                )
            statuses = self._diagnostics.create_statuses(self.pipeline, timeout_reason)
        else:
            level = ERROR if self._configure_error else WARN
            status = Status(level, f"blind: {self._configure_error or 'the node is not active'}")
            statuses = dict.fromkeys(STATUS_NAMES, status)
        self._diagnostics_publisher.publish(create_diagnostic_array(self, statuses))
