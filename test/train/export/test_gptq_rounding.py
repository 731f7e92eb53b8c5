import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper

from marine_seg_train.export.gptq_rounding import (
    compute_input_moments,
    round_with_error_compensation,
)


@given(st.integers(0, 9999), st.sampled_from([1, 8]))
def test_rounding_errors_cancel_on_correlated_inputs(seed, group_count):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(group_count, 1, 500)) + 0.1 * rng.normal(size=(group_count, 27, 500))
    weights = rng.uniform(-64, 64, (32, 3, 3, 3))
    compensated = round_with_error_compensation(weights, inputs @ inputs.transpose(0, 2, 1), 64)
    compensated_error, nearest_error = (
        ((rounded - weights).reshape(group_count, -1, 27) @ inputs).std()
        for rounded in (compensated, weights.round())
    )
    assert compensated_error < nearest_error / 2 and np.abs(compensated).max() <= 64


def test_rounding_is_to_nearest_for_a_zero_input():
    weights = np.random.default_rng(0).uniform(-9, 9, (4, 1, 3, 3))
    rounded = round_with_error_compensation(weights, np.zeros((4, 9, 9)), 127)
    assert np.array_equal(rounded, weights.round())


@given(st.sampled_from([1, 2, 4]), st.integers(1, 2), st.integers(1, 2))
def test_input_moments_give_the_squared_output_of_each_kernel(group_count, stride, dilation):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1, 4, 9, 12)).astype(np.float32)
    kernels = rng.normal(size=(4, 4 // group_count, 3, 3)).astype(np.float32)
    attributes = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": [1] * 4}
    node = helper.make_node("Conv", [], [], kernel_shape=[3, 3], group=group_count, **attributes)
    moments = compute_input_moments(node, features, rng)
    rows = kernels.reshape(group_count, 4 // group_count, -1)
    output = torch.conv2d(
        torch.tensor(features), torch.tensor(kernels), None, stride, 1, dilation, group_count
    )
    assert np.allclose((rows @ moments * rows).sum(2).ravel(), output.square().sum((0, 2, 3)), 1e-4)
