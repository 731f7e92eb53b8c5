"""The model file: an ONNX graph with metadata that describes its output.

Input `image`: uint8 BGR, (1, height, width, 3). Output `maps`: float32, (1, 2 or 5, rows, columns),
with the channels of `perception.segmentation.output_maps`.

Importing onnx takes 0.2 s, so it is deferred until a graph is needed. A file that was verified and
compiled before is loaded from the cache without it.
"""

import gzip
import hashlib
import io
import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marine_seg_ros.errors import UserError
from marine_seg_ros.inference.backend import BackendUnavailableError
from marine_seg_ros.inference.cache import CacheEntry
from marine_seg_ros.perception.resizing import Size
from marine_seg_ros.perception.segmentation.score_calibration import ScoreCalibration
from marine_seg_ros.utils.share_directory import find_share_directory

if TYPE_CHECKING:
    import onnx

FORMAT_VERSION = 3
METADATA_KEY, CHECKSUM_KEY = "marine_seg", "weights_sha256"
INPUT, OUTPUT = "image", "maps"
RUN_MODEL_FILE = "model.onnx"
PACKED_SUFFIX = ".onnx.gz"
MAX_BYTES = 1 << 30
_CORRUPTION_ERRORS = (
    *(OSError, EOFError, zlib.error),
    *(ValueError, LookupError, TypeError, OverflowError),
)


@dataclass(frozen=True)
class InputVariant:
    """An input size, as (width, height), and the calibration that was fitted at that size."""

    input_size: Size
    calibration: ScoreCalibration


@dataclass(frozen=True)
class ModelInfo:
    """The metadata of a model or weights file. Field names are stored in those files."""

    network: str
    classes: tuple[str, ...]
    input_size: Size  # the default on a CPU
    calibration: ScoreCalibration  # for `input_size`
    quantized_from: str = ""  # for an INT8 model, the SHA-256 of its float model
    narrow_weights: bool = False  # whether its INT8 sums are correct on a CPU without VNNI
    other_sizes: tuple[InputVariant, ...] = ()
    embedded_int8: bool = False  # whether a packed file also has the scales to run in INT8

    @property
    def variants(self) -> tuple[InputVariant, ...]:
        """Every input size with its calibration, `input_size` first."""
        return (InputVariant(self.input_size, self.calibration), *self.other_sizes)

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> "ModelInfo":
        fields = json.loads(text)
        if (version := fields["format_version"]) not in range(1, FORMAT_VERSION + 1):
            raise ValueError(f"its format is version {version}; upgrade marine_seg_ros to read it")
        if version == 1:  # format 1 has no weight for the mean margin feature
            fields["calibration"]["weights"] = [[*w, 0.0] for w in fields["calibration"]["weights"]]
        classes = tuple(map(str, fields["classes"]))
        default, *others = (
            _parse_variant(variant_fields, len(classes))
            for variant_fields in (fields, *fields.get("other_sizes", ()))
        )
        return cls(
            fields["network"],
            classes,
            default.input_size,
            default.calibration,
            fields["quantized_from"],
            fields.get("narrow_weights", False),
            tuple(others),
            fields.get("embedded_int8", False),
        )


def _parse_variant(fields: dict[str, Any], class_count: int) -> InputVariant:
    width, height = map(int, fields["input_size"])
    fields["calibration"].pop("peak_threshold", None)  # some format 3 files have it
    calibration = ScoreCalibration(**fields["calibration"])
    calibration.check(class_count)
    return InputVariant((width, height), calibration)


@dataclass(frozen=True)
class Model:
    """A verified model file, at the input size `info.input_size`."""

    path: Path
    file_content: bytes = field(repr=False)
    sha256: str  # of `file_content`, after decompression
    info: ModelInfo
    format_version: int = FORMAT_VERSION

    def load_graph(self) -> "onnx.ModelProto":
        """Return a new copy of the graph for `info.input_size`, as a runtime takes it."""
        from marine_seg_ros.inference.graph.input_sizes import select_input_size
        from marine_seg_ros.inference.graph.packed_weights import restore_float_weights

        graph = _parse_graph(_decompress_content(self.path, self.file_content))
        select_input_size(graph, self.info.input_size)
        restore_float_weights(graph, keep_int8_layers=bool(self.info.quantized_from))
        return graph

    def select_size(self, input_size: Size) -> "Model":
        """Return this model with `input_size` as its only size."""
        for variant in self.info.variants:
            if variant.input_size == input_size:
                info = replace(
                    self.info,
                    input_size=input_size,
                    calibration=variant.calibration,
                    other_sizes=(),
                )
                return replace(self, info=info)
        raise UserError(
            f"input_size is {format_size(input_size)}, but model {self.path} has only "
            f"{self.describe_sizes()}. Set input_size to one of these, or to auto."
        )

    def describe_sizes(self) -> str:
        return ", ".join(format_size(variant.input_size) for variant in self.info.variants)

    def load_int8(self) -> "Model | None":
        """Return the INT8 form: this model, the one that it embeds, or the file made from it."""
        if self.info.quantized_from:
            return self
        if self.info.embedded_int8:
            info = replace(self.info, quantized_from=self.sha256, narrow_weights=True)
            return replace(self, info=info)
        if not get_int8_path(self.path).is_file():
            return None
        model = load_model(get_int8_path(self.path))
        if model.info.quantized_from != self.sha256:
            return None
        return model if self.info.other_sizes else model.select_size(self.info.input_size)

    def select_precision(self, precision: str) -> "Model":
        """Return the form of this model that runs in `precision`."""
        if precision != "int8":
            if self.info.quantized_from:
                raise BackendUnavailableError(
                    f"{self.path} is an INT8 model, and can't run in {precision}"
                )
            return self
        if quantized_model := self.load_int8():
            return quantized_model
        raise BackendUnavailableError(
            f"precision int8 needs {get_int8_path(self.path)}, made from this model. "
            f"Run `marine-seg export {self.path} --int8 DATA`."
        )


def format_size(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def get_int8_path(path: Path) -> Path:
    return (path.with_suffix("") if is_packed(path) else path).with_suffix(".int8.onnx")


def find_model(name: str | Path) -> Path:
    """Resolve a file path, a run directory, or the name of a shipped model."""
    if (path := Path(name).expanduser()).is_file():
        return path
    if (path / RUN_MODEL_FILE).is_file():
        return path / RUN_MODEL_FILE
    directory = find_share_directory() / "models"
    # NAME.onnx comes last, so that packing a shipped model does not change what NAME loads.
    paths = [*sorted(directory.glob(f"*{PACKED_SUFFIX}")), *sorted(directory.glob("*.onnx"))]
    shipped_paths = {path.name.partition(".onnx")[0]: path for path in paths}
    if str(name) in shipped_paths:
        return shipped_paths[str(name)]
    if path.is_dir():
        raise UserError(
            f"directory {path} has no {RUN_MODEL_FILE}. Give a model file, or the directory of a "
            "finished training run."
        )
    raise UserError(
        f"model '{name}' not found. Give an .onnx file, or one of: {', '.join(shipped_paths)}"
    )


def load_model(name: str | Path) -> Model:
    path = find_model(name)
    try:
        _check_size_limit(path.stat().st_size)
        content = path.read_bytes()
        key = hashlib.sha256(content).hexdigest(), is_packed(path), FORMAT_VERSION, MAX_BYTES
        cache_entry = CacheEntry("model", ".metadata", key)
        if not (record := cache_entry.read()):
            record = json.dumps(_verify_content(_decompress_content(path, content))).encode()
            cache_entry.try_write(record)
        sha256, metadata = json.loads(record)
        info = ModelInfo.from_json(metadata)
    except _CORRUPTION_ERRORS as error:
        raise UserError(
            f"model {path} is corrupt or not a marine_seg model: {error}. "
            "Copy it again, or make it with `marine-seg export`."
        ) from error
    return Model(path, content, sha256, info, json.loads(metadata)["format_version"])


def serialize_model(graph: "onnx.ModelProto", info: ModelInfo) -> bytes:
    """Set the metadata of `graph`, and return the content of its model file."""
    del graph.metadata_props[:]
    graph.metadata_props.add(key=METADATA_KEY, value=info.to_json())
    graph.metadata_props.add(key=CHECKSUM_KEY, value=_compute_weights_checksum(graph))
    return graph.SerializeToString()


def _compute_weights_checksum(graph: "onnx.ModelProto") -> str:
    """Weights with flipped bits still parse, and would give wrong targets."""
    checksum = hashlib.sha256()
    for tensor in graph.graph.initializer:
        checksum.update(tensor.raw_data)
    return checksum.hexdigest()


def _check_size_limit(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise ValueError("it is over the limit of 1 GiB")


def _decompress_content(path: Path, content: bytes) -> bytes:
    if is_packed(path):
        with gzip.open(io.BytesIO(content)) as file:
            content = file.read(MAX_BYTES + 1)
        _check_size_limit(len(content))
    return content


def _parse_graph(data: bytes) -> "onnx.ModelProto":
    import onnx
    from google.protobuf.message import DecodeError

    try:
        return onnx.load_from_string(data)
    except DecodeError as error:
        raise ValueError(str(error)) from error


def _verify_content(data: bytes) -> tuple[str, str]:
    """Return the SHA-256 and the metadata of the ONNX file `data`, or raise ValueError."""
    from marine_seg_ros.inference.graph.input_sizes import list_input_sizes

    graph = _parse_graph(data)
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    if METADATA_KEY not in metadata:
        raise ValueError("it has no class names or input size in its metadata")
    info = ModelInfo.from_json(metadata[METADATA_KEY])
    if any(tensor.external_data for tensor in graph.graph.initializer):
        raise ValueError("its weights are in other files")
    if metadata[CHECKSUM_KEY] != _compute_weights_checksum(graph):
        raise ValueError("its weights don't match their checksum")
    graph_sizes = list_input_sizes(graph)
    declared_sizes = [variant.input_size for variant in info.variants]
    if graph_sizes != declared_sizes:
        raise ValueError(f"its graphs take sizes {graph_sizes}; its metadata has {declared_sizes}")
    return hashlib.sha256(data).hexdigest(), metadata[METADATA_KEY]
