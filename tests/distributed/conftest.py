import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from errorfloor.distributed import pieces, table


@pytest.fixture
def piece_rows():
    return 600


@pytest.fixture(autouse=True)
def small_scale(monkeypatch, piece_rows):
    """A sample and pieces so small that a few thousand rows take every path of a large table."""
    monkeypatch.setattr(table, "SAMPLE_ROWS", piece_rows)
    monkeypatch.setattr(pieces, "PIECE_ROWS", piece_rows)
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="session")
def make_rows():
    def make(nobs=2400, seed=0):
        """The floor is 1 given a, site and hidden, and 1.25 without hidden."""
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame(
            {
                "a": rng.random(nobs),
                "site": rng.choice(["north", "south", "west"], nobs),
                "hidden": rng.normal(size=nobs),
            }
        )
        mean = 3 * np.sin(6 * rows["a"]) + 2 * (rows["site"] == "south") + rows["hidden"] / 2
        return rows.assign(y=mean + rng.normal(size=nobs))

    return make


@pytest.fixture
def rows(make_rows):
    return make_rows()


@pytest.fixture(scope="session")
def spread():
    def as_dask(rows, npartitions=10):
        return dd.from_pandas(rows.reset_index(drop=True), npartitions=npartitions)

    return as_dask
