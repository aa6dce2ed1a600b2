"""Computing blocks into a store, on threads or on a cluster."""

import hashlib
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import cast

import shapely

from roofdiff._support.parallel import on_threads, threads_each
from roofdiff._support.reporting import Reporter
from roofdiff.errors import RoofdiffError, needs_extra
from roofdiff.geo.box import PixelBox
from roofdiff.inference.blocks import Plan, encoded_block
from roofdiff.inference.model import Model
from roofdiff.rasters.store import BlockStore

TITLES = {
    "change": "Comparing images",
    "roofs": "Finding buildings",
    "layer": "Checking footprints",
}


def fingerprint(plan: Plan) -> str:
    """Return a hash of everything that determines the probabilities."""
    imagery, layout, model = plan.imagery, plan.imagery.layout, cast(Model, plan.model)
    scenes = [[(t.version, t.grid, t.bands) for t in scene.tiles] for scene in imagery.scenes]
    # An area of interest that holds the whole grid changes no pixel.
    aoi = None if shapely.covers(layout.aoi, shapely.box(*layout.output.window)) else layout.aoi
    place = layout.output, layout.working, shapely.to_wkb(aoi), imagery.offset.corrected
    network = model.sha256, model.device, bool(model.prescreen), model.description.task
    layer = None if plan.layer is None else plan.layer.digest()
    facts = version("roofdiff"), scenes, layer, place, network, plan.block_size
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def fill(
    store: BlockStore,
    plan: Plan,
    blocks: list[PixelBox],
    threads: int,
    scheduler: str | None,
    reporter: Reporter,
) -> Generator[None]:
    """Compute the blocks, a few ahead of the caller, and yield each time the next is stored."""
    imagery, model = plan.imagery, cast(Model, plan.model)
    if scheduler and blocks:
        with needs_extra("cluster", "`scheduler`"):
            from roofdiff.inference.cluster import on_cluster
        results = on_cluster(plan, blocks, scheduler, threads)
    else:
        plan = replace(plan, model=model.on_threads(threads_each(len(blocks), threads)))
        results = on_threads(partial(encoded_block, plan), blocks, threads)
    title = TITLES[model.description.task]
    with closing(results), reporter.stage(title, len(blocks)) as advance:
        advance(0)
        for done, (result, block) in enumerate(zip(results, blocks, strict=True), start=1):
            store.put(imagery.output_window(block), result)
            advance(done)
            if done < len(blocks):  # after the last, go on to release the workers
                yield
    if not store.has_data():
        cause = "has no valid pixel" + "".join(
            f" where {s.name} has one" for s in imagery.scenes[:-1]
        )
        raise RoofdiffError(
            imagery.later.name, cause, "Check for cloud, uniform nodata areas and masks."
        )
