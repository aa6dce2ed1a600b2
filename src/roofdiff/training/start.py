"""Where a run starts: the network with its first weights, and the description that it will keep."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.inference.description import Description
from roofdiff.networks.registry import build
from roofdiff.training.data.corpus import Part
from roofdiff.training.export.weights import load_weights
from roofdiff.training.recipe import WORDS, Recipe

POOLING_TILE = {"tile": 256, "margin": 16}  # near the crops that such networks learn from


def starting_point(
    recipe: Recipe, start_from: StrPath | None
) -> tuple[nn.Module, Recipe, Description | None]:
    """Tuned weights keep the terms, and by default the pixel sizes, of their parent."""
    torch.manual_seed(recipe.seed)
    if start_from is None:
        if recipe.on_mistakes:
            cause = "needs a model that makes them"
            raise RoofdiffError("on_mistakes", cause, "Give --from, or remove the setting.")
        return build(recipe.network, recipe.pretrained, recipe.options), recipe, None
    stated = recipe.model_fields_set
    network, parent = load_weights(start_from, recipe.network if "network" in stated else None)
    if public_options(recipe) not in ({}, parent.options):
        raise RoofdiffError(start_from, "was built with other options", "Omit --option.")
    inherited = {
        "network": parent.network,
        "options": parent.options,
        "terms": joined_terms(parent.terms, recipe.terms),
        "known_failures": recipe.known_failures or parent.known_failures,
        "pixel_sizes": recipe.pixel_sizes if "pixel_sizes" in stated else parent.pixel_sizes,
    }
    return network, recipe.model_copy(update=inherited), parent


def joined_terms(first: str, second: str) -> str:
    return first if second in first else f"{first} {second}"


def public_options(recipe: Recipe) -> dict[str, object]:
    """Without the folders of any file that they name: a model file travels."""
    return {k: Path(v).name if isinstance(v, str) else v for k, v in recipe.options.items()}


def public_settings(recipe: Recipe) -> dict[str, object]:
    settings = recipe.model_dump(mode="json", exclude=WORDS, exclude_none=True)
    return settings | {"network": Path(recipe.network).name, "options": public_options(recipe)}


def describe(
    network: nn.Module, recipe: Recipe, parts: list[Part], earlier_data: Sequence[str]
) -> Description:
    with torch.no_grad():
        shape: tuple[int, ...] = tuple(network.eval()(*torch.zeros(2, 1, 3, 64, 96)).shape)
    network.train()
    if list(shape) not in [[1, 1, 64, 96], [1, 2, 64, 96]]:
        cause = f"gives logits of shape {shape} for images of shape (1, 3, 64, 96)"
        raise RoofdiffError(recipe.network, cause, "Return one or two channels at the input size.")
    local = getattr(network, "local", False)
    return Description(
        network=Path(recipe.network).name,
        options=public_options(recipe),
        directions=("new", "demolished") if shape[1] == 2 else ("changed",),
        pixel_sizes=recipe.pixel_sizes,
        local=local,
        min_max=getattr(network, "min_max", False),
        data=tuple(dict.fromkeys([*earlier_data, *(p.folder.credit or p.name for p in parts)])),
        terms=recipe.terms,
        known_failures=recipe.known_failures,
        training={"recipe": public_settings(recipe)},
    ).model_copy(update={} if local else POOLING_TILE)
