"""The time and memory of one call. Needs Linux with glibc."""

import ctypes
import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

CORES = 2


@dataclass(frozen=True)
class Measurement:
    """Seconds, the peak memory of the process, and how much of that the call added."""

    seconds: float
    megabytes: float
    added: float
    shape: tuple[int, int] = (0, 0)

    def times(self, factor: float) -> "Measurement":
        return replace(self, seconds=self.seconds * factor)


def peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024e-6


def clock(call: Callable[[], Any]) -> Measurement:
    # Hand back what earlier jobs freed, and let the peak start again from what is in use.
    gc.collect()
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = peak_megabytes(), time.perf_counter()
    call()
    seconds, peak = time.perf_counter() - start, peak_megabytes()
    return Measurement(seconds, peak, peak - before)
