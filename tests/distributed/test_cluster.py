"""Fits on a cluster of two worker processes on this machine."""

import os

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import errorfloor as ef
from errorfloor.cli import main
from errorfloor.distributed import kernel

MEMORY_LIMIT = 800_000_000  # bytes for each worker, of which Python and its imports take half
FORMULA = "y ~ a + site"


@pytest.fixture(scope="module")
def workers():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def client(workers, small_scale):
    workers.wait_for_workers(2, timeout=120)
    with dask.config.set(scheduler="distributed"):
        yield workers


def process_ids(client):
    return set(client.run(os.getpid).values())


def test_sorted_files_on_a_cluster_agree_with_memory(client, rows, spread, tmp_path):
    spread(rows.sort_values("a")).to_parquet(tmp_path)
    results, expected = (
        ef.ErrorFloor.from_formula(FORMULA, data).fit(n_jobs=1)
        for data in (dd.read_parquet(tmp_path), rows)
    )
    assert results.nobs == expected.nobs
    assert abs(results.floor - expected.floor) < expected.bse["floor"] / 2


def test_a_table_larger_than_the_workers_memory_completes(client):
    labels = pd.Series([letter * 200_000 for letter in "abc"])

    def partition(seed):
        rng = np.random.default_rng(seed)
        a, site = rng.random(50), rng.integers(0, 3, 50)
        y = np.sin(6 * a) + site + rng.normal(size=50)
        return pd.DataFrame({"y": y, "a": a, "site": labels[site].reset_index(drop=True)})

    count, before = 165, process_ids(client)
    assert count * partition(0).memory_usage(deep=True).sum() > 2 * MEMORY_LIMIT
    table = dd.from_map(partition, range(count), meta=partition(0)[:0])
    results = ef.ErrorFloor.from_formula(FORMULA, table).fit(n_jobs=1)
    assert results.nobs == count * 50
    assert abs(results.floor - 1) < 3 * results.bse["floor"]
    assert process_ids(client) == before  # none was restarted for lack of memory


def test_losing_a_worker_does_not_change_the_answer(client, rows, spread, monkeypatch):
    model = ef.Partition.from_formula(FORMULA, spread(rows[:1600], 4))
    expected, before = model.fit(n_jobs=1).to_dict(), process_ids(client)

    def fit_or_die(*args, **kwargs):
        from errorfloor.distributed.kernel import _sum_piece  # on a worker, the original

        if os.getpid() in before:
            os._exit(1)
        return _sum_piece(*args, **kwargs)

    # Each of the present workers dies as soon as it is given a piece to fit.
    monkeypatch.setattr(kernel, "_sum_piece", fit_or_die)
    assert model.fit(n_jobs=1).to_dict() == expected
    client.wait_for_workers(2, timeout=120)
    assert before - process_ids(client)


def test_the_command_runs_on_the_given_scheduler(workers, rows, spread, tmp_path, capsys):
    def tasks_done():
        return sum(workers.run(lambda dask_worker: dask_worker.state.executed_count).values())

    spread(rows[:200], 2).to_parquet(tmp_path)
    arguments, before = ["report", str(tmp_path), "--target", "y"], tasks_done()
    with dask.config.set(scheduler=None):
        assert main([*arguments, "--scheduler", workers.scheduler.address]) == 0
    assert "200 used" in capsys.readouterr().out
    assert tasks_done() > before
