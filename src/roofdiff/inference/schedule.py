"""Filling a store with the blocks that it lacks, on threads or on a cluster."""

import hashlib
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import cast

import shapely

from roofdiff._support.parallel import on_threads, threads_each
from roofdiff._support.reporting import Reporter
from roofdiff.errors import RoofdiffError, needs_extra
from roofdiff.inference.blocks import Plan, encoded_block
from roofdiff.inference.model import Model
from roofdiff.inference.store import BlockStore

TITLES = {"change": "Comparing", "roofs": "Finding roofs", "layer": "Checking footprints"}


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
    threads: int,
    scheduler: str | None,
    reporter: Reporter,
) -> int:
    """Compute and store the blocks that are missing, and return how many those were."""
    imagery, model = plan.imagery, cast(Model, plan.model)
    blocks = [block for block in plan.blocks() if imagery.output_window(block) not in store]
    if scheduler and blocks:
        with needs_extra("cluster", "`scheduler`"):
            from roofdiff.inference.cluster import on_cluster
        results = on_cluster(plan, blocks, scheduler, threads)
    else:
        plan = replace(plan, model=model.on_threads(threads_each(len(blocks), threads)))
        results = on_threads(partial(encoded_block, plan), blocks, threads)
    with closing(results):
        done = reporter.track(results, TITLES[model.description.task], len(blocks))
        for encoded, block in zip(done, blocks, strict=True):
            store.put(imagery.output_window(block), encoded)
    if not store.assessed():
        store.discard()
        cause = "has no valid pixel" + "".join(
            f" where {s.name} has one" for s in imagery.scenes[:-1]
        )
        raise RoofdiffError(imagery.later.name, cause, "Check for cloud, blank fill and masks.")
    return len(blocks)
