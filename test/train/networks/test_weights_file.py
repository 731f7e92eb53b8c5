import torch

from marine_seg_train.networks.registry import build_network
from marine_seg_train.networks.weights_file import TrainedModel, load_initial_weights, load_weights


def test_load_initial_weights_matches_head_rows_by_class_name():
    options = {"class_centres": True}
    info = load_weights("multnet-rt").info
    source = TrainedModel(build_network("multnet-rt", 4, options), options, info)
    torch.nn.init.normal_(source.network.centre_classifier.weight)
    network = build_network("multnet-rt", 3, options)
    load_initial_weights(network, ("background", "starfish", "scallop"), source)
    assert torch.equal(network.classifier.weight[1], source.network.classifier.weight[3])
    assert torch.equal(
        network.centre_classifier.weight[0], source.network.centre_classifier.weight[2]
    )
    assert network.classifier.bias[2] < source.network.classifier.bias.min()
