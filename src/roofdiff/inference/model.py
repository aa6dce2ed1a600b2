"""A model file, run by ONNX Runtime."""

import base64
import hashlib
import os
import sys
import threading
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass, field, replace
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Literal, Protocol, get_args

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from roofdiff._support.types import Device, StrPath
from roofdiff.errors import NoRoofsError, RoofdiffError, needs_extra, public
from roofdiff.imagery.pixels import Image
from roofdiff.inference.description import (
    GRAPH_OUTPUTS,
    PRESCREEN_KEY,
    TASK_KEYS,
    Description,
    Task,
)
from roofdiff.inference.downloads import MAX_BYTES, fetched, is_address
from roofdiff.inference.maps import Maps, Probabilities

BUNDLED = Path(__file__).with_name("bundled")
MODEL_FILE = "model.onnx"
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
NO_GPU = "ONNX Runtime found no GPU that works with its CUDA libraries and the driver"
# Settings for a roof network that checks a layer: uncalibrated, it needs a high minimum confidence.
UNCALIBRATED_RULES = {"min_confidence": 0.75, "part_share": 1}

_building = threading.Lock()
_on_gpu = threading.Lock()  # concurrent calls would each take GPU memory, and be no faster


class Predictor(Protocol):
    """A model in any engine: ONNX Runtime for `detect`, or PyTorch during training."""

    @property
    def description(self) -> Description: ...

    @property
    def prescreen(self) -> "Predictor | None": ...

    def __call__(self, before: Image, after: Image) -> Probabilities: ...


def as_batch(image: Image) -> NDArray[np.uint8]:
    """Return an image in the shape that a graph takes: 1, RGB, height, width."""
    return image[None].transpose(0, 3, 1, 2)


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob(f"*/{MODEL_FILE}"))


def locate_model(model: StrPath, name: str = MODEL_FILE) -> Path:
    """Return the model file for a bundled name, a training folder, a path or an address.

    With another `name`, return the file of that type beside it.
    """
    if is_address(model):
        return fetched(str(model), name)
    path = BUNDLED / model if model in bundled_names() else Path(model).expanduser()
    path = path / MODEL_FILE if path.is_dir() else path
    if not path.is_file():
        fix = f"Pass a {MODEL_FILE} from `roofdiff train`, or one of: {', '.join(bundled_names())}."
        raise RoofdiffError(path, "no such model", fix)
    return path if name == MODEL_FILE else path.with_suffix(Path(name).suffix)


@dataclass(frozen=True)
class Model:
    source: str = field(repr=False)  # as passed to `load`; an address may hold a token
    description: Description
    sha256: str
    device: Literal["cpu", "cuda"]
    graph: bytes = field(repr=False)
    prescreen: "Model | None" = None  # low-resolution model that selects where this one runs
    threads: int = 1  # inside one call
    notes: tuple[str, ...] = ()  # for the user
    _session: list[Any] = field(default_factory=list, init=False, repr=False, compare=False)

    @property
    def name(self) -> str:
        """The source, without any token."""
        return public(self.source) if is_address(self.source) else self.source

    @classmethod
    def load(
        cls, model: StrPath, device: Device = "cpu", first_look: bool = True, task: Task = "change"
    ) -> "Model":
        """Load the network that a model file holds for a task.

        A file that has none for footprint layers returns its network for roofs instead.
        """
        path = locate_model(model)
        try:
            if path.stat().st_size >= MAX_BYTES:
                raise ValueError("too large")
            loaded = cls._of(os.fspath(model), path.read_bytes(), path, first_look, task)
        except RoofdiffError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            cause = "is not a model: it cannot be read as ONNX"
            raise RoofdiffError(
                path, cause, f"Pass a {MODEL_FILE} from `roofdiff train`."
            ) from error
        if device not in get_args(Device):
            raise RoofdiffError("`device`", f"{device} is unknown", "Pass auto, cpu or cuda.")
        if device == "cpu":
            return loaded
        try:  # no prescreening: its many small calls would leave a GPU idle
            graph = _for_cuda(loaded.graph, loaded.description.input_size or 256)
            return replace(loaded, device="cuda", graph=graph, prescreen=None)
        except RoofdiffError as error:
            if device == "cuda":
                raise
            if not list(distributions(name="onnxruntime-gpu")):
                return loaded  # no GPU was expected
            return replace(loaded, notes=(f"The CPU was used: {error.cause}.",))

    @classmethod
    def _of(
        cls, source: str, graph: bytes, path: Path, first_look: bool = False, task: Task = "change"
    ) -> "Model":
        metadata = _session(graph, CPU, 1, optimised=False).get_modelmeta().custom_metadata_map
        description, digest = Description.from_metadata(metadata, path), hashlib.sha256(graph)

        def packed(key: str) -> Model:
            return cls._of(source, base64.b64decode(metadata[key]), path)

        if task != "change":
            keys = [key for key in (TASK_KEYS[task], TASK_KEYS["roofs"]) if key in metadata]
            if not keys:
                fix = "Pass a bundled model, or a roofnet trained with this release."
                cause = "only detects change, and cannot segment the buildings in one image"
                raise NoRoofsError(source, cause, fix)
            found = replace(packed(keys[0]), sha256=digest.hexdigest())
            if found.description.task == task:
                return found
            return replace(
                found, description=found.description.model_copy(update=UNCALIBRATED_RULES)
            )
        prescreen = packed(PRESCREEN_KEY) if first_look and PRESCREEN_KEY in metadata else None
        return cls(source, description, digest.hexdigest(), "cpu", graph, prescreen)

    def on_threads(self, threads: int) -> "Model":
        return replace(
            self, threads=threads, prescreen=self.prescreen and self.prescreen.on_threads(threads)
        )

    def __call__(self, before: Image, after: Image) -> Probabilities:
        outputs = self.description.outputs
        arrays = self._run([GRAPH_OUTPUTS[name] for name in outputs], before, after)
        return Maps(**dict(zip(outputs, arrays, strict=True)))

    def features(self, image: Image) -> NDArray[np.float32]:
        """Return a single-image model's feature map, with axes feature, row, column."""
        return self._run(["features"], image, image)[0]

    def session(self) -> Any:
        """Return the ONNX Runtime session, building and caching it on first use."""
        with _building:
            if not self._session:
                provider = CUDA if self.device == "cuda" else CPU
                self._session.append(_session(self.graph, provider, self.threads))
        return self._session[0]

    def _run(self, outputs: list[str], before: Image, after: Image) -> list[NDArray[np.float32]]:
        feed = {"before": as_batch(before), "after": as_batch(after)}
        with _on_gpu if self.device == "cuda" else nullcontext():
            return [batch[0] for batch in self.session().run(outputs, feed)]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_session": []}  # another process builds its own


def _for_cuda(graph: bytes, side: int) -> bytes:
    # Both packages write the same files, so whichever was installed last is the one that runs.
    cause = "the ONNX Runtime that was installed last is the one without CUDA"
    fix = "Uninstall onnxruntime, and install onnxruntime-gpu again"
    _require(CUDA, onnxruntime.get_available_providers(), cause, fix)
    with needs_extra("cuda", "`device='cuda'`"):
        from roofdiff.inference.float16 import as_float16
    graph = as_float16(graph)
    try:
        # Some faults, such as a missing cuDNN, appear only at the first run.
        image = as_batch(np.zeros((side, side, 3), np.uint8))
        _session(graph, CUDA, 1).run(None, {"before": image, "after": image})
    except RoofdiffError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        fix = "Update the driver and CUDA, or pass `device='cpu'`."
        raise RoofdiffError("`device='cuda'`", f"{NO_GPU} ({error})", fix) from error
    return graph


def _session(graph: bytes, provider: str, threads: int, optimised: bool = True) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it would plan a buffer for each shape of edge block
    options.log_severity_level = 4
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if provider == CUDA:
        with redirect_stdout(sys.stderr):  # it prints, and standard output is for results
            onnxruntime.preload_dlls()
    session = onnxruntime.InferenceSession(graph, options, [provider], enable_fallback=False)
    # ONNX Runtime would otherwise move to the CPU without an error.
    _require(provider, session.get_providers(), NO_GPU, "Update the driver and CUDA")
    return session


def _require(provider: str, providers: list[str], cause: str, fix: str) -> None:
    if provider not in providers:
        raise RoofdiffError("`device='cuda'`", cause, f"{fix}, or pass `device='cpu'`.")
