"""The public modules of the two papers, and replacing them."""

import pytest
import torch
from torch import nn

from roofdiff import networks


@pytest.mark.parametrize(
    "name", ["SCAM", "GatedConv", "TokenTransformer", "FeatureWeightedAttention"]
)
def test_a_module_keeps_the_shape_of_a_map_of_any_width(name):
    maps = torch.randn(2, 3, 5, 7)
    result = getattr(networks, name)(3)(maps)
    assert result.shape == maps.shape
    assert not torch.equal(result, maps)


@pytest.mark.parametrize(
    ("network", "method", "module"),
    [
        (networks.DFANet, "make_attention", networks.SCAM),
        (networks.DFANet, "make_gate", networks.GatedConv),
        (networks.DFANet, "make_context", networks.TokenTransformer),
        (networks.FWABiLSTM, "make_attention", networks.FeatureWeightedAttention),
        (networks.FWABiLSTM, "make_classifier", networks.BiLSTMClassifier),
    ],
)
def test_a_subclass_replaces_one_module_and_no_other(network, method, module):
    subclass = type("Mine", (network,), {method: lambda *_: nn.Identity()})
    with torch.device("meta"):
        theirs, ours = ({type(m) for m in one(False).modules()} for one in (network, subclass))
    public = {getattr(networks, name) for name in networks.__all__} - {network}
    assert (theirs - ours) & public == {module}
