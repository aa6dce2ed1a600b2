"""Building the network with its initial weights, and the description for its model file."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.inference.description import Description, Output
from roofdiff.networks.contract import logits_of
from roofdiff.networks.registry import build
from roofdiff.networks.roofnet import RoofNet
from roofdiff.networks.user_code import imported
from roofdiff.training.data.corpus import Subset
from roofdiff.training.export.weights import load_weights
from roofdiff.training.provenance import terms_of
from roofdiff.training.pruning import is_narrower
from roofdiff.training.recipe import DESCRIPTIVE, Recipe

CHANNELS: dict[Output, tuple[int, ...]] = {"change": (1, 2), "roofs": (2,), "hidden": (1,)}
TILE, MARGIN = 256, 16  # pixels, for non-local networks; close to their training crop size


class Start(NamedTuple):
    network: nn.Module
    recipe: Recipe  # with what it inherits from the parent
    parent: Description | None = None
    trained: nn.Module | None = None  # the parent's network

    @property
    def wider(self) -> RoofNet | None:
        """The parent's network, if the first weights are to be pruned from it."""
        wide = self.trained
        return wide if isinstance(wide, RoofNet) and is_narrower(self.network, wide) else None


def starting_point(recipe: Recipe, start_from: StrPath | None) -> Start:
    network, recipe, parent, trained = _first_weights(recipe, start_from)
    if hasattr(network, "loss") and "loss" not in recipe.model_fields_set:
        recipe = recipe.model_copy(update={"loss": "own"})
    if side := getattr(network, "input_size", None):
        if side not in range(64, 4097, 32):
            cause = f"has an input_size of {side}"
            raise RoofdiffError(
                recipe.network, cause, "Set it to a multiple of 32, from 64 to 4096."
            )
        recipe = recipe.model_copy(update={"crop": side})
    custom_loss(network, recipe)  # an unknown loss stops the run before training
    return Start(network, recipe, parent, trained)


def _first_weights(recipe: Recipe, start_from: StrPath | None) -> Start:
    torch.manual_seed(recipe.seed)
    if start_from is None:
        for setting in filter(dict(recipe).get, ("on_mistakes", "distil")):
            cause = "needs a model to start from"
            raise RoofdiffError(setting, cause, "Pass `start_from`, or remove the setting.")
        return Start(build(recipe.network, recipe.pretrained, recipe.options), recipe)
    stated = recipe.model_fields_set
    network, parent = load_weights(start_from, recipe.network if "network" in stated else None)
    options, trained = parent.options | public_options(recipe), network
    if options != parent.options:
        name = recipe.network if "network" in stated else parent.network
        network = build(name, False, options)
        if not Start(network, recipe, parent, trained).wider:
            _inherit(trained, network, start_from)
        vars(network).update({"channels": "directions"} if parent.directions[1:] else {})
    inherited = {
        "network": parent.network,
        "options": options,
        "known_failures": recipe.known_failures or parent.known_failures,
        "pixel_sizes": recipe.pixel_sizes if "pixel_sizes" in stated else parent.pixel_sizes,
    }
    return Start(network, recipe.model_copy(update=inherited), parent, trained)


def _inherit(parent: nn.Module, network: nn.Module, name: StrPath) -> None:
    """Copy the parent's weights into `network`, which may add or drop layers but not resize."""
    try:
        network.load_state_dict(parent.state_dict(), strict=False)
    except RuntimeError as error:
        fix = "Omit `options`. A roofnet can be made narrower, if it keeps the same layers."
        raise RoofdiffError(
            name, "has layers whose sizes differ from these options", fix
        ) from error


def keeps_single_image_networks(
    recipe: Recipe, parent: Description | None, subsets: list[Subset]
) -> bool:
    """Return whether the new model takes over its parent's networks for roofs and for layers.

    Training on change alone makes those parts drift. Labelled roofs improve them instead.
    """
    if parent is None or "roofs" not in parent.outputs:
        return False
    if "keep_one_date" in recipe.model_fields_set:
        return recipe.keep_one_date
    taught = any(pair.has_roofs for subset in subsets for pair in subset.train)
    return not taught and recipe.pixel_sizes == parent.pixel_sizes


def public_options(recipe: Recipe) -> dict[str, object]:
    """Return the network's options with paths cut to file names, as model files get shared."""
    return {k: Path(v).name if isinstance(v, str) else v for k, v in recipe.options.items()}


def public_settings(recipe: Recipe) -> dict[str, object]:
    settings = recipe.model_dump(mode="json", exclude=DESCRIPTIVE, exclude_none=True)
    names = {"network": Path(recipe.network).name, "loss": Path(recipe.loss).name}
    return settings | names | {"options": public_options(recipe)}


def describe(
    network: nn.Module, recipe: Recipe, subsets: list[Subset], parent: Description | None
) -> Description:
    """Return the model file's description for a network that is about to be trained."""
    shapes, side = _output_shapes(network, recipe), getattr(network, "input_size", None)
    local = getattr(network, "local", False) and not side
    tiling = (
        {"tile": side - 2 * MARGIN, "margin": MARGIN} if side else {"tile": TILE, "margin": MARGIN}
    )
    earlier_data = parent.data if parent else ()
    return Description(
        network=Path(recipe.network).name,
        options=public_options(recipe),
        directions=("new", "demolished") if shapes["change"][1] == 2 else ("changed",),
        outputs=tuple(name for name in CHANNELS if name in shapes),
        pixel_sizes=recipe.pixel_sizes,
        local=local,
        stride=16 if getattr(network, "stride", None) == 16 else 32,
        input_size=side,
        second_pass=recipe.second_pass and local,
        part_share=recipe.part_share,
        min_max=getattr(network, "min_max", False),
        data=tuple(
            dict.fromkeys([*earlier_data, *(p.folder.credit or p.name for p in subsets if p.train)])
        ),
        terms=terms_of(recipe, subsets, parent),
        known_failures=recipe.known_failures,
        training={"recipe": public_settings(recipe)},
    ).model_copy(update={} if local else tiling)


def _output_shapes(network: nn.Module, recipe: Recipe) -> dict[str, tuple[int, ...]]:
    """Return the output shapes for a dummy pair, or raise if training could not use them."""
    shapes: dict[str, tuple[int, ...]]
    size = (side, side) if (side := getattr(network, "input_size", None)) else (64, 96)
    try:
        with torch.no_grad():
            logits = logits_of(network.eval(), *torch.zeros(2, 1, 3, *size))
        shapes = {name: tuple(logits[name].shape) for name in CHANNELS if name in logits}
    except Exception as error:  # a user's network may raise anything
        cause = f"fails on a pair of {size[1]} × {size[0]} pixels ({type(error).__name__}: {error})"
        fix = (
            "If it accepts only one image size, declare that size, "
            "as with `options={'input_size': 256}`."
        )
        raise RoofdiffError(recipe.network, cause, fix) from error
    network.train()
    allowed: dict[str, list[tuple[int, ...]]]
    allowed = {name: [(1, count, *size) for count in counts] for name, counts in CHANNELS.items()}
    if "change" not in shapes or any(shape not in allowed[name] for name, shape in shapes.items()):
        cause = f"returns logits of shapes {shapes} for images of shape {(1, 3, *size)}"
        raise RoofdiffError(recipe.network, cause, "Return one or two channels at the input size.")
    if shapes["change"][1] == 2 and getattr(network, "channels", None) != "directions":
        fix = (
            "Pass `options={'channels': 'classes'}` if they are no change and change, or "
            "`options={'channels': 'directions'}` if they are new and demolished."
        )
        raise RoofdiffError(
            recipe.network, "returns two channels, but does not declare their meaning", fix
        )
    return shapes


def custom_loss(network: nn.Module, recipe: Recipe) -> Callable[..., Tensor] | None:
    """Return the network's own loss or the user's, if the recipe names one; otherwise None."""
    if ":" in recipe.loss:
        return imported(recipe.loss, "Pass FILE.py:function, or module:function.")
    if recipe.loss == "own" and not hasattr(network, "loss"):
        raise RoofdiffError(recipe.network, "has no method loss", "Set another loss in the recipe.")
    return cast(Callable[..., Tensor], network.loss) if recipe.loss == "own" else None


def for_roofs_alone(description: Description, parent: Description | None) -> Description:
    """Return the description for validating on roofs alone, with any parent's thresholds."""
    if "roofs" not in description.outputs:
        cause = "does not output building segmentation, so footprint tiles cannot validate it"
        raise RoofdiffError(description.network, cause, "Add a dataset of labelled pairs.")
    rules = {"threshold", "calibration", "min_confidence"}
    return description.model_copy(update=parent.model_dump(include=rules) if parent else {})
