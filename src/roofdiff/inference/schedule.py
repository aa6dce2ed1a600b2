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


def fingerprint(plan: Plan) -> str:
    """A digest of everything that decides the probabilities."""
    pair, layout, model = plan.pair, plan.pair.layout, cast(Model, plan.model)
    scenes = [
        [(tile.version, tile.grid, tile.bands) for tile in scene.tiles]
        for scene in (pair.earlier, pair.later)
    ]
    place = layout.output, layout.working, shapely.to_wkb(layout.aoi), pair.offset.corrected
    network = model.sha256, model.device, bool(model.look), model.description.task
    facts = version("roofdiff"), scenes, place, network, plan.block_size
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def fill(
    store: BlockStore,
    plan: Plan,
    threads: int,
    scheduler: str | None,
    reporter: Reporter,
) -> int:
    """Compute and store the blocks that are missing, and return how many those were."""
    pair, model = plan.pair, cast(Model, plan.model)
    blocks = [block for block in plan.blocks() if pair.output_window(block) not in store]
    if scheduler and blocks:
        with needs_extra("cluster", "`scheduler`"):
            from roofdiff.inference.cluster import on_cluster
        results = on_cluster(plan, blocks, scheduler, threads)
    else:
        plan = replace(plan, model=model.on_threads(threads_each(len(blocks), threads)))
        results = on_threads(partial(encoded_block, plan), blocks, threads)
    with closing(results):
        done = reporter.track(
            results, "Finding roofs" if pair.is_one_date else "Comparing", len(blocks)
        )
        for encoded, block in zip(done, blocks, strict=True):
            store.put(pair.output_window(block), encoded)
    if not store.assessed():
        store.discard()
        other = "" if pair.is_one_date else f" where {pair.earlier.name} has one"
        cause = f"has no valid pixel{other}"
        raise RoofdiffError(pair.later.name, cause, "Check for cloud, blank fill and masks.")
    return len(blocks)
