import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from support import Run, classes, command

from roofdiff import RoofdiffError
from roofdiff.inference import cluster
from roofdiff.rasters.store import BlockStore

DASK = Path(sys.executable).with_name("dask")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def workers(tmp_path):
    """A scheduler's address, and two worker processes."""
    file = tmp_path / "scheduler.json"

    def start(*arguments):
        arguments = [DASK, *arguments, *LOOPBACK, "--scheduler-file", file]
        return subprocess.Popen(arguments, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        deadline = time.monotonic() + 60
        while not file.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_same_result(detect, pair, workers, monkeypatch):
    expected = detect(*pair, block_size=32).raster("probability.tif")
    client, processes = workers
    put, held = BlockStore.put, []

    def put_and_kill(store, *block):
        put(store, *block)
        held.append(sum(map(len, client.processing().values())) + len(client.who_has()))
        if len(held) == 20:
            processes[0].kill()

    monkeypatch.setattr(BlockStore, "put", put_and_kill)
    run = detect(*pair, block_size=32, scheduler=client.scheduler.address)
    assert np.array_equal(run.raster("probability.tif"), expected)
    assert processes[0].poll() is not None
    assert 0 < max(held[:80]) < 40  # of 80 blocks


def test_a_local_cluster(toy, pair, tmp_path):
    out = tmp_path / "out"
    result = command(
        "detect", *pair, "-o", out, "--model", toy, "--scheduler", "local", "--threads", 2
    )
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr
    assert np.array_equal(Run(out).raster(), classes())


def test_an_absent_scheduler_is_an_error(detect, pair, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(RoofdiffError, match="the cluster failed"):
            detect(*pair, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
