"""The bundled models, and the networks that can be trained."""

from importlib.util import find_spec
from typing import Any

from roofdiff.inference.model import Model, bundled_names


def models() -> dict[str, list[dict[str, Any]]]:
    """Describe the bundled models and, with the `train` extra, the cost of each network."""
    bundled = [
        {"name": model.name, "sha256": model.sha256, **model.description.model_dump(mode="json")}
        for model in map(Model.load, bundled_names())
    ]
    networks = []
    if all(map(find_spec, ("torch", "timm"))):
        from roofdiff.networks.registry import NETWORKS, cost

        networks = [{"name": name, **cost(name)} for name in NETWORKS]
    return {"models": bundled, "networks": networks}
