"""The bundled models or any other, and the networks that can be trained."""

from importlib.util import find_spec
from typing import Any

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.inference.model import Model, bundled_names
from roofdiff.inference.model_card import model_card


def models(model: StrPath | None = None) -> dict[str, list[dict[str, Any]]]:
    """Describe the bundled models and, with the `train` extra, the size of each network.

    Args:
        model: Describe only this model: a bundled name, a file, a folder or an address.

    Returns:
        A dictionary of two lists, "models" and "networks". Each model has its model card, as
        Markdown, under "card".

    Raises:
        RoofdiffError: If `model` cannot be found, or is not a roofdiff model.

    Examples:
        >>> print(roofdiff.models("open")["models"][0]["card"])
    """
    if model is not None:
        return {"models": [_described(model)], "networks": []}
    networks = []
    if all(map(find_spec, ("torch", "timm"))):
        from roofdiff.networks.registry import NETWORKS, cost

        networks = [{"name": name, **cost(name)} for name in NETWORKS]
    return {"models": list(map(_described, bundled_names())), "networks": networks}


def _described(source: StrPath) -> dict[str, Any]:
    model = Model.load(source)
    try:
        card = model_card(model)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = "the record of its training is damaged"
        raise RoofdiffError(
            model.name, cause, "Pass a file that `roofdiff train` wrote."
        ) from error
    facts = model.description.model_dump(mode="json")
    return {"name": model.name, "sha256": model.sha256, **facts, "card": card}
