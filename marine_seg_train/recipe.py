"""The settings of a training run, read from a YAML file."""

from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from marine_seg_ros.errors import UserError

RECIPES = Path(__file__).parent / "recipes"
Side = Annotated[int, Field(gt=0, le=2048, multiple_of=32)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    network: str = "multnet-rt"
    options: dict[str, Any] = {}  # the network's own arguments
    init: str | None = None  # weights to start from: a shipped model's name, a run or a file
    keep_classes: bool = True  # the model also has the classes of `init`
    retain: Annotated[float, Field(ge=0)] = 1.0  # weight of distillation from `init`
    require_improvement: bool = True  # write no model that scores lower than `init` on val
    classes: tuple[str, ...] = ()  # the data's other classes are background; empty: all
    data_weights: tuple[PositiveFloat, ...] = ()  # sampling weight of each dataset; empty: by size
    input_size: tuple[Side, Side] = (416, 320)  # width, height; the size that a CPU runs
    other_input_sizes: tuple[tuple[Side, Side], ...] = ()  # empty: those of `init`
    crop: Side | None = None  # train on squares of this side, not whole images
    batch_size: Annotated[int, Field(ge=2)] = 16  # for each process
    epochs: PositiveInt = 60  # an epoch is one sample for each training image
    minutes: PositiveFloat | None = None  # the schedule is compressed to end within this time
    validations: PositiveInt = 12  # spread over the run, and at most one an epoch
    batch_repeats: Annotated[int, Field(ge=1, le=8)] = 1  # steps that use each augmented batch
    cuda_graph: bool = False  # on a GPU, replay the recorded forward and backward passes
    optimizer: Literal["adamw", "muon", "sgd"] = "adamw"  # muon: AdamW for all but hidden matrices
    learning_rate: PositiveFloat = 1e-3
    # multnet-rt's learning rates, as ratios of `learning_rate`.
    encoder_rate_ratio: PositiveFloat = 1.0
    head_rate_ratio: PositiveFloat = 1.0
    weight_decay: Annotated[float, Field(ge=0)] = 0.03
    schedule: Literal["cosine", "constant"] = "cosine"
    loss: Literal["ce", "ce+dice", "bce+dice"] = "ce+dice"
    augment: Literal["underwater", "geometry", "none"] = "underwater"
    zoom: tuple[PositiveFloat, PositiveFloat] = (
        0.67,
        1.49,
    )  # minimum and maximum, close-ups excepted
    decoys: Fraction = 0.0  # fraction of samples with pasted decoys
    distil: Annotated[float, Field(ge=0)] = 0.0  # weight of the loss on DINOv2's features
    teacher: str | None = None  # a model to distil from: a shipped name, a run or a file
    prune: tuple[Fraction, Fraction] | None = (
        None  # of `init`'s inner channels, at strides 16 and 32
    )
    average: Annotated[float, Field(ge=0, lt=1)] = 0.998  # decay of the weights' moving average
    rendered_frames: Annotated[int, Field(ge=0)] = 0  # of the rendered dive, added to training
    hold_out: tuple[str, str] | None = None  # first and last training image to move to val
    seed: Annotated[int, Field(ge=0)] = 0


def load_recipe(name: str, **overrides: Any) -> Recipe:
    """Load a YAML file or a shipped recipe. Overrides that are None are ignored."""
    shipped = {str(p.relative_to(RECIPES).with_suffix("")): p for p in RECIPES.rglob("*.yaml")}
    path = Path(name) if Path(name).is_file() else shipped.get(name)
    if path is None:
        raise UserError(f"no recipe {name!r}. Give a file, or one of: {', '.join(sorted(shipped))}")
    overrides = {key: value for key, value in overrides.items() if value is not None}
    try:
        return Recipe(**{**yaml.safe_load(path.read_bytes()), **overrides})
    except ValidationError as error:
        errors = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise UserError(f"invalid recipe {name}: {'; '.join(errors)}") from error
    except (yaml.YAMLError, TypeError) as error:
        raise UserError(f"{path} is not a YAML file of `name: value` lines: {error}") from error
