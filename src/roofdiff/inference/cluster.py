"""Computing blocks on Dask workers. They open the imagery; tasks carry everything else."""

import logging
import pickle
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster

from roofdiff._support.parallel import in_order
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.inference.blocks import Plan, encoded_block
from roofdiff.rasters.store import Block

CONNECT_SECONDS = 15
WORKER_SECONDS = 120
TASKS_A_THREAD = 4


def on_cluster(
    plan: Plan, blocks: list[PixelBox], scheduler: str, threads: int
) -> Generator[Block]:
    try:
        with _connected(scheduler, threads) as client:
            # Submitted as a task, not scattered, so that Dask recreates it if workers are lost.
            with warnings.catch_warnings(action="ignore"):  # about its size
                shared = client.submit(_unpack, pickle.dumps(plan), version("roofdiff"), pure=False)

            def submit(block: PixelBox) -> Any:
                return client.submit(_run, shared, tuple(block), pure=False)

            limit = TASKS_A_THREAD * sum(client.nthreads().values())
            yield from in_order(submit, blocks, limit)
    except (OSError, CancelledError, KilledWorker, ImportError) as error:
        fix = (
            "Check the scheduler, and that roofdiff is installed on the workers. "
            "Then repeat the command to resume."
        )
        raise RoofdiffError(scheduler, f"the cluster failed ({error})", fix) from error


@contextmanager
def _connected(scheduler: str, threads: int) -> Iterator[Client]:
    with ExitStack() as stack:
        address: Any = scheduler
        if scheduler == "local":
            # Even with no dashboard, a scheduler serves HTTP; by default, on every interface.
            stack.enter_context(dask.config.set({"distributed.scheduler.http.routes": []}))
            cluster = LocalCluster(
                n_workers=threads,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            address = stack.enter_context(cluster)
        try:
            client = stack.enter_context(
                Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            )
        except ValueError as error:
            fix = "Pass local, or an address such as tcp://host:8786."
            raise RoofdiffError(scheduler, "is not a scheduler's address", fix) from error
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
        yield client


def _unpack(plan: bytes, expected: str) -> Any:
    if (found := version("roofdiff")) != expected:
        raise RoofdiffError(
            "a worker", f"has roofdiff {found}", f"Install {expected} on all workers."
        )
    return pickle.loads(plan)


def _run(plan: Plan, block: tuple[int, int, int, int]) -> Block:
    return encoded_block(plan, PixelBox(*block))
