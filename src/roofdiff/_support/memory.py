"""Returning freed memory to the operating system.

glibc seldom reuses the holes that GDAL's aligned cache blocks leave, so a process that streams
gigapixels through that cache grows by gigabytes that it does not use.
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
