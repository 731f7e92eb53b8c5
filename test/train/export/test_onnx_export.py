import numpy as np

from marine_seg_ros.perception.resizing import resize_image
from marine_seg_ros.perception.segmentation.output_maps import MARGIN
from marine_seg_train.export.onnx_export import compile_network
from marine_seg_train.networks.inference_wrapper import run_network
from marine_seg_train.networks.weights_file import load_weights


def test_compile_network_agrees_with_pytorch_at_a_size_that_the_model_lacks(dive):
    trained, image = load_weights("multnet-rt"), resize_image(dive.render_view(0).pixels, (160, 96))
    maps = compile_network(trained, (160, 96))(image)
    assert np.allclose(maps[MARGIN:], run_network(trained.network, image)[MARGIN:], atol=1e-3)
