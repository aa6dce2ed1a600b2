import pytest
import torch

from roofdiff import Reporter, RoofdiffError
from roofdiff.training.hardware import Hardware


def test_a_card_whose_driver_is_too_old_is_named(monkeypatch):
    def too_old(*_, **__):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", too_old)
    events = []
    assert Hardware.chosen("auto", 1, Reporter(events.append)).device == "cpu"
    assert "too old" in events[0].text
    with pytest.raises(RoofdiffError, match="too old"):
        Hardware.chosen("cuda", 1, Reporter())
