"""Depthwise convolution with a fast backward pass on the CPU.

In BF16, PyTorch's backward pass uses reference code for strides and for 5x5 kernels, which takes
more time than all the rest of `multnet-rt`.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(features, weight)
        ctx.stride = stride
        return functional.conv2d(
            features, weight, None, stride, weight.shape[2] // 2, 1, len(weight)
        )

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (features, weight), stride = ctx.saved_tensors, ctx.stride
        arguments = {"padding": weight.shape[2] // 2, "groups": len(weight)}
        dilated = torch.zeros_like(features)
        dilated[..., ::stride, ::stride] = gradient
        weight_gradient = conv2d_weight(
            features.float(), weight.shape, gradient.float(), stride, **arguments
        )
        return functional.conv2d(dilated, weight.flip(2, 3), **arguments), weight_gradient, None


class DepthwiseConv(nn.Conv2d):
    def forward(self, features: Tensor) -> Tensor:
        if features.is_cuda or features.dtype != torch.bfloat16:
            return super().forward(features)
        return _Depthwise.apply(features, self.weight.to(features.dtype), self.stride[0])


def speed_up_depthwise(network: nn.Module) -> None:
    for layer in network.modules():
        if type(layer) is not nn.Conv2d or layer.groups == 1 or layer.bias is not None:
            continue
        if layer.stride[0] > 1 or layer.kernel_size[0] > 3:
            layer.__class__ = DepthwiseConv
