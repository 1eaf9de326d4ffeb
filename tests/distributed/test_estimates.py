"""A Dask table gives the answer of the same rows in memory, in whatever order they lie."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import errorfloor as ef
from errorfloor.distributed.order import order_effect, unexplained_drop

FORMULA = "y ~ a + site"
FLOOR = 1.25


def fit(data, model=ef.ErrorFloor, **options):
    return model.from_formula(FORMULA, data).fit(n_jobs=1, **options)


@pytest.fixture(scope="module")
def in_memory(make_rows):
    return fit(make_rows())


@pytest.mark.parametrize("by", [[], ["a"], ["site"]], ids=str)
def test_the_kernel_estimate_agrees_with_memory(by, rows, spread, in_memory):
    results = fit(spread(rows.sort_values(by)))
    assert results.nobs == len(rows)
    # Both see the same noise, so they differ by far less than the standard error of either.
    assert abs(results.floor - in_memory.floor) < in_memory.bse["floor"] / 2
    assert_allclose(results.bse, in_memory.bse, rtol=0.05)
    assert results.to_dict()["variance"] == pytest.approx(rows["y"].var())
    assert results.bias_allowance["floor"] >= 0.3 * results.floor * (2 / 960) ** 0.5
    low, high = results.conf_int(0.01).loc["floor"]
    assert low < FLOOR < high


@pytest.mark.parametrize("by", ["y", "hidden"])
def test_an_order_that_predicts_y_does_not_lower_the_floor(by, rows, spread):
    with pytest.warns(ef.DataWarning, match="random sample of 600 of the 2,400 rows"):
        results = fit(spread(rows.sort_values(by)))
    assert results.nobs == 600
    assert abs(results.floor - FLOOR) < 3 * results.bse["floor"]
    assert "order of the rows" in results.to_dict()["notes"][0]


def test_pieces_that_differ_only_in_slope_are_noticed():
    noise, x = np.random.default_rng(0).normal(size=(2, 4000))
    slope = np.repeat([0.3, -0.3], 2000)

    def is_clear(errors, quotas):
        return order_effect(errors[:, None], x[:, None], np.ones(4000), quotas).clear

    assert is_clear(noise + slope * x, [2000, 2000])
    assert not is_clear(noise + slope * x, [4000])
    assert not is_clear(noise, [2000, 2000])


def test_an_order_effect_of_another_shape_raises_the_upper_limit(rows, spread):
    wave = np.cos(4 * np.pi * rows["a"]) * np.repeat([1, -1], len(rows) // 2)
    results = fit(spread(rows.assign(y=rows["y"] + wave), 2))
    assert results.floor < FLOOR + 0.2
    assert results.conf_int(0.01).loc["floor", 1] > FLOOR + 0.5
    assert "upper limit was raised" in results.to_dict()["notes"][0]


def test_a_drop_within_the_bias_allowance_is_not_blamed_on_the_order():
    within = np.random.default_rng(0).normal(size=4000)
    assert unexplained_drop(1.21 * within**2, within**2, allowance=0.0) > 0.2
    assert unexplained_drop(1.21 * within**2, within**2, allowance=0.25) == 0


@pytest.mark.parametrize("by", ["a", "y"])
@pytest.mark.filterwarnings("ignore::errorfloor.DataWarning")
def test_partition_agrees_with_memory_at_one_cell_size(by, rows, spread):
    results, expected = (
        fit(data, ef.Partition, cell_size=0.5) for data in (spread(rows.sort_values(by)), rows)
    )
    assert (results.nobs, results.cell_size) == (len(rows), 0.5)
    assert abs(results.floor - expected.floor) < expected.bse["floor"]
    # The sample bounds what small cells add to the error, and with so few rows it does so loosely.
    assert (results.bse / expected.bse).between(0.9, 1.3).all()
    # The cells are coarse, and only the kernel reference brings the interval down to the floor.
    assert results.conf_int(0.01).loc["floor", 0] < FLOOR
    assert results.conf_int(0.01, kind="sampling").loc["floor", 0] > FLOOR


def test_a_response_near_1e9_loses_no_digits(rows, spread):
    rows = rows[:1200]
    near, far = (fit(spread(rows.assign(y=rows["y"] + c)), ef.Partition) for c in (0, 1e9))
    names = ["floor", "rsquared"]
    assert_allclose(far.conf_int().loc[names], near.conf_int().loc[names], rtol=1e-3)
    assert far.floor == pytest.approx(near.floor, rel=1e-6)


@pytest.mark.parametrize("model", [ef.ErrorFloor, ef.Partition])
def test_a_table_within_the_sample_size_gives_the_same_results(model, rows, spread):
    results, expected = fit(spread(rows[:200]), model), fit(rows[:200], model)
    assert_allclose(results.conf_int(), expected.conf_int(), rtol=1e-4)
    assert results.to_dict().keys() == expected.to_dict().keys()
    assert pickle.loads(pickle.dumps(results)).t_test("floor = 9").pvalue < 0.001
    assert "Dask" in str(ef.summary_col({"Dask": results, "memory": expected}))


def test_a_constant_response_has_no_floor(rows, spread):
    results = fit(spread(rows.assign(y=0.5)), ef.Partition)
    assert results.conf_int().loc["floor"].tolist() == [0, 0]
    assert results.second_moment == 0.25


def test_a_level_too_rare_for_the_sample_is_still_fitted(make_rows, spread):
    rows = make_rows(3000)
    rare = pd.DataFrame({"a": [0.5, 0.6], "site": "zoo", "hidden": 0.0, "y": [200.0, 199.0]})
    model = ef.ErrorFloor.from_formula(FORMULA, spread(pd.concat([rows, rare])))
    assert list(model.data.levels["site"]) == ["north", "south", "west", "zoo"]
    assert model.fit(n_jobs=1).conf_int(0.01).loc["floor", 0] < FLOOR


@pytest.mark.parametrize("model", [ef.ErrorFloor, ef.Partition])
def test_informative_gaps_are_used_in_every_piece(model, rows, spread):
    rows = rows[:1200].assign(site=lambda f: np.where(f["site"] == "south", np.nan, 1.0))
    results = fit(spread(rows.sort_values("a")), model)
    assert results.nobs == 1200
    assert abs(results.floor - FLOOR) < 0.3  # 0.89 more without the gaps
    assert abs(results.attained - FLOOR) < 0.3
