import errno
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import COMMAND, Run, classes, dates, save, toy_model

from roofdiff import RoofdiffError
from roofdiff._support.workspace import claim
from roofdiff.buildings import polygonisation
from roofdiff.inference.model import Model
from roofdiff.rasters.store import BlockStore
from roofdiff.runs.names import RESULTS


@pytest.fixture
def interrupted(detect, pair, tmp_path, monkeypatch):
    """A folder whose disk filled up after four of six blocks."""
    put, folder = BlockStore.put, tmp_path / "out"

    def put_four(store, *block):
        if len(store.windows()) == 4:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        put(store, *block)

    with monkeypatch.context() as patch, pytest.raises(RoofdiffError, match="No space left"):
        patch.setattr(BlockStore, "put", put_four)
        detect(*pair, folder)
    assert not any((folder / name).exists() for name in RESULTS.names)
    return folder


def test_a_run_continues_from_its_finished_blocks(detect, pair, interrupted):
    run = detect(*pair, interrupted)
    assert run.record["blocks_computed"] == 2
    assert np.array_equal(run.raster(), classes())
    assert sorted(path.name for path in interrupted.iterdir()) == sorted(
        {*RESULTS.names}
        - {"item.json", "parcels.csv", "parcels.xlsx", "zones.csv", "register.gpkg"}
        - {"layer_probability.tif", "layer_roofs.tif"}
    )


def test_blocks_of_a_changed_image_are_not_mixed_in(detect, pair, interrupted):
    save(pair[1], dates()[0])
    assert not detect(*pair, interrupted).raster().any()


def test_blocks_of_other_settings_are_not_mixed_in(detect, pair, interrupted):
    assert np.array_equal(
        detect(*pair, interrupted, bands=(3, 2, 1)).raster(), np.array([0, 2, 1])[classes()]
    )


def test_blocks_of_another_model_are_not_mixed_in(detect, pair, interrupted, tmp_path):
    other = toy_model(tmp_path / "other.onnx", ("changed",))
    assert detect(*pair, interrupted, model=other).record["blocks_computed"] == 6


def test_damaged_blocks_are_named(detect, pair, interrupted):
    (blocks,) = interrupted.glob(".unfinished/*.blocks")
    blocks.write_bytes(b"damaged" * 1000)
    with pytest.raises(RoofdiffError, match=f"{blocks.name}: is damaged"):
        detect(*pair, interrupted)


def test_buildings_are_traced_while_later_blocks_are_still_to_run(detect, tmp_path, monkeypatch):
    paths = [
        save(tmp_path / f"{i}.tif", np.tile(one[:, :96], (16, 1, 1)))
        for i, one in enumerate(dates())
    ]
    events, patches, done_when_traced = [], polygonisation.patches, []

    def watched(*given):
        done_when_traced.append(events[-1].done)
        return patches(*given)

    monkeypatch.setattr(polygonisation, "patches", watched)
    detect(*paths, block_size=128, threads=1, progress=events.append)
    assert 0 < done_when_traced[0] < events[0].total == 32


def test_new_rules_do_not_run_the_network_again(detect, pair, monkeypatch):
    run = detect(*pair)
    probabilities = run.raster("probability.tif")
    monkeypatch.delattr(Model, "__call__")
    assert not detect(*pair, run.folder, threshold=1, overwrite=True).raster().any()
    assert np.array_equal(detect(*pair, run.folder, min_area=1, overwrite=True).raster(), classes())
    assert np.array_equal(run.raster("probability.tif"), probabilities)


def test_a_second_run_into_the_same_folder_is_refused(detect, pair, tmp_path):
    with claim(tmp_path / "out", RESULTS, overwrite=False) as space:
        with pytest.raises(RoofdiffError, match="another run"):
            detect(*pair, space.folder, overwrite=True)
        assert space.staging.is_dir()


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_stopped_process_continues_to_the_same_result(detect, toy, tmp_path, stop):
    paths = [
        save(tmp_path / f"{i}.tif", np.tile(image, (2, 2, 1))) for i, image in enumerate(dates())
    ]
    folder = tmp_path / "out"
    arguments = [*COMMAND, "detect", *paths, "-o", folder, "--model", toy, "--block-size", "32"]
    with subprocess.Popen(
        [*arguments, "--events"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while json.loads(process.stderr.readline())["done"] < 20:
            pass
        process.send_signal(getattr(signal, stop))
        assert b"Traceback" not in process.communicate()[1]
    assert not (folder / "run.json").exists()
    assert 0 < detect(*paths, folder, block_size=32).record["blocks_computed"] <= 300
    for name in ("change.tif", "probability.tif"):
        assert np.array_equal(Run(folder).raster(name), detect(*paths).raster(name))
