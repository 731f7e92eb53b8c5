"""Heads that locate the centre of each animal."""

from torch import Tensor, nn

from marine_seg_train.networks.modules.layers import create_conv_block, resize_like


def create_instance_head(in_channels: int, hidden_layer: bool = True) -> nn.Module:
    """Return a head that predicts a class-agnostic centre logit and the offset to that centre."""
    hidden = create_conv_block(in_channels, 32) if hidden_layer else nn.Identity()
    head = nn.Sequential(hidden, nn.Conv2d(32 if hidden_layer else in_channels, 3, 1))
    head.get_parameter("1.bias").data[0] = -4.0  # few cells are centres
    return head


def create_centre_classifier(in_channels: int, class_count: int) -> nn.Module:
    """Return a per-class correction to the centre logit. It starts at zero."""
    classifier = nn.Conv2d(in_channels, class_count - 1, 1)
    for parameter in classifier.parameters():
        nn.init.zeros_(parameter)
    return classifier


def apply_heads(
    network: nn.Module, fine: Tensor, middle: Tensor
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return `Prediction`'s logits, instances and class_centres, from `network`'s heads.

    `fine` and `middle` are decoded features at strides 4 and 8.
    """
    logits = network.get_submodule("classifier")(fine)
    # OpenVINO resizes and adds separate planes faster than a few interleaved channels.
    rows, columns = map(int, logits.shape[2:])
    planes = network.get_submodule("instance_head")(middle).reshape(-1, 1, rows // 2, columns // 2)
    planes = resize_like(planes, logits).reshape(-1, 3, rows * columns)
    instances = planes.reshape(-1, 3, rows, columns)
    if not isinstance(network.centre_classifier, nn.Module):
        return logits, instances, None
    foreground_class_count = int(logits.shape[1]) - 1
    corrections = network.centre_classifier(fine).reshape(
        -1, foreground_class_count, rows * columns
    )
    class_centres = (corrections + planes[:, :1]).reshape(-1, foreground_class_count, rows, columns)
    return logits, instances, class_centres
