"""Where the time of `detect` goes on the 8192 px pair, in processor seconds of all threads.

The network's rate is set beside that of a large int8 matrix product on the same engine.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from common import arguments, tiled_pair
from speed import SIDE

from roofdiff.api import detect as detection
from roofdiff.imagery.pair import Pair
from roofdiff.inference import model, schedule
from roofdiff.networks.registry import cost

MATRIX = 1024
BLOCKS = "reading, shrinking and compressing blocks"
seconds, pixels = Counter(), Counter()


def timed(
    owner: object, name: str, stage: str | Callable[..., str], clock: Callable[[], float]
) -> None:
    """`stage` is a name, or gives one from the call's arguments."""
    function = getattr(owner, name)

    def wrapper(*given: object) -> object:
        started = clock()
        result = function(*given)
        seconds[stage(*given) if callable(stage) else stage] += clock() - started
        return result

    setattr(owner, name, wrapper)


def which_network(loaded: model.Model, before: np.ndarray, _: object) -> str:
    name = "network" if loaded.prescreen else "prescreening"
    pixels[name] += before[..., 0].size
    return name


def matrix_rate() -> float:
    """Multiply-adds a second on one core, with weights packed beforehand as a network's are."""
    graph = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 20]>
        product (uint8[{MATRIX}, {MATRIX}] a) => (int32[{MATRIX}, {MATRIX}] c)
        {{ c = MatMulInteger (a, b) }}""")
    values = np.random.default_rng(0).integers(64, size=(MATRIX, MATRIX))
    graph.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.int8), "b"))
    session, times = model._session(graph.SerializeToString(), model.CPU, 1), []
    for _ in range(30):
        started = time.thread_time()
        session.run(None, {"a": values.astype(np.uint8)})
        times.append(time.thread_time() - started)
    return MATRIX**3 / min(times)


def main() -> None:
    data = arguments(__doc__).parse_args().data
    subprocess.run([sys.executable, "-c", "import roofdiff.cli.app, roofdiff.api.detect"])
    seconds["start"] = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    timed(Pair, "registered", "registration", time.process_time)
    timed(model.Model, "__call__", which_network, time.thread_time)
    timed(schedule, "encoded_block", BLOCKS, time.thread_time)
    with tempfile.TemporaryDirectory() as folder:
        pair, started = tiled_pair(data, SIDE, Path(folder)), time.process_time()
        detection.detect(*pair, Path(folder, "out"), device="cpu", threads=2)
    rest = time.process_time() - started - seconds["registration"] - seconds[BLOCKS]
    seconds["polygons, layers, COGs and the report"] = rest
    seconds[BLOCKS] -= seconds["network"] + seconds["prescreening"]
    for stage, spent in seconds.most_common():
        print(f"{100 * spent / seconds.total():3.0f}%  {spent:5.1f} s  {stage}")
    options = model.Model.load("default").description.options
    rate = cost("roofnet", options)["gmacs"] * 1e9 / 256**2 * pixels["network"] / seconds["network"]
    peak = matrix_rate()
    print(f"The network saw {pixels['network'] / SIDE**2:.0%} as many pixels as the pair has.")
    print(
        f"It ran {rate / 1e9:.0f} G multiply-adds a second: {rate / peak:.0%} of {peak / 1e9:.0f}."
    )


if __name__ == "__main__":
    main()
