"""Fits share their process with the user's own threads and joblib settings."""

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from errorfloor.core.parallel import map_tasks, one_blas_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_stays_on_one_thread_until_the_last_of_two_fits_ends():
    first, second = one_blas_thread(), one_blas_thread()
    with one_blas_thread():  # loads the libraries
        pass
    with threadpool_limits(2, "blas"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        during = blas_threads()
        second.__exit__(None, None, None)
        assert (during, blas_threads()) == ({1}, {2})


def test_work_stays_in_the_process_when_joblib_prefers_others():
    seen = []
    with joblib.parallel_config(prefer="processes"):
        map_tasks(seen.append, [1, 2, 3], 2, "Counting")
    assert sorted(seen) == [1, 2, 3]


@pytest.mark.parametrize("n_jobs", [1, 2, -1])
def test_outcomes_keep_their_order_and_an_error_reaches_the_caller(n_jobs):
    assert map_tasks(abs, range(0, -50, -1), n_jobs, "Counting") == list(range(50))
    with pytest.raises(ZeroDivisionError):
        map_tasks(lambda k: 1 / k, [1, 0, 2], n_jobs, "Dividing")
