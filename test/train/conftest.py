import cv2
import pytest

pytest.importorskip("torch", reason="PyTorch is not installed")

TINY_RECIPE = """
init: multnet-rt
input_size: [128, 96]
batch_size: 2
epochs: 3
decoys: 0.3
require_improvement: false
"""


@pytest.fixture(scope="session")
def training_dataset(tmp_path_factory, dive):
    """Ten labelled images with no split, and tiny.yaml, a recipe that trains on them in seconds.

    The urchins are labelled as a new class, scallop.
    """
    root = tmp_path_factory.mktemp("training_dataset")
    for name in ("images", "masks"):
        (root / name).mkdir()
    for index in range(10):
        view = dive.render_view(3 * index)
        cv2.imwrite(str(root / f"images/{index}.jpg"), view.pixels[::2, ::2])
        cv2.imwrite(str(root / f"masks/{index}.png"), dive.create_ground_truth(view).mask[::2, ::2])
    (root / "classes.txt").write_text("holothurian\nscallop\nSea Star\n")
    (root / "tiny.yaml").write_text(TINY_RECIPE)
    return root


@pytest.fixture
def build_train_arguments(training_dataset, tmp_path):
    """Return a function from a run name and extra recipe lines to `marine-seg` arguments."""

    def build(run_name="run", extra_lines="", recipe=TINY_RECIPE):
        path = tmp_path / f"{run_name}.yaml"
        path.write_text(recipe + extra_lines)
        return ["train", training_dataset, "--config", path, "--out", tmp_path / run_name]

    return build
