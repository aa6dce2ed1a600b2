import errno
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from support import COMMAND, Run, classes, dates, save, toy_model

from roofdiff import RoofdiffError
from roofdiff._support.workspace import claim
from roofdiff.inference.model import Model
from roofdiff.inference.store import BlockStore
from roofdiff.runs.names import RESULTS


@pytest.fixture
def interrupted(detect, pair, tmp_path, monkeypatch):
    """A folder whose disk filled up after four of six blocks."""
    put, folder = BlockStore.put, tmp_path / "out"

    def put_four(store, *block):
        if len(list(store.folder.glob("*.tif"))) == 4:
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
        - {"item.json", "parcels.csv", "parcels.xlsx", "register.gpkg"}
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
        arguments,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and len(list(folder.glob(".unfinished/*/*.tif"))) < 20:
            time.sleep(0.01)
        process.send_signal(getattr(signal, stop))
        assert b"Traceback" not in process.communicate()[1]
    assert not (folder / "run.json").exists()
    assert 0 < detect(*paths, folder, block_size=32).record["blocks_computed"] <= 300
    for name in ("change.tif", "probability.tif"):
        assert np.array_equal(Run(folder).raster(name), detect(*paths).raster(name))
