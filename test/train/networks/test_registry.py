"""One contract for every network and ablation."""

import copy

import cv2
import numpy as np
import pytest
import torch

from marine_seg_ros.class_names import MARINE_CLASSES
from marine_seg_ros.inference.backend import BackendUnavailableError
from marine_seg_ros.inference.model_file import ModelInfo, load_model
from marine_seg_ros.inference.tensorrt.engine_builder import build_engine, import_tensorrt
from marine_seg_ros.perception.segmentation.score_calibration import ScoreCalibration
from marine_seg_train.data.instance_targets import create_instance_targets
from marine_seg_train.export.onnx_export import export_onnx
from marine_seg_train.losses import compute_supervised_loss
from marine_seg_train.networks.inference_wrapper import run_network
from marine_seg_train.networks.modules.depthwise import speed_up_depthwise
from marine_seg_train.networks.modules.layers import add_upsampled, upsample_2x
from marine_seg_train.networks.normalization import normalize_images
from marine_seg_train.networks.registry import NETWORKS, build_network
from marine_seg_train.networks.weights_file import TrainedModel, load_weights, save_weights
from marine_seg_train.recipe import RECIPES, load_recipe

ALL_RECIPES = [
    str(path.relative_to(RECIPES).with_suffix("")) for path in sorted(RECIPES.rglob("*.yaml"))
]
SMALL_OPTIONS = {
    "multnet-rt": {"class_centres": True},
    "multnet-dino": {},
    "multnet": {"dropout": 0.0},
    "ams-mlp": {"grids": [4, 2, 1], "blocks": [1, 2, 4]},
}


def create_batch(dive, side):
    views = [dive.render_view(time) for time in (0, 9)]
    labels = [dive.create_ground_truth(view) for view in views]

    def crop_and_resize(pixels):
        return cv2.resize(pixels[240:, 80:400], (side, side), interpolation=cv2.INTER_NEAREST)

    parts = (
        [crop_and_resize(view.pixels) for view in views],
        [crop_and_resize(label.mask) for label in labels],
        [create_instance_targets(crop_and_resize(label.instances)) for label in labels],
    )
    return [torch.tensor(np.array(part)) for part in parts]


@pytest.mark.parametrize("name", ALL_RECIPES)
def test_recipe_network_has_a_gradient_for_every_weight(name, dive):
    recipe = load_recipe(name)
    options = {key: value for key, value in recipe.options.items() if key != "pretrained"}
    network = build_network(recipe.network, 4, options)
    pixels, mask, instances = create_batch(dive, max(64, getattr(network, "size_multiple", 1)))
    prediction = network(normalize_images(pixels))
    stride = 4 if recipe.network in ("multnet-rt", "multnet-dino") else 1
    assert prediction.logits.shape == (2, 4, *(side // stride for side in mask.shape[1:]))
    compute_supervised_loss(prediction, mask, instances, recipe.loss).backward()
    assert all(
        p.grad is not None and p.grad.isfinite().all()
        for p in network.parameters()
        if p.requires_grad
    )


@pytest.fixture(scope="module", params=NETWORKS)
def overfitted(request, dive, tmp_path_factory):
    torch.manual_seed(0)
    name, (pixels, mask, instances) = request.param, create_batch(dive, 64)
    network = build_network(name, 4, SMALL_OPTIONS[name])
    optimizer = torch.optim.Adam(network.parameters(), 3e-3, fused=True)
    for _ in range(60):
        optimizer.zero_grad()
        compute_supervised_loss(
            network(normalize_images(pixels)), mask, instances, load_recipe(name).loss
        ).backward()
        optimizer.step()
    trained = TrainedModel(
        network.eval(),
        SMALL_OPTIONS[name],
        ModelInfo(name, MARINE_CLASSES, (64, 64), ScoreCalibration.create_default(4)),
    )
    path = tmp_path_factory.mktemp(name) / "model.onnx"
    return (
        trained,
        pixels[0].numpy(),
        mask[0].numpy(),
        path,
        export_onnx(trained, path, pixels[0].numpy()),
    )


def test_network_overfits_a_batch_and_its_export_agrees(overfitted):
    trained, pixels, mask, _, agreement = overfitted
    actual = cv2.resize(run_network(trained.network, pixels)[1], (64, 64)) > 0
    assert (actual & (mask > 0)).sum() / (actual | (mask > 0)).sum() > 0.6
    assert agreement >= 0.999


def test_network_weights_round_trip(overfitted, tmp_path):
    trained, pixels, *_ = overfitted
    save_weights(tmp_path / "w.safetensors", trained)
    loaded = load_weights(tmp_path / "w.safetensors")
    assert loaded.info == trained.info
    before, after = (run_network(each.network, pixels) for each in (trained, loaded))
    assert np.allclose(before[1:], after[1:], 0.01, 0.05)
    # Rounding kernels to FP16 is the only thing that saving may change.
    rounded = copy.deepcopy(trained.network)
    for tensor in rounded.state_dict().values():
        if tensor.ndim > 1:
            tensor.copy_(tensor.half())
    assert np.array_equal(after, run_network(rounded, pixels))


def test_network_builds_a_tensorrt_engine(overfitted):
    try:
        trt = import_tensorrt()
    except BackendUnavailableError as error:
        pytest.skip(str(error))
    assert len(build_engine(trt, load_model(overfitted[3]), "fp16", has_gpu=False)) > 1_000_000


def test_network_runs_in_the_node(overfitted, start_node):
    from helpers.node_client import make_image

    client = start_node(model=str(overfitted[3]))
    mask = client.wait_for_result(
        client.create_matched_publisher(), make_image(overfitted[1]), "segmentation/mask"
    )
    assert (mask.width, mask.height) == (64, 64) and any(mask.data)


def test_add_upsampled_matches_nearest_upsampling():
    fine, coarse = torch.randn(3, 5, 8, 12), torch.randn(3, 5, 4, 6)
    assert torch.equal(add_upsampled(fine, coarse), fine + upsample_2x(coarse))


@pytest.mark.parametrize(("kernel", "stride", "side"), [(5, 2, 9), (3, 2, 8), (5, 1, 7)])
def test_depthwise_gradient_matches_pytorch(kernel, stride, side):
    torch.manual_seed(0)
    plain = torch.nn.Conv2d(8, 8, kernel, stride, kernel // 2, groups=8, bias=False)
    speed_up_depthwise(optimized := copy.deepcopy(plain))
    features, gradients = torch.randn(2, 8, side, side, requires_grad=True), []
    for layer, inputs in ((plain, features), (optimized, features.bfloat16())):
        gradients.append(
            torch.autograd.grad(layer(inputs).float().square().sum(), (features, layer.weight))
        )
    for expected, actual in zip(*gradients, strict=True):
        assert (actual - expected).norm() < 0.02 * expected.norm()
