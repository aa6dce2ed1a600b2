import pytest
import timm


@pytest.fixture
def small_dinov2(monkeypatch):
    """Replaces DINOv2 with a narrow, untrained Transformer, which needs no download."""
    create = timm.create_model

    def offline(name, pretrained, **options):
        narrow = {"embed_dim": 12, "num_heads": 1} if "dinov2" in name else {}
        return create(name, pretrained=False, **options | narrow)

    monkeypatch.setattr(timm, "create_model", offline)
