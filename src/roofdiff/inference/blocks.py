"""Computing a block of probabilities, as a pure function of a plan and a window."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
import shapely
from affine import Affine

from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import apply
from roofdiff.imagery.contrast import Contrast
from roofdiff.imagery.extremes import Extremes
from roofdiff.imagery.pixels import Image, Mask, warped
from roofdiff.imagery.single import Imagery
from roofdiff.inference.clouds import under_cloud, under_trees
from roofdiff.inference.deferred import Adjustment, Source, deferred
from roofdiff.inference.description import STRIDE, Description, Task
from roofdiff.inference.layer_check import Footprints, check_layer, drawn, for_layers
from roofdiff.inference.maps import NOT_ASSESSED, Maps, Percent, in_percent
from roofdiff.inference.model import Model, Predictor
from roofdiff.inference.prescreening import add_second_pass, screened
from roofdiff.inference.preview import preview
from roofdiff.inference.rectangles import trimmed
from roofdiff.rasters.store import Block
from roofdiff.rasters.tiles import cut


@dataclass(frozen=True)
class Plan:
    """All that a worker needs to compute any block of a run."""

    imagery: Imagery
    model: Predictor
    block_size: int
    adjustments: tuple[Adjustment, ...] = ()  # contrast stretch for each image
    layer: Footprints | None = None  # takes the place of an earlier image

    @classmethod
    def of(cls, imagery: Imagery, model: Predictor, block_size: int | None = None) -> "Plan":
        description = model.description
        unit = STRIDE if description.local else description.tile
        size = description.block if block_size is None else block_size
        if size % unit or not 0 < size <= max(4096, unit):
            cause = f"{size} cannot be used with this model"
            raise RoofdiffError("`block_size`", cause, f"Pass a multiple of {unit} up to 4096.")
        views = imagery.at_most_native()
        if description.min_max:
            return cls(imagery, model, size, tuple(Extremes.of(view).stretched for view in views))
        if "roofs" in description.outputs or description.task != "change":
            return cls(imagery, model, size, tuple(map(Contrast.of, views)))
        return cls(imagery, model, size)  # no stretch, as when published networks are scored

    @property
    def description(self) -> Description:
        """The description of the maps that the plan gives."""
        return self.model.description if self.layer is None else for_layers(self.model.description)

    def for_task(self, task: Task, imagery: Imagery) -> "Plan":
        """Return a plan that runs another of the model file's networks, on any imagery."""
        model = cast(Model, self.model)
        return Plan.of(imagery, Model.load(model.source, model.device, task=task), self.block_size)

    def blocks(self) -> list[PixelBox]:
        """Return the windows of the working grid that may have imagery."""
        layout, imagery = self.imagery.layout, self.imagery
        blocks = layout.working.window.blocks(self.block_size)
        blocks = [block for block in blocks if layout.covers(imagery.output_window(block))]
        if not self.description.local:
            return blocks
        area = shapely.transform(layout.overlap, lambda points: apply(~imagery.to_output, points))
        shapely.prepare(area)
        return [part for block in blocks for part in trimmed(block, area)]


def predict_block(plan: Plan, block: PixelBox) -> Percent | None:
    """Return the block's percentages on the output grid, or None if nothing can be analysed."""
    return _predicted(plan, block)[0]


def encoded_block(plan: Plan, block: PixelBox) -> Block:
    """Return the block's tiles and its preview, for the store. Threads and workers run this."""
    percent, later = _predicted(plan, block)
    if percent is None:
        return Block({})
    window, grid = plan.imagery.output_window(block), plan.imagery.layout.output
    pieces = {name: list(cut(own, window, grid.window)) for name, own in percent.named().items()}
    return Block(pieces, preview(later, window, grid))


def _predicted(plan: Plan, block: PixelBox) -> tuple[Percent | None, Image]:
    """Return the block's percentages, and the after image's pixels for the overview."""
    imagery, description = plan.imagery, plan.description
    context = block.grown(description.margin).clipped(imagery.layout.working.window)
    window = imagery.output_window(block)
    before, after, valid, later = _read(plan, block, context)
    if not window.area or not valid[block.within(context)].any():
        return None, later
    if plan.layer is not None:
        before = drawn(plan.layer, context, imagery.to_output)
    resampled = imagery.layout.working != imagery.layout.output
    if description.local:
        # Interpolation reads past the block.
        maps = _run(plan, before, after, valid, block.grown(4 * resampled).relative_to(context))
    else:
        maps = _run_in_tiles(plan, before, after, valid, block, context)
    visible = valid & ~under_cloud(maps) & ~under_trees(maps)
    maps, masks = Maps(maps.change, maps.roofs), [valid, visible]
    if not resampled:
        maps, masks = maps.part(block.within(context)), [m[block.within(context)] for m in masks]
    else:
        to_context = ~(imagery.to_output @ Affine.translation(*context[:2]))
        to_context @= Affine.translation(*window[:2])
        maps = maps.map(
            lambda bands: np.stack([warped(b, to_context, window.shape) for b in bands])
        )
        masks = [warped(mask.astype(np.float32), to_context, window.shape) > 0.5 for mask in masks]
    in_aoi = imagery.in_aoi(window)
    valid, visible = (mask & in_aoi for mask in masks)
    if not visible.all():
        np.copyto(maps.change, NOT_ASSESSED, where=~visible)
        if maps.roofs is not None:
            # Keep a layer's band under cloud and trees, to distinguish those from nodata.
            np.copyto(
                maps.roofs[0], NOT_ASSESSED, where=~(visible if plan.layer is None else valid)
            )
            np.copyto(maps.roofs[1], NOT_ASSESSED, where=~visible)
    return maps if visible.any() else None, later


def _read(plan: Plan, block: PixelBox, context: PixelBox) -> tuple[Source, Source, Mask, Image]:
    """Return both images, adjusted, where they are valid, and a picture of the block itself."""
    adjustments = plan.adjustments or (np.asarray,) * len(plan.imagery.scenes)
    if plan.model.prescreen and (images := deferred(plan.imagery, context, adjustments)):
        return images[0], images[-1], np.ones(context.shape, bool), images[-1].picture(block)
    before, after, valid = plan.imagery.read(context)
    later, seen = after[block.within(context)], valid[block.within(context)]
    later = later if seen.all() else later * seen[..., None]
    return adjustments[0](before), adjustments[-1](after), valid, later


def _run(plan: Plan, before: Source, after: Source, valid: Mask, part: PixelBox) -> Percent:
    """Return percentages over the images. Prescreening examines only valid pixels in `part`."""
    (height, width), model = before.shape[:2], plan.model
    unit = model.description.input_size or STRIDE
    images = _padded(before, unit), _padded(after, unit)
    whole, wanted = PixelBox(0, 0, width, height), np.zeros(images[0].shape[:2], bool)
    inside = part.clipped(whole).within(whole)
    wanted[inside] = valid[inside]
    if plan.layer is not None:
        maps = in_percent(check_layer(model, *(image[:, :] for image in images)))
    elif model.prescreen:
        maps = screened(model, model.prescreen, *images, wanted)
    else:
        maps = in_percent(model(*(image[:, :] for image in images)))
    if model.description.second_pass:
        add_second_pass(model, maps, *images, wanted)
    return maps.part((slice(height), slice(width)))


def _run_in_tiles(
    plan: Plan, before: Source, after: Source, valid: Mask, block: PixelBox, context: PixelBox
) -> Percent:
    """Return percentages over the context, running the model on one fixed tile at a time."""
    description = plan.description
    maps = description.blank(block.shape)
    for tile in block.blocks(description.tile):
        seen = tile.grown(description.margin).clipped(context)
        where = seen.within(context)
        result = _run(plan, before[where], after[where], valid[where], tile.relative_to(seen))
        maps.part(tile.within(block)).fill_from(result.part(tile.within(seen)))
    left, top, right, bottom = np.abs(np.subtract(block, context))
    return maps.map(lambda bands: np.pad(bands, [(0, 0), (top, bottom), (left, right)], "edge"))


def _padded(image: Source, unit: int) -> Source:
    below, beside = (-side % unit for side in image.shape[:2])
    if not (below or beside):
        return image
    padded = cv2.copyMakeBorder(image[:, :], 0, below, 0, beside, cv2.BORDER_REFLECT)
    return np.asarray(padded, np.uint8)
