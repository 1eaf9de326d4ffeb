"""Threads change neither the answer nor the number of BLAS threads."""

import threading

import dask
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import errorfloor as ef
from errorfloor.core.parallel import map_tasks, one_blas_thread
from errorfloor.distributed import kernel


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    with threadpool_limits(2, user_api="blas"):
        if blas_threads() != {2}:
            pytest.skip("This BLAS cannot run on two threads.")
        yield
        assert blas_threads() == {2}


@pytest.mark.parametrize(
    ("model", "nobs"), [(ef.ErrorFloor, 2000), (ef.LocalLinear, 60_000), (ef.Partition, 140_000)]
)
def test_n_jobs_does_not_change_a_fit(model, nobs, make_rows):
    """Each model gets enough rows for several tasks."""
    built = model.from_formula("y ~ a + site", make_rows(nobs))
    options = {"cell_size": 0.1} if model is ef.Partition else {}
    one, two = (built.fit(n_jobs=n_jobs, **options) for n_jobs in (1, 2))
    assert one.params.equals(two.params)
    assert one.resid.equals(two.resid)


def test_n_jobs_does_not_change_the_tests(make_rows):
    model = ef.ErrorFloor.from_formula("y ~ a + hidden", make_rows(120))
    one, two = (model.fit(n_jobs=n_jobs).wald_test_terms().to_dict() for n_jobs in (1, 2))
    assert one == two


def test_joblib_workers_keep_blas_on_one_thread(two_blas_threads):
    both_running = threading.Barrier(2, timeout=60)

    def look(_):
        both_running.wait()
        return blas_threads()

    assert map_tasks(look, range(4), 2, "") == [{1}] * 4


def test_dask_threads_keep_blas_on_one_thread(two_blas_threads, rows, spread, monkeypatch):
    model = ef.ErrorFloor.from_formula("y ~ a + site", spread(rows))
    expected, seen, sum_piece = model.fit(n_jobs=1).to_dict(), [], kernel._sum_piece

    def look(*args, **kwargs):
        seen.append(blas_threads())
        return sum_piece(*args, **kwargs)

    monkeypatch.setattr(kernel, "_sum_piece", look)
    with dask.config.set(scheduler="threads", num_workers=2):
        assert model.fit(n_jobs=2).to_dict() == expected
    assert seen == [{1}] * 3


def test_blas_is_limited_from_any_thread(two_blas_threads):
    seen = []

    def look():
        with one_blas_thread():
            seen.append(blas_threads())

    look()
    other = threading.Thread(target=look)
    other.start()
    other.join()
    assert seen == [{1}, {1}]
