"""Where a run trains, and in which precision."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Literal, get_args

import torch

from roofdiff._support.parallel import core_limit, usable_cores
from roofdiff._support.reporting import Reporter
from roofdiff._support.types import Device
from roofdiff.errors import RoofdiffError, require_range


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Limit all CPU work to `threads`. With None, only keep PyTorch within a container's quota."""
    require_range("threads", threads, 1, 4096)
    earlier = torch.get_num_threads()
    with core_limit(threads) if threads else nullcontext():
        torch.set_num_threads(min(threads or earlier, usable_cores()))
        try:
            yield
        finally:
            torch.set_num_threads(earlier)


@dataclass(frozen=True)
class Hardware:
    device: Literal["cpu", "cuda"]
    threads: int = 1  # PyTorch's CPU threads, which all training processes share

    @classmethod
    def chosen(cls, device: Device, count: int, reporter: Reporter) -> "Hardware":
        """Return CUDA if allowed and usable, else the CPU. Raises with too few GPUs for `count`."""
        if device not in get_args(Device):
            raise RoofdiffError("`device`", f"{device} is unknown", "Pass auto, cpu or cuda.")
        gpus, fault = 0 if device == "cpu" else torch.cuda.device_count(), "PyTorch found no GPU"
        if gpus:
            try:  # a card is counted even if its driver is too old to run anything
                torch.ones(1, device="cuda").sum().item()
            except RuntimeError as error:
                gpus, fault = 0, f"The GPU cannot be used ({str(error).splitlines()[0]})"
                if device == "auto":
                    reporter.note(f"{fault}, so training runs on the CPU.")
        if device == "cuda" and not gpus:
            fix = "Install PyTorch for CUDA and a current driver, or pass `device='cpu'`."
            raise RoofdiffError("`device='cuda'`", fault, fix)
        if 0 < gpus < count:
            raise RoofdiffError(
                "`devices`", f"there are only {gpus} GPU(s)", "Pass a lower number."
            )
        return cls("cuda" if gpus else "cpu", torch.get_num_threads())

    @property
    def dtype(self) -> torch.dtype:
        """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
        if self.device == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if native else torch.float32

    @property
    def precision(self) -> Literal["bf16-mixed", "32-true"]:
        """Lightning's name for training in that type."""
        return "bf16-mixed" if self.dtype == torch.bfloat16 else "32-true"

    def autocast(self) -> torch.autocast:
        """Return a context in which networks compute in that type."""
        return torch.autocast(self.device, torch.bfloat16, enabled=self.dtype == torch.bfloat16)
