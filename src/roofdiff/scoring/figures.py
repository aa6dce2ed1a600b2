"""Pictures of scores and errors."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff.datasets.examples import Label
from roofdiff.imagery.pixels import Image, Mask
from roofdiff.scoring.counts import Counts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Indexed by 2 × found + truth, as in DFANet's Figure 9. The last, grey, is for unlabelled pixels.
ERROR_COLOURS = np.array([(0, 0, 0), (0, 255, 0), (255, 0, 0), (255,) * 3, (128,) * 3], np.uint8)
MAX_PANEL_PIXELS = 1560  # per side; Matplotlib needs gigabytes to shrink larger heat maps


def error_map(found: Mask, label: Label) -> Image:
    return ERROR_COLOURS[np.where(label.known, 2 * found + label.changed, 4)]


def save_png(path: Path, image: NDArray[np.uint8]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(cv2.imencode(".png", np.atleast_3d(image)[..., ::-1])[1].tobytes())


def plot_precision_recall(curve: Sequence[Counts], result: Counts, title: str, path: Path) -> None:
    axes = _axes(title, "Recall (%)", "Precision (%)")
    if points := [(100 * c.recall, 100 * c.precision) for c in curve if c.tp]:
        axes.plot(*zip(*points, strict=True), label="Pixels, at each threshold")
    label = f"As scored: F1 {100 * result.f1:.2f}"
    axes.plot(100 * result.recall, 100 * result.precision, "o", color="crimson", label=label)
    axes.set(xlim=(0, 101), ylim=(0, 101))
    _save(axes, path)


def plot_f1_against_cost(
    rows: Sequence[tuple[str, float, float | None, float | None]], title: str, path: Path
) -> None:
    """Save a scatter plot. Each row is a name, GMACs, our F1 and the published F1 in percent."""
    axes = _axes(title, "Measured G multiply-adds per 256 px pair", "F1 (%)")
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("{x:.3g}")
    axes.tick_params(axis="x", which="minor", labelsize=7)
    for index, (name, cost, ours, published) in enumerate(rows):
        style = {"marker": "os^DvP"[index % 6], "color": f"C{index % 10}", "linestyle": ""}
        f1 = np.nan if ours is None else ours
        axes.plot(cost, f1, label=name, **style)  # type: ignore[arg-type]
        if published is not None:
            axes.plot(cost, published, markerfacecolor="none", **style)  # type: ignore[arg-type]
    _save(axes, path, "Filled: ours\nHollow: published")


def plot_heat_maps(
    dates: Sequence[Image], heat: Sequence[tuple[str, NDArray[np.floating]]], path: Path
) -> None:
    """Save both images, then each probability map over the after image. NaN is transparent."""
    from matplotlib.figure import Figure

    (height, width), count = dates[1].shape[:2], len(dates) + len(heat)
    size = 4 * count + 1, float(np.clip(4 * height / width, 1.5, 12)) + 0.4
    figure = Figure(figsize=size, dpi=130, layout="constrained")
    panels = [("Before", None), ("After", None), *heat]
    scale = min(MAX_PANEL_PIXELS / max(height, width), 1)

    def shown(image: NDArray[Any]) -> cv2.typing.MatLike:
        sides = math.ceil(width * scale), math.ceil(height * scale)
        return cv2.resize(image, sides, interpolation=cv2.INTER_AREA)

    for index, (axes, (title, values)) in enumerate(
        zip(figure.subplots(1, count), panels, strict=True)
    ):
        axes.imshow(shown(dates[min(index, 1)]), extent=(0, width, height, 0))
        axes.set_title(title, parse_math=False)
        axes.set_axis_off()
        if values is not None:
            drawn = axes.imshow(
                shown(values), "jet", alpha=0.65, vmin=0, vmax=1, extent=(0, width, height, 0)
            )
    figure.colorbar(drawn, label="Probability of change")
    figure.savefig(path)


def _axes(title: str, across: str, up: str) -> "Axes":
    from matplotlib.figure import Figure  # slow to import, and few commands draw

    axes = Figure(figsize=(8, 5), dpi=130, layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.set_title(title, parse_math=False, wrap=True, fontsize=11)
    axes.grid(alpha=0.3)
    return axes


def _save(axes: "Axes", path: Path, key: str | None = None) -> None:
    axes.legend(title=key, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    axes.figure.figure.savefig(path)


def plot_training(
    losses: list[dict[str, float]], scores: list[dict[str, float]], path: Path
) -> None:
    """Save a plot of a run's loss and validation F1, by step."""
    from matplotlib.figure import Figure

    figure = Figure((9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    left.plot([row["step"] for row in losses], [row["loss"] for row in losses], ".-", markersize=2)
    left.set(xlabel="Step", title="Loss")
    right.plot([row["step"] for row in scores], [100 * row["f1"] for row in scores], "o-")
    right.set(xlabel="Step", title="Pixel F1 on validation, in percent")
    figure.savefig(path, dpi=120)
