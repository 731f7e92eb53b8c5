"""`marine-seg train`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from marine_seg_ros.datasets.dataset import open_dataset
from marine_seg_ros.errors import UserError
from marine_seg_train.networks.registry import NETWORKS
from marine_seg_train.recipe import Recipe, load_recipe
from marine_seg_train.training.run import train_model
from marine_seg_train.training.run_directory import RunDirectory

RECIPE_OPTIONS = (
    "epochs",
    "minutes",
    "batch_size",
    "learning_rate",
    "seed",
    "init",
    "data_weights",
)
EXIT_WORSE_THAN_INITIAL = 1


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data", type=Path, nargs="+", help="directories of labelled images, in any supported format"
    )
    add("--out", type=Path, required=True, help="a new directory, or an unfinished run to resume")
    add(
        "--network", choices=NETWORKS, help="default: multnet-rt, fine-tuned from the shipped model"
    )
    add("--config", help="a recipe: a YAML file, or the name of a shipped one")
    add("--epochs", type=int)
    add("--minutes", type=float, help="a time budget, into which the schedule is fitted")
    add("--batch-size", type=int, help="for each process")
    add("--learning-rate", type=float)
    add("--seed", type=int)
    add(
        "--init",
        "--model",
        help="weights to start from: a shipped model's name, or a run directory",
    )
    add("--data-weights", type=float, nargs="+", help="how often each dataset is sampled")
    add("--classes", nargs="+", default=(), help="names for mask values 1, 2 and so on")
    add(
        "--workers",
        type=int,
        help="data loading processes; default: one per core with a GPU, else 0",
    )


def run(args: Namespace) -> int:
    recipe, names = _select_recipe(args), ("background", *args.classes) if args.classes else ()
    datasets = [open_dataset(path, names) for path in args.data]
    return 0 if train_model(datasets, recipe, args.out, args.workers) else EXIT_WORSE_THAN_INITIAL


def _select_recipe(args: Namespace) -> Recipe:
    """A resumed run keeps its stored recipe, since shipped recipes change between releases.

    What the user typed still applies, so that a conflict with the stored recipe is reported.
    """
    overrides = {name: getattr(args, name) for name in RECIPE_OPTIONS}
    recipe = load_recipe(args.config or args.network or "multnet-rt", **overrides)
    if args.network not in (None, recipe.network):
        raise UserError(f"--network is {args.network}, but the config is for {recipe.network}")
    directory = RunDirectory(args.out)
    if not directory.has_checkpoint:
        return recipe
    explicit = {"network", *(name for name, value in overrides.items() if value is not None)}
    if args.config and Path(args.config).is_file():
        explicit = recipe.model_fields_set
    return directory.read_record().recipe.model_copy(
        update={name: getattr(recipe, name) for name in explicit}
    )
