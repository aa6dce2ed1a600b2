"""A recipe: everything that decides a training run, as a validated TOML file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from roofdiff._support.types import SplitBy, StrPath
from roofdiff.errors import RoofdiffError
from roofdiff.geo.layout import PixelSizes
from roofdiff.inference.description import PART_SHARE

RECIPES = Path(__file__).with_name("recipes")
DESCRIPTIVE = {"terms", "known_failures"}  # settings that describe a model, and do not shape it
ADDITION_DEPTH = 0.18, 0.45  # the least and most of a building's length that a synthetic one takes
THRESHOLDS = (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8)
LOSSES = "cross-entropy+dice", "cross-entropy", "weighted-cross-entropy", "own"
CROP_SETTINGS = {
    *("on_change", "same_image", "shift", "relight", "blur", "paste", "additions"),
    *("addition_depth", "demolitions", "lean", "restyle", "halls", "vehicles", "weather", "clouds"),
    *("invented", "sharpen"),
}

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[float, Field(ge=0.01, le=1)]


def _known_loss(name: str) -> str:
    if name not in LOSSES and ":" not in name:
        raise ValueError(f"use FILE.py:function, or one of {', '.join(LOSSES)}")
    return name


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Folder(Strict):
    path: str  # relative to the data root
    weight: Positive | None = None  # its share of the crops; by default, its share of the pixels
    pixel_size: Positive | None = None
    credit: str = ""
    use: Literal["both", "training", "validation"] = "both"
    unlabelled_weight: Share = 1  # in the loss, of ground where its labels mark no building
    unchanged: bool = False  # its pairs have no labels, and no building changed in them


class Budget(Strict):
    steps: Count | None = None
    epochs: Positive | None = None
    minutes: Positive | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("set exactly one of steps, epochs and minutes")
        return self


class Recipe(Strict):
    network: str = "roofnet"
    options: dict[str, Any] = {}
    pretrained: bool = True
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    budget: Budget = Budget(minutes=25)
    devices: Count = 1
    folders: tuple[Folder, ...] = ()
    split_by: SplitBy = "area"
    ignore: int | None = None
    pixel_size: Positive | None = None  # of plain images, where their folder states none
    pixel_sizes: PixelSizes = PixelSizes(0.4, 0.5, 0.65)
    native_pixels: bool = False
    terms: str = ""  # the licence terms of `folders`, or of all the data if there are none
    known_failures: tuple[str, ...] = ()

    sampling: Literal["random", "tiles"] = "random"
    crop: Annotated[int, Field(ge=32, multiple_of=32)] = 128
    batch: Count = 16
    on_change: Share = 0.5
    on_mistakes: Share = 0
    same_image: Share = 0.04
    shift: Annotated[float, Field(ge=0)] = 4
    relight: Annotated[float, Field(ge=0, le=3)] = 1
    blur: Share = 0
    sharpen: Share = 0
    turns: Literal["any", "flips", "none"] = "any"
    interpolation: Literal["linear", "cubic"] = "linear"
    paste: Share = 0
    additions: Share = 0
    addition_depth: tuple[Share, Share] = ADDITION_DEPTH
    demolitions: Share = 0
    invented: Share = 0
    lean: Share = 0.25
    restyle: Share = 0
    halls: Share = 0
    vehicles: Share = 0
    weather: Share = 0
    clouds: Share = 0
    finish_step: Count | None = None
    finish: dict[str, Any] = {}  # settings of the crops, which apply from that step on

    loss: Annotated[str, AfterValidator(_known_loss)] = LOSSES[0]
    class_weights: tuple[Positive, Positive] | None = None  # changed, unchanged
    gap_weight: Annotated[float, Field(ge=0, le=100)] = 0
    small_weight: Annotated[float, Field(ge=1, le=100)] = 1
    distil: Annotated[float, Field(ge=0, le=100)] = 0  # the weight of imitating the start
    roofs_weight: Annotated[float, Field(ge=0, le=100)] = 0.5
    optimiser: Literal["muon", "sgd", "adam"] = "muon"
    schedule: Literal["trapezoid", "linear", "constant"] = "trapezoid"
    rate: Positive = 2e-3
    encoder_rate: Positive | None = None
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    keep: Annotated[float, Field(ge=0, lt=1)] = 0
    weight_decay: Annotated[float, Field(ge=0)] = 0.05

    keep_one_date: bool = False  # the start's network for single images, in place of a new one
    second_pass: bool = False
    look_steps: Annotated[int, Field(ge=0)] = 0
    look_options: dict[str, Any] = {}  # narrower options, to which the prescreening model is pruned
    # Higher thresholds are faster, but they miss small additions, which few labels show.
    look_thresholds: Annotated[tuple[Threshold, ...], Field(min_length=1)] = (
        0.2,
        0.1,
        0.05,
        0.02,
        0.01,
    )

    choose_by: Literal["buildings", "pixels"] = "buildings"
    validations: Count | Literal["epoch"] = 4
    # A tie goes to the earlier.
    thresholds: Annotated[tuple[Threshold, ...], Field(min_length=1)] = THRESHOLDS
    min_confidences: Annotated[tuple[Share, ...], Field(min_length=1)] = 0.5, 0.4, 0.6, 0.3, 0.7
    part_share: Positive = PART_SHARE  # scales the minimum confidence for additions
    validation_megapixels: Positive = 24  # about this much of each folder
    layer_threshold: Threshold = 0.5  # the rules of the network for footprint layers
    layer_confidence: Share = 0.5

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        sizes = self.pixel_sizes
        if not 0 < sizes.finest <= sizes.preferred <= sizes.coarsest:
            raise ValueError("pixel_sizes must satisfy 0 < finest <= preferred <= coarsest")
        if len({f.weight is None for f in self.folders if f.use != "validation"}) > 1:
            raise ValueError("set a weight for every training folder, or for none")
        if self.batch % self.devices:
            raise ValueError(
                "batch must be a multiple of devices, because the devices share each batch"
            )
        if self.finish:
            if not self.finish_step or not self.finish.keys() <= CROP_SETTINGS:
                raise ValueError(f"finish needs finish_step, and takes {sorted(CROP_SETTINGS)}")
            self.finishing()
        return self

    @property
    def reads_layer(self) -> bool:
        """Whether the network takes a footprint layer as an input."""
        return bool(self.options.get("reads_layer"))

    def finishing(self) -> "Recipe":
        """The recipe as it is from `finish_step` on."""
        return Recipe.model_validate(dict(self) | self.finish | {"finish": {}, "finish_step": None})


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def overrides(
    steps: int | None, epochs: float | None, minutes: float | None, **settings: Any
) -> dict[str, Any]:
    """The options that were given, in the form of a recipe's settings."""
    return _given(budget=_given(steps=steps, epochs=epochs, minutes=minutes) or None, **settings)


def load_recipe(recipe: StrPath, changes: dict[str, Any]) -> Recipe:
    names = sorted(path.stem for path in RECIPES.glob("*.toml"))
    path = RECIPES / f"{recipe}.toml" if recipe in names else Path(recipe)
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
        if settings.get("extends") in names:
            base = load_recipe(settings.pop("extends"), {})
            stale = {"terms"} if "folders" in settings else set()  # they describe other data
            settings = base.model_dump(exclude_unset=True, exclude=stale) | settings
        if isinstance(options := settings.get("options"), dict):
            changes = changes | {"options": options | dict(changes.get("options", {}))}
        return Recipe.model_validate(settings | changes)
    except OSError as error:
        fix = f"Pass a TOML file, or one of: {', '.join(names)}."
        raise RoofdiffError(path, str(error.strerror), fix) from error
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        fix = "Correct the recipe or the option; docs/reference/recipes.md lists the settings."
        raise RoofdiffError(recipe, faults.lstrip(": "), fix) from error
    except ValueError as error:
        raise RoofdiffError(
            path, f"is not TOML ({error})", "Correct it, and save it as UTF-8."
        ) from error
