"""What all three models promise alike."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import errorfloor as ef

NOBS = 80
RNG = np.random.default_rng(0)
X = RNG.integers(0, 250, (NOBS, 2)).astype(float)
Y = np.round(100 + 40 * np.sin(X[:, 0] / 40) + 10 * RNG.normal(size=NOBS))
# ErrorFloor runs an optimiser, which rounding in its input can stop at a slightly different
# point. This is a hundredth of the floor's standard error.
ROUNDING = 0.01 * np.sqrt(2 / NOBS)


@pytest.fixture(scope="module", params=["ErrorFloor", "LocalLinear", "Partition"])
def model(request):
    return getattr(ef, request.param)


@pytest.fixture(scope="module")
def base(model):
    return model(Y, X).fit()


def test_row_order_does_not_matter(model, base, rng):
    order = rng.permutation(NOBS)
    shuffled = model(Y[order], X[order]).fit()
    assert_allclose(shuffled.params, base.params, rtol=1e-9)
    assert_allclose(shuffled.conf_int(), base.conf_int(), rtol=1e-7)
    assert_allclose(shuffled.resid, base.resid.to_numpy()[order], atol=1e-7)


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, -1e-8), (-5, 1e12)])
def test_floor_follows_the_units_of_y(model, base, shift, scale):
    moved = model(shift + scale * Y, X).fit()
    assert_allclose(moved.floor, scale**2 * base.floor, rtol=ROUNDING)
    assert_allclose(moved.rsquared, base.rsquared, rtol=ROUNDING)
    assert_allclose(moved.bse["floor"], scale**2 * base.bse["floor"], rtol=ROUNDING)
    limits = moved.conf_int().loc["floor"] / scale**2
    assert_allclose(limits, base.conf_int().loc["floor"], rtol=ROUNDING)


def test_units_of_columns_do_not_matter(model, base):
    assert_allclose(model(Y, X * [1e-9, 1e9] + [1e-6, 0]).fit().floor, base.floor, rtol=ROUNDING)


def test_integer_and_read_only_input(model, base):
    y, x = Y.astype(np.uint8), np.asfortranarray(X.astype(np.uint8))
    y.flags.writeable = x.flags.writeable = False
    assert model(y, x).fit().floor == base.floor


def test_later_changes_to_the_input_do_not_reach_the_model(model, base):
    y, x = Y.copy(), X.copy()
    built = model(y, x)
    y[:], x[:] = 0, 0
    assert built.fit().floor == base.floor


def test_every_kind_of_input_gives_the_same_fit(model, base):
    data = {"y": Y, "a": X[:, 0], "b": X[:, 1]}
    frame, polars = pd.DataFrame(data), pl.DataFrame(data)
    for built in [
        model(frame["y"], frame[["a", "b"]]),
        model(polars["y"], polars.select("a", "b")),
        model.from_formula("y ~ a + b", frame),
        model.from_formula("y ~ a + b", polars),
        model.from_formula("y ~ a + b", data),
    ]:
        assert (built.endog_names, built.exog_names) == ("y", ["a", "b"])
        assert np.array_equal(built.endog, base.model.endog)
        assert np.array_equal(built.exog, base.model.exog)


def test_constant_repeated_and_identifier_columns_change_nothing(model, base):
    extras = {"one": 1.0, "again": X[:, 0], "id": [f"p{row}" for row in range(NOBS)]}
    with pytest.warns(ef.DataWarning, match="'id'.*identifier"):
        results = model(Y, pd.DataFrame(X, columns=["a", "b"]).assign(**extras)).fit()
    assert results.floor == base.floor
    for name in extras:
        test = results.subset_test(drop=name)
        assert (test.pvalue, test.effect, test.conf_int()) == (1, 0, (0, 0))
        assert f"Note: '{name}'" in results.summary().as_text()


def test_threads_do_not_change_the_result(model, base):
    assert model(Y, X).fit(n_jobs=1).to_dict() == base.to_dict()


def test_results_and_tests_pickle(base):
    test = base.subset_test(drop=0)
    assert pickle.loads(pickle.dumps(base)).to_dict() == base.to_dict()
    assert pickle.loads(pickle.dumps(test)).conf_int(0.1) == test.conf_int(0.1)


def test_results_are_labelled_and_consistent(base):
    names = ["floor", "second_moment", "rsquared"]
    for labelled in [base.params, base.bse, base.cov_params(), base.conf_int()]:
        assert list(labelled.index) == names
    assert_allclose(base.bse**2, np.diag(base.cov_params()))
    assert_allclose(base.rmse**2, base.floor)
    assert_allclose(base.rsquared, 1 - base.floor / Y.var(ddof=1))
    limits = base.conf_int()
    assert (limits[0] <= base.params).all() and (base.params <= limits[1]).all()
    assert limits[0].min() >= 0 and limits.loc["rsquared", 1] <= 1
    record = json.loads(json.dumps(base.to_dict(alternative="larger"), allow_nan=False))
    assert (record["nobs"], record["floor"]) == (NOBS, base.floor)


def test_copies_within_groups_do_not_explain_each_other(model, rng):
    x, noise = rng.random((60, 1)), rng.normal(size=60)
    subject = np.repeat(np.arange(60), 3)
    x, y = x[subject] + 1e-4 * rng.random((180, 1)), noise[subject] + 0.01 * rng.random(180)
    results = model(y, x, groups=subject).fit()
    assert abs(results.floor - noise.var()) < 3 * np.sqrt(2 / 60)
    # 60 independent units give sqrt(2 / 60) = 0.18, and 180 would give 0.11.
    assert results.bse["floor"] / results.floor > np.sqrt(2 / 180)
    assert "60, by groups" in results.summary().as_text()


def test_neighbours_in_time_do_not_explain_each_other(model, rng):
    nobs, rho = 600, 0.7
    noise = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=nobs))
    time = np.arange(nobs)
    error = np.sqrt(2 / nobs * (1 + rho**2) / (1 - rho**2))
    # Without time= the floor is near 1 - rho, seven of these standard errors too low.
    assert abs(model(noise, time, time=time).fit().floor - 1) < 3.5 * error


def test_twenty_rows_give_an_interval(model):
    low, high = model(Y[:20], X[:20]).fit().conf_int().loc["floor"]
    assert 0 <= low < 100 < high < np.inf


def test_misspelt_options_raise(model):
    with pytest.raises(TypeError, match="mising"):
        model(Y, X, mising="drop")
    with pytest.raises(ValueError, match=r"missing must be one of.*'dorp'"):
        model(Y, X, missing="dorp")
    with pytest.raises(ValueError, match="duplicates must be one of"):
        model(Y, X, duplicates=True)
    with pytest.raises(ValueError, match="n_jobs"):
        model(Y, X).fit(n_jobs=0)


def test_details_belong_to_their_method():
    local, cubes = ef.LocalLinear(Y, X).fit(), ef.Partition(Y, X).fit()
    assert local.contrasts.shape[1] == len(local.bandwidths) == NOBS
    assert local.norm_b**2 <= local.trace_b2 <= local.norm_b
    assert cubes.theorem1_variance > 0
    with pytest.raises(AttributeError, match="belongs to Partition"):
        _ = local.cell_size


def test_partition_reproduces_the_worked_example():
    x = [5, 12, 21, 33, 46, 58, 64, 71, 2, 18, 29, 41, 53, 67, 82, 95]
    y = [1, 2, 0, 3, 5, 4, 7, 6, 2, 1, 4, 3, 6, 5, 8, 9]
    model = ef.Partition(y, np.divide(x, 100))
    results = model.fit(0.25, train=np.arange(16) < 8, symmetric=False, standardize=False)
    assert_allclose([results.second_moment, results.floor], [35 / 3, 71 / 6])


@pytest.mark.parametrize(("evaluation", "expected"), [(-1, -4), (0.5, 2)])
def test_the_published_second_moment_may_be_negative(evaluation, expected):
    train = np.arange(16) < 8
    model = ef.Partition(np.where(train, 2, 2 * evaluation), np.arange(16) / 16)
    results = model.fit(1, train=train, symmetric=False, standardize=False)
    assert results.second_moment == results.params["second_moment"] == pytest.approx(expected)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, errorfloor; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_every_public_name_resolves():
    assert all(getattr(ef, name).__doc__ for name in ef.__all__)
