"""The state of one tracked animal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from marine_seg_ros.perception.segmentation.animal import Animal

SCORE_EMA_DECAY = 0.6
MIN_STEP_RATIO = 0.15  # of the length: a smaller step is within the centroid's jitter
CLASS_VOTE_DECAY = 0.78  # per detection: another class wins on its third frame in a row


@dataclass
class Track:
    position: np.ndarray  # predicted centroid, in source pixels
    length: float
    score: float
    class_id: int
    last_seen_time: float = 0.0
    hit_count: int = 0  # consecutive detections at or above the threshold
    id: str = ""  # empty until the track is confirmed
    has_moved: bool = False  # in the image, so it is not on the camera's port
    first_position: Sequence[float] = field(init=False)
    detected_position: Sequence[float] = field(init=False)  # the latest
    class_votes: dict[int, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.first_position = self.detected_position = self.position.tolist()

    @classmethod
    def from_animal(cls, animal: Animal) -> "Track":
        return cls(np.array(animal.centroid), animal.length, animal.score, animal.class_id)

    def is_passing(self, animal: Animal) -> bool:
        """Whether `animal`, at the position of dirt on the port, is this track's animal."""
        predicted_step = math.dist(self.position, self.detected_position)
        is_stuck = math.dist(animal.centroid, self.detected_position) < predicted_step / 3
        is_measurable = predicted_step > MIN_STEP_RATIO * self.length
        return bool(self.id) and self.has_moved and not (is_stuck and is_measurable)

    def add_detection(self, animal: Animal, time: float, threshold: float) -> None:
        """Update the track. If its class changes, it is another animal, and loses its id."""
        self.position, self.length = np.array(animal.centroid), animal.length
        self.detected_position, self.last_seen_time = animal.centroid, time
        self.score += (1 - SCORE_EMA_DECAY) * (animal.score - self.score)
        self.hit_count = self.hit_count + 1 if animal.score >= threshold else 0
        if not self.has_moved:
            self.has_moved = math.dist(animal.centroid, self.first_position) > self.length
        votes = {key: CLASS_VOTE_DECAY * vote for key, vote in self.class_votes.items()}
        votes[animal.class_id] = votes.get(animal.class_id, 0.0) + animal.score
        self.class_votes = votes
        if votes[animal.class_id] > votes[self.class_id]:
            self.class_id, self.score, self.id = animal.class_id, animal.score, ""
            self.class_votes = {animal.class_id: votes[animal.class_id]}
