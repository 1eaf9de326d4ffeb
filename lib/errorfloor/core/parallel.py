"""Run independent pieces of array work on threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import OpenBLASController, ThreadpoolController

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_progress_wanted = ContextVar("progress_wanted", default=False)
_in_task = ContextVar("in_task", default=False)
_blas_lock = Lock()
_blas_users: list[Any] = []  # the limit in force, once for each block that needs it


@contextmanager
def show_progress() -> Iterator[None]:
    """Show a progress bar for long work, if standard error is a terminal."""
    token = _progress_wanted.set(True)
    try:
        yield
    finally:
        _progress_wanted.reset(token)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the pools are listed)

    return ThreadpoolController()


@contextmanager
def _in_control() -> Iterator[None]:
    """From 3.8 on, threadpoolctl ignores all threads but the first that set a limit."""
    release = getattr(OpenBLASController, "clear_controlling_thread", lambda force: None)
    with _blas_lock:
        release(force=True)
        yield
        release(force=True)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS on one thread, so that rounding does not depend on the number of cores."""
    # The limit is the whole process's, so only the last of several threads may lift it.
    with _in_control():
        limit = _blas_users[0] if _blas_users else _thread_pools().limit(limits=1, user_api="blas")
        _blas_users.append(limit)
    try:
        yield
    finally:
        with _in_control():
            _blas_users.pop()
            if not _blas_users:
                limit.restore_original_limits()


def thread_count(n_jobs: int) -> int:
    """The number of threads: -1 is one a core, -2 one fewer, and so on."""
    return n_jobs if n_jobs > 0 else max(int(cpu_count()) + 1 + n_jobs, 1)


def map_tasks(
    work: Callable[[Item], Outcome], items: Sequence[Item], n_jobs: int, label: str
) -> list[Outcome]:
    """Apply `work` to every item, in order. Keep each item short, so that Ctrl-C is prompt."""

    context = copy_context()
    context.run(_in_task.set, True)

    def task(item: Item) -> Outcome:
        return context.copy().run(work, item)

    with one_blas_thread():
        # Within a task, the other tasks already fill the cores.
        if len(items) <= 1 or _in_task.get():
            return [work(item) for item in items]
        if (threads := thread_count(n_jobs)) == 1:
            return _collected(map(task, items), label, len(items))
        pool = ThreadPoolExecutor(threads)
        try:
            return _collected(pool.map(task, items), label, len(items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _collected(outcomes: Iterable[Outcome], label: str, count: int) -> list[Outcome]:
    if not _progress_wanted.get():
        return list(outcomes)
    from tqdm import tqdm

    return list(tqdm(outcomes, label, count, leave=False, delay=1, disable=None))
