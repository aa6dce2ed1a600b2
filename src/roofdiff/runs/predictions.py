"""A run's probability maps, from which buildings are polygonised while the model runs."""

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import shapely

from roofdiff._support.reporting import Reporter
from roofdiff._support.workspace import Workspace
from roofdiff.buildings.components import MARGIN
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.access import Handles, read_file
from roofdiff.inference.blocks import Plan
from roofdiff.inference.maps import ROOF_BANDS, Maps, Percent
from roofdiff.inference.preview import joined
from roofdiff.inference.schedule import fill, fingerprint
from roofdiff.rasters.cog import Header, write_cog
from roofdiff.rasters.store import BlockStore
from roofdiff.rasters.tiles import Bands
from roofdiff.runs.names import OVERVIEW
from roofdiff.runs.record import Record

FINGERPRINT_TAG = "ROOFDIFF_FINGERPRINT"


class Predictions:
    """Maps that an earlier run wrote. `files` is keyed by the fields of `Maps`."""

    finished = 0.0  # when the last block was computed, by `time.perf_counter`

    def __init__(self, files: dict[str, Path]) -> None:
        self._files, self._handles = files, Handles()

    def when_ready(self, windows: Iterable[PixelBox]) -> Iterator[PixelBox]:
        """Yield each window once it and its margin can be read. For the run's main thread only."""
        return iter(windows)

    def read(self, window: PixelBox) -> Percent:
        """Return all maps in a window. Any thread may call this."""
        return Maps(**{name: self.bands(name, window) for name in self._files})

    def bands(self, name: str, window: PixelBox) -> Bands:
        """Return one of the maps in a window."""
        path = str(self._files[name])
        return np.asarray(self._handles.read(path, lambda file: file.read(window=window.ranges)))

    def stage(self, folder: Path) -> None:
        """Write the maps and the overview into a folder."""
        for path in *self._files.values(), self._files["change"].with_name(OVERVIEW):
            shutil.copyfile(path, folder / path.name)

    def close(self) -> None:
        self._handles.close()


class _Computed(Predictions):
    """Maps that the model computes as they are asked for, from the first block that is missing."""

    def __init__(
        self,
        files: dict[str, Path],
        plan: Plan,
        run: str,
        store: BlockStore,
        record: Record,
        reporter: Reporter,
    ) -> None:
        super().__init__(files)
        description, place, settings = plan.description, plan.imagery.output_window, record.settings
        roofs_alone = description.task == "roofs" and plan.layer is None
        self._bands = {
            "change": ["roof"] if roofs_alone else description.directions,
            "roofs": ROOF_BANDS,
        }
        self._store, self._grid, self._run = store, plan.imagery.layout.output, run
        stored = store.windows()
        blocks = [block for block in plan.blocks() if place(block) not in stored]
        record.blocks_computed += len(blocks)
        self._queue = shapely.STRtree([shapely.box(*place(block)) for block in blocks])
        self._steps = fill(store, plan, blocks, settings.threads, settings.scheduler, reporter)
        self._done = 0

    def when_ready(self, windows: Iterable[PixelBox]) -> Iterator[PixelBox]:
        for window in windows:
            last = self._queue.query(shapely.box(*window.grown(MARGIN))).max(initial=-1)
            while self._done <= last:
                next(self._steps, None)
                self._done, self.finished = self._done + 1, time.perf_counter()
            yield window

    def bands(self, name: str, window: PixelBox) -> Bands:
        return self._store.read(name, len(self._bands[name]), window)

    def stage(self, folder: Path) -> None:
        list(self._steps)
        (folder / OVERVIEW).write_bytes(joined(self._store.previews(), self._grid))
        for name, path in self._files.items():
            header = Header(self._grid, self._bands[name], 0.01, {FINGERPRINT_TAG: self._run})
            write_cog(self._store, name, header, folder / path.name)

    def close(self) -> None:
        self._steps.close()


@contextmanager
def predicted(
    space: Workspace, plan: Plan, names: dict[str, str], record: Record, reporter: Reporter
) -> Iterator[Predictions]:
    """Yield a plan's maps, from the output folder if it has them. `names` gives their files."""
    run, outputs = fingerprint(plan), plan.description.outputs
    files = {
        str(output): space.folder / name for output, name in names.items() if output in outputs
    }
    if _made_by(files.values(), run) and (space.folder / OVERVIEW).exists():
        with closing(Predictions(files)) as maps:
            yield maps
        return
    with (
        BlockStore(space.scratch / f"{run}.blocks") as store,
        closing(_Computed(files, plan, run, store, record, reporter)) as maps,
    ):
        yield maps


def _made_by(rasters: Iterable[Path], run: str) -> bool:
    try:
        tags = [read_file(path, lambda file: file.tags()) for path in rasters]
    except RoofdiffError:
        return False
    return all(own.get(FINGERPRINT_TAG) == run for own in tags)
