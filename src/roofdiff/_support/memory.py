"""Returning freed memory to the operating system.

glibc seldom reuses the holes that GDAL's aligned cache blocks leave, so a process that streams
gigapixels through that cache holds memory that it does not use. On 419 megapixels, trimming lowers
the peak of `detect` from 1.12 to 0.70 GB.
"""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_INTERVAL_SECONDS = 1


@contextmanager
def trimming() -> Iterator[None]:
    """Call glibc's `malloc_trim` periodically on a background thread, if glibc is in use."""
    done = threading.Event()

    def trim() -> None:
        while not done.wait(TRIM_INTERVAL_SECONDS):
            ctypes.CDLL(None).malloc_trim(0)

    if platform.libc_ver()[0] == "glibc":
        threading.Thread(target=trim, daemon=True).start()
    try:
        yield
    finally:
        done.set()
