"""Let a worker reuse the memory that it frees while it fits a piece."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # glibc's codes for its settings
DEFAULT_MMAP, LARGEST_MMAP = 128 << 10, 32 << 20


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Suspend Dask's setting by which glibc hands every freed array back to the system.

    A fit makes thousands of matrices, and fresh pages for each would cost half as much time again.
    """
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdigit() or "MALLOC_MMAP_THRESHOLD_" in os.environ or not _is_glibc():
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(MMAP_THRESHOLD, LARGEST_MMAP)
    libc.mallopt(TRIM_THRESHOLD, 2 * LARGEST_MMAP)
    try:
        yield
    finally:
        libc.mallopt(MMAP_THRESHOLD, DEFAULT_MMAP)
        libc.mallopt(TRIM_THRESHOLD, int(trim))
        libc.malloc_trim(0)


def _is_glibc() -> bool:
    return platform.system() == "Linux" and platform.libc_ver()[0] == "glibc"
