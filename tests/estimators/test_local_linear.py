"""Spokoiny's estimator against exact values, a naive implementation, and awkward designs."""

import pickle
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.estimators.local_linear import fit_local_linear
from tests.estimators import naive


def as_published(y, x, **options):
    y = np.ravel(y).astype(float)
    x = np.reshape(x, (len(y), -1)).astype(float)
    return fit_local_linear(Sample.numeric(y, x), standardize=False, **options)


def test_line_is_the_estimate_of_gasser_sroka_and_jennen_steinmetz_with_repeated_ends():
    fit = as_published([3, 1, 4, 1, 5, 9, 2, 6, 5, 3], np.arange(10) / 10)
    assert (fit.floor, fit.trace_b2, fit.norm_b) == approx((101 / 15, 101 / 450, 0.2882990975))


def test_long_line_has_the_closed_form_trace_and_a_norm_that_dense_algebra_confirms():
    fit = as_published(np.zeros(400), np.arange(400) / 400)
    assert 400 * fit.trace_b2 == approx(35 / 18 + 3 / 400)
    assert fit.norm_b == approx(np.linalg.norm(fit.contrasts.toarray(), 2) ** 2)


def test_seven_points_in_the_plane():
    x, y = [(0, 0), (2, 0), (0, 3), (3, 2), (5, 1), (1, 5), (6, 5)], [1, 3, 2, 7, 4, 6, 5]
    fit = as_published(y, x)
    assert_allclose(fit.bandwidths**2, [13, 10, 10, 10, 17, 25, 25])
    squares = [14 / 13, 98 / 47, 7 / 11, 9, 1369 / 236, 847 / 74, 1058 / 361]
    assert_allclose(fit.residuals**2, squares)
    first = fit.contrasts.toarray()[0]
    assert_allclose(7 * first / first[0], [7, -9, -4, 6, 0, 0, 0])
    assert fit.floor == approx(698637567631 / 148303999844)
    assert (fit.trace_b2, fit.norm_b) == approx((0.3134032966, 0.4181896021))
    assert (fit.diagonal @ fit.diagonal, fit.curvature_bias) == approx((0.1902903233, 620.5930934))
    common = as_published(y, x, bandwidth="global")
    assert_allclose(common.bandwidths[common.kept] ** 2, [13] * 4)
    assert common.floor == approx(2.053899499)


@pytest.mark.parametrize(
    ("bandwidth", "share", "expected"),
    [
        ("variable", 0.5, (16, 2641 / 320, 1813 / 14400, 0.2005552151, 167 / 60)),
        ("global", 0.5, (12, 1811 / 240, 3997 / 32400, 0.1879497327, 32 / 45)),
        ("global", 0.75, (12, 1811 / 240, 3997 / 32400, 0.1879497327, 32 / 45)),
        ("global", 0.76, (16, 8771 / 1152, 9439 / 82944, 0.1672424384, 161 / 36)),
    ],
)
def test_square_grid(bandwidth, share, expected):
    y = [(3, 1, 4, 1), (5, 9, 2, 6), (5, 3, 5, 8), (9, 7, 9, 3)]
    fit = as_published(y, list(product(range(4), repeat=2)), bandwidth=bandwidth, share=share)
    found = (len(fit.kept), fit.floor, fit.trace_b2, fit.norm_b, fit.curvature_bias)
    assert found == approx(expected)


@st.composite
def designs(draw):
    """Whole numbers, so that ties and degenerate balls are both common and exact."""
    dim, top = draw(st.integers(0, 3)), draw(st.sampled_from([1, 3, 40]))
    shape = (draw(st.integers(2 * dim + 3, 18)), dim)
    return draw(arrays(int, shape, elements=st.integers(0, top), fill=st.nothing())).astype(float)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(designs(), st.sampled_from([None, 0.5, 0.75, 1.0]))
def test_agrees_with_naive_loops(x, share):
    y = np.random.default_rng(0).standard_normal((len(x), 2))
    options = {} if share is None else {"bandwidth": "global", "share": share}
    fit = as_published(y[:, 0], x, **options)
    a, kept, radii = naive.local_linear(x, share)
    b = a.T @ a
    assert_array_equal(fit.kept, kept)
    assert_allclose(fit.bandwidths, radii)
    assert_allclose(fit.contrasts.toarray(), a, atol=1e-7)
    assert_allclose(fit.residuals[kept], a @ y[:, 0] * np.sqrt(len(kept)), atol=1e-6)
    assert_allclose(fit.floors(y), np.diag(y.T @ b @ y), atol=1e-7)
    assert_allclose(fit.diagonal, np.diag(b), atol=1e-7)
    assert_allclose(fit.off_diagonal_squares, np.sum(b**2, axis=1) - np.diag(b) ** 2, atol=1e-7)
    assert (fit.trace_b2, fit.norm_b) == approx((np.sum(b**2), np.linalg.norm(b, 2)))
    assert np.isfinite(fit.error.influence).all()
    assert fit.error.pair_variance >= 0


def test_without_columns_it_is_the_sample_variance_and_forms_no_dense_matrix():
    y = np.random.default_rng(0).standard_normal(100_000)
    fit = fit_local_linear(Sample.numeric(y, np.empty((len(y), 0))))
    assert fit.floor == approx(y.var(ddof=1))
    assert (fit.trace_b2, fit.norm_b) == approx((1 / (len(y) - 1),) * 2)
    with pytest.raises(ValueError, match="share their features"):
        _ = fit.contrasts


def awkward_design(kind, rng):
    x = rng.random((400, 50 if kind == "wide" else 3))
    match kind:
        case "collinear":
            x = np.column_stack([x, x[:, 0] + 2 * x[:, 1], x[:, 2], np.ones(400)])
        case "discrete":
            x[:, 1:] = np.round(x[:, 1:] * [1, 4])
        case "sentinels":
            x[:120, 0], x[-1, 1] = -99999, 1e7
        case "units":
            x *= [1e-12, 1, 1e12]
        case "few rows":
            x = x[:20]
    return x


@pytest.mark.parametrize(
    "kind", ["wide", "collinear", "discrete", "sentinels", "units", "few rows"]
)
def test_affine_means_cancel_on_awkward_designs(kind):
    rng = np.random.default_rng(1)
    x = awkward_design(kind, rng)
    noise = rng.standard_normal(len(x))
    mean = 1e9 + 100 * (x / np.abs(x).max(axis=0)).sum(axis=1)
    fit = fit_local_linear(Sample.numeric(mean + noise, x))
    assert len(fit.kept) >= len(x) - 1
    assert fit.floor == approx(fit.floors(noise[:, None])[0], rel=1e-5)
    assert abs(fit.floor - 1) < 4 * np.sqrt(2 * fit.trace_b2)


def test_sentinels_do_not_hide_their_column_from_the_distance():
    rng = np.random.default_rng(2)
    x = rng.random((2000, 2))
    mean = 3 * np.sin(6 * x[:, 0])
    x[:100, 0], mean[:100] = -99999, 0
    # Were the first column squashed, the balls would span it and the bias would be of order 1.
    assert fit_local_linear(Sample.numeric(mean, x)).floor < 0.01


@pytest.mark.parametrize(
    ("nobs", "levels"), [(600, [3]), (3000, [300]), (150, [50]), (300, [4] * 5)]
)
def test_effects_of_levels_cancel_however_they_are_numbered(nobs, levels):
    rng = np.random.default_rng(3)
    x, codes = rng.random((nobs, 2)), rng.integers(levels, size=(nobs, len(levels)))
    is_factor = np.arange(2 + len(levels)) >= 2
    mean = x[:, 0] + 10 * rng.standard_normal(max(levels))[codes].sum(axis=1)
    y = mean + rng.standard_normal(nobs)
    fit = fit_local_linear(Sample(y, np.column_stack([x, codes]), is_factor))
    assert len(fit.kept) >= 0.9 * nobs
    assert fit.floors(mean[:, None])[0] < 1e-10
    renumbered = np.column_stack([x, rng.permutation(max(levels))[codes]])
    assert fit_local_linear(Sample(y, renumbered, is_factor)).floor == approx(fit.floor)


def test_a_factor_of_unique_labels_is_ignored_and_the_settings_say_so():
    rng = np.random.default_rng(4)
    sample = Sample(rng.random(200), np.c_[rng.random(200), :200], np.array([False, True]))
    fit = fit_local_linear(sample)
    assert fit.floor == approx(fit_local_linear(sample.columns([0])).floor)
    assert fit.settings["rare levels"] == "200 contrasts ignore a factor"


@pytest.mark.parametrize("bandwidth", ["variable", "global"])
@pytest.mark.parametrize("decimals", [0, 1, 9])
@pytest.mark.parametrize(
    "dependence", [Dependence(np.arange(300) // 10), Dependence.from_time(np.arange(300.0), 5)]
)
def test_no_contrast_holds_two_mates(dependence, decimals, bandwidth):
    x = np.round(np.c_[np.arange(300) / 100, np.random.default_rng(5).random(300)], decimals)
    fit = fit_local_linear(Sample.numeric(x.sum(axis=1), x, dependence), bandwidth=bandwidth)
    b = (fit.contrasts.T @ fit.contrasts).toarray()
    rows = np.arange(300)
    assert_array_equal(b * dependence.same_cluster(rows[:, None], rows), np.diag(np.diag(b)))
    assert np.trace(b) == approx(1)
    assert fit.floor < 1e-12


def test_rows_hemmed_in_by_a_large_group_still_get_contrasts():
    cluster = np.arange(2400) // 400
    x = cluster[:, None] + 0.01 * np.random.default_rng(6).random((2400, 1))
    assert len(fit_local_linear(Sample.numeric(x[:, 0], x, Dependence(cluster))).kept) == 2400


def test_pickles_and_does_not_depend_on_threads():
    rng = np.random.default_rng(7)
    sample = Sample.numeric(rng.random(12_000), rng.random((12_000, 5)))
    one, two = (fit_local_linear(sample, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_array_equal(pickle.loads(pickle.dumps(one)).residuals, two.residuals)


@pytest.mark.parametrize(
    ("options", "dim", "message"),
    [
        ({"bandwidth": "fixed"}, 1, "one of 'variable', 'global'"),
        ({"bandwidth": "global", "share": 0.2}, 1, "between 0.5 and 1"),
        ({"share": 0.9}, 1, "global bandwidth only"),
        ({}, 9, "a fit needs 11 rows"),
    ],
)
def test_refusals_name_the_cause(options, dim, message):
    rng = np.random.default_rng(8)
    with pytest.raises(ValueError, match=message):
        fit_local_linear(Sample.numeric(rng.random(10), rng.random((10, dim))), **options)
