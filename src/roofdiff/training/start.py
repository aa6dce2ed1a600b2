"""Where a run starts: the network with its first weights, and the description that it will keep."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.inference.description import Description, Output
from roofdiff.networks.modules import named
from roofdiff.networks.registry import build
from roofdiff.training.data.corpus import Subset
from roofdiff.training.export.weights import load_weights
from roofdiff.training.recipe import DESCRIPTIVE, Recipe

CHANNELS: dict[Output, tuple[int, ...]] = {"change": (1, 2), "roofs": (2,), "hidden": (1,)}
POOLING_TILE = {"tile": 256, "margin": 16}  # near the crops that such networks learn from


def starting_point(
    recipe: Recipe, start_from: StrPath | None
) -> tuple[nn.Module, Recipe, Description | None]:
    """The network, the recipe with what it inherits from any parent, and that parent."""
    torch.manual_seed(recipe.seed)
    if start_from is None:
        if recipe.on_mistakes:
            cause = "needs a model that makes them"
            raise RoofdiffError("on_mistakes", cause, "Give `start_from`, or remove the setting.")
        return build(recipe.network, recipe.pretrained, recipe.options), recipe, None
    stated = recipe.model_fields_set
    network, parent = load_weights(start_from, recipe.network if "network" in stated else None)
    options = parent.options | public_options(recipe)
    if options != parent.options:
        name = recipe.network if "network" in stated else parent.network
        network = _inheriting(network, build(name, False, options), start_from)
    inherited = {
        "network": parent.network,
        "options": options,
        "terms": joined_terms(parent.terms, recipe.terms),
        "known_failures": recipe.known_failures or parent.known_failures,
        "pixel_sizes": recipe.pixel_sizes if "pixel_sizes" in stated else parent.pixel_sizes,
    }
    return network, recipe.model_copy(update=inherited), parent


def _inheriting(parent: nn.Module, network: nn.Module, name: StrPath) -> nn.Module:
    """A network with other options may add or drop layers, but not resize them."""
    try:
        network.load_state_dict(parent.state_dict(), strict=False)
    except RuntimeError as error:
        raise RoofdiffError(name, "has layers of other sizes", "Omit `options`.") from error
    return network


def joined_terms(first: str, second: str) -> str:
    return first if second in first else f"{first} {second}"


def public_options(recipe: Recipe) -> dict[str, object]:
    """The network's options with file names for paths, as a model file is sent to others."""
    return {k: Path(v).name if isinstance(v, str) else v for k, v in recipe.options.items()}


def public_settings(recipe: Recipe) -> dict[str, object]:
    settings = recipe.model_dump(mode="json", exclude=DESCRIPTIVE, exclude_none=True)
    return settings | {"network": Path(recipe.network).name, "options": public_options(recipe)}


def describe(
    network: nn.Module, recipe: Recipe, subsets: list[Subset], earlier_data: Sequence[str]
) -> Description:
    """What the model file will say of a network that is about to train."""
    with torch.no_grad():
        logits = named(network.eval()(*torch.zeros(2, 1, 3, 64, 96)))
    network.train()
    shapes = {name: tuple(output.shape) for name, output in logits.items()}
    if "change" not in shapes or any(
        shape not in [(1, channels, 64, 96) for channels in CHANNELS.get(name, ())]  # type: ignore[call-overload]
        for name, shape in shapes.items()
    ):
        cause = f"gives logits of shapes {shapes} for images of shape (1, 3, 64, 96)"
        raise RoofdiffError(recipe.network, cause, "Return one or two channels at the input size.")
    local = getattr(network, "local", False)
    return Description(
        network=Path(recipe.network).name,
        options=public_options(recipe),
        directions=("new", "demolished") if shapes["change"][1] == 2 else ("changed",),
        outputs=tuple(name for name in CHANNELS if name in shapes),
        pixel_sizes=recipe.pixel_sizes,
        local=local,
        min_max=getattr(network, "min_max", False),
        data=tuple(
            dict.fromkeys([*earlier_data, *(p.folder.credit or p.name for p in subsets if p.train)])
        ),
        terms=recipe.terms,
        known_failures=recipe.known_failures,
        training={"recipe": public_settings(recipe)},
    ).model_copy(update={} if local else POOLING_TILE)


def for_roofs_alone(description: Description, parent: Description | None) -> Description:
    """With no pair to validate on, a model is scored on roofs, and keeps its parent's rules."""
    if "roofs" not in description.outputs:
        cause = "sees no roofs, and footprints alone can validate nothing else"
        raise RoofdiffError(description.network, cause, "Add a data set of labelled pairs.")
    rules = {"threshold", "calibration", "min_confidence"}
    return description.model_copy(update=parent.model_dump(include=rules) if parent else {})
