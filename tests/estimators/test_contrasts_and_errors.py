"""Sampling errors of the published estimators, and what neither may depend on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from errorfloor.core.dependence import Dependence
from errorfloor.core.protocols import sampling_error
from errorfloor.core.sample import Sample
from errorfloor.estimators.local_linear import fit_local_linear
from errorfloor.estimators.partition import fit_partition
from verification.studies.standard_errors import METHODS, draw, estimates_and_variances

FITS = [fit_local_linear, fit_partition, lambda sample: fit_partition(sample, estimate="knn")]


def test_simple_error_is_the_variance_of_a_mean_times_the_overlap():
    error = sampling_error(np.array([1, np.nan, -2, 1]), 1.5, Dependence())
    assert_allclose(error.influence, [-1 / 3, 0, 2 / 3, -1 / 3])
    assert error.pair_variance == approx(0.5 * 6 / 9 * 4 / 3)


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("tied", [False, True])
def test_row_order_and_units_do_not_matter(fit, grouped, tied):
    rng = np.random.default_rng(0)
    x = rng.integers(6, size=(300, 3)).astype(float) if tied else rng.normal(3, 2, (300, 3))
    y = np.sin(x[:, 0]) + x[:, 1] + rng.exponential(size=300)
    dependence = Dependence(rng.integers(60, size=300)) if grouped else None
    order = rng.permutation(300)
    first = fit(Sample.numeric(y, x, dependence))
    second = fit(
        Sample.numeric(50 - 3 * y, x * [1e-6, 0.3, 1e5] + [0, 7, 0], dependence).rows(order)
    )
    assert second.floor == approx(9 * first.floor)
    assert_allclose(second.residuals, -3 * first.residuals[order], atol=1e-7)
    assert_allclose(second.error.influence, 9 * first.error.influence[order], atol=1e-8)
    assert second.error.pair_variance == approx(81 * first.error.pair_variance)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fit", FITS)
def test_a_constant_response_has_no_floor_and_no_error(fit):
    estimate = fit(Sample.numeric(np.full(20, 0.1), np.random.default_rng(0).random((20, 2))))
    assert estimate.floor == estimate.error.pair_variance == 0
    assert not estimate.error.influence.any()


@pytest.mark.parametrize(
    ("method", "noise", "signal"),
    [
        ("LocalLinear", "Laplace", "none"),
        ("LocalLinear", "uneven", "strong"),
        ("LocalLinear", "AR(1)", "none"),
        ("Partition, about 8 rows a cell", "Laplace", "none"),
        ("Partition, about 8 rows a cell", "uneven", "strong"),
        ("Partition, about 8 rows a cell", "clusters", "none"),
        ("Partition, about 8 rows a cell", "AR(1)", "none"),
    ],
)
def test_errors_of_floor_rsquared_and_second_moment_match_their_spread(method, noise, signal):
    rng = np.random.default_rng(0)
    draws = 100 if (method, noise) == ("LocalLinear", "AR(1)") else 200
    samples = (draw(noise, 2, signal, rng, nobs=600) for _ in range(draws))
    outcomes = [estimates_and_variances(s, METHODS[method](s)) for s in samples]
    values, variances = np.swapaxes(outcomes, 0, 1)
    ratio = np.sqrt(variances.mean(axis=0)) / values.std(axis=0, ddof=1)
    if noise in ("clusters", "AR(1)"):
        ratio = ratio[:2]  # with clusters, the error of R^2 is documented as rough
    # The 10% that is promised, and two Monte Carlo errors of a standard deviation.
    assert_allclose(ratio, 1, atol=0.1 + 2 / np.sqrt(2 * draws))
    if signal == "none":
        assert abs(values[:, 0].mean() - 1) < 4 * values[:, 0].std() / np.sqrt(draws)


def test_the_error_allows_for_a_cell_size_that_wavers():
    """Samples choose between five and six cells a side, whose biases differ by a standard error."""
    rng, draws = np.random.default_rng(0), 600
    fits = [fit_partition(draw("uneven", 3, "strong", rng), n_jobs=1) for _ in range(draws)]
    variance = np.mean(
        [f.error.influence @ f.error.influence + f.error.pair_variance for f in fits]
    )
    ratio = np.sqrt(variance) / np.std([fit.floor for fit in fits], ddof=1)
    assert ratio == pytest.approx(1, abs=0.1 + 1 / np.sqrt(2 * draws))
