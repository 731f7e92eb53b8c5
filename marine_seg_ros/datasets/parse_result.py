"""The result of parsing a label format: one entry for each labelled image."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from marine_seg_ros.datasets.ground_truth import DatasetEntry
from marine_seg_ros.datasets.label_files import PARSE_ERRORS, describe_error


@dataclass
class ParseResult:
    entries: list[DatasetEntry] = field(default_factory=list)
    class_names: list[str] = field(default_factory=list)  # raw, in the format's own order
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # one for each label that is unusable

    @contextmanager
    def collect_errors(self, location: object) -> Iterator[None]:
        """Record a malformed label as an error, so that the other labels still load."""
        try:
            yield
        except PARSE_ERRORS as error:
            self.errors.append(f"{location}: {describe_error(error)}")


def summarize_has_masks(annotation_has_outline: Iterable[bool]) -> bool | None:
    """Return `DatasetEntry.has_masks` for an image's annotations."""
    flags = list(annotation_has_outline)
    return all(flags) if flags else None
