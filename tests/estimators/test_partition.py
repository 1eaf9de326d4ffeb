"""Györfi and Walk's estimates against exact values, a naive implementation, and awkward data."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.estimators.partition import fit_partition, floor_from_sums
from errorfloor.estimators.partition.cubes import Ruler
from errorfloor.estimators.partition.halves import SORTED_ROWS
from tests.estimators import naive

X = np.c_[[5, 12, 21, 33, 46, 58, 64, 71, 2, 18, 29, 41, 53, 67, 82, 95]] / 100
Y = np.array([1, 2, 0, 3, 5, 4, 7, 6, 2, 1, 4, 3, 6, 5, 8, 9.0])
TRAIN = np.arange(16) < 8


def as_published(y=Y, **options):
    options = {"train": TRAIN, "symmetric": False, "standardize": False} | options
    return fit_partition(Sample.numeric(y, X), **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"cell_size": 0.25}, 35 / 3),
        ({"cell_size": 0.25, "train": ~TRAIN}, 63 / 4),
        ({"cell_size": 0.25, "symmetric": True}, 329 / 24),
        ({"cell_size": 0.25, "estimate": "plugin"}, 221 / 18),
        ({"cell_size": 0.25, "estimate": "resubstitution"}, 197 / 12),
        ({"estimate": "knn", "k": 1}, 95 / 4),
        ({"estimate": "knn", "k": 2}, 24),
    ],
)
def test_sixteen_points(options, expected):
    fit = as_published(**options)
    assert (fit.second_moment, fit.floor) == approx((expected, 47 / 2 - expected))


@pytest.mark.parametrize("shift", [-2, 10])
def test_the_uncentred_estimate_moves_with_a_shift_as_derived(shift):
    expected = 35 / 3 + 127 * shift / 24 + 3 * shift**2 / 4
    assert as_published(Y + shift, cell_size=0.25).second_moment == approx(expected)


def test_variance_of_theorem_1_tends_to_its_closed_form():
    rng = np.random.default_rng(0)
    x = rng.random((200_000, 1))
    sample = Sample.numeric(x[:, 0] + 0.5 * rng.standard_normal(len(x)), x)
    # Var(m^2) + 2 E[v m^2] = 4/45 + 1/6. The plug-in has a relative error of about 1% here.
    assert fit_partition(sample, cell_size=0.1).theorem1_variance == approx(23 / 90, rel=0.04)


@st.composite
def split_designs(draw):
    shape = (draw(st.integers(6, 20)), draw(st.integers(0, 3)))
    x = draw(arrays(int, shape, elements=st.integers(-4, 4), fill=st.nothing())).astype(float)
    training_rows = draw(st.integers(3, len(x) - 3))
    return x, np.array(draw(st.permutations(range(len(x))))) < training_rows


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    split_designs(),
    st.sampled_from(["split", "plugin", "resubstitution", "knn", "time"]),
    st.integers(1, 3),
    st.booleans(),
)
def test_agrees_with_naive_loops(design, estimate, size, symmetric):
    x, train = design
    y = np.random.default_rng(0).normal(1, 1, len(x))
    options = {"k": size} if estimate == "knn" else {"cell_size": 1.5 * size}
    dependence, same_cluster = Dependence(), {}
    if estimate == "time":
        estimate, dependence = "split", Dependence.from_time(np.arange(len(x)) ** 1.5, 4)
        same_cluster = {"same_cluster": dependence.same_cluster}
    halves = [train, ~train] if symmetric else [train]
    expected = np.mean(
        [naive.second_moment(x, y, h, estimate, **options, **same_cluster) for h in halves]
    )
    options |= {"train": train, "symmetric": symmetric, "estimate": estimate}
    fit = fit_partition(Sample.numeric(y, x, dependence), standardize=False, **options)
    assert fit.second_moment == approx(expected)
    assert_allclose(fit.floors(np.c_[y, 2 * y]), [fit.floor, 4 * fit.floor], atol=1e-12)
    assert np.isfinite(fit.error.influence).all()
    assert fit.error.pair_variance >= 0


@pytest.mark.parametrize("dim", [0, 2, 50])
def test_sums_of_pieces_add_up_to_the_estimate(dim):
    rng = np.random.default_rng(1)
    x = np.tile(rng.random((100, dim)), (4, 1))
    sample = Sample.numeric(rng.standard_normal(400), x)
    fit = fit_partition(sample, cell_size=0.5)
    cubes, y = Ruler.of(sample, True, 1).cubes(0.5), sample.y - sample.y.mean()
    first, second = (cubes.sums(x[r], y[r], fit.train[r]) for r in (slice(70), slice(70, None)))
    assert floor_from_sums(first + second) == approx(fit.floors(sample.y[:, None])[0])


@pytest.mark.parametrize("binary", [False, True])
def test_long_samples_split_evenly_in_any_order_and_units(binary):
    rng = np.random.default_rng(2)
    nobs = SORTED_ROWS + 1
    x = rng.random((nobs, 1))
    y = rng.choice([-1.0, 1.0], nobs) if binary else rng.standard_normal(nobs)
    fit = fit_partition(Sample.numeric(y, x), cell_size=1e-3)
    other = fit_partition(Sample.numeric(3 * y[::-1] + 7, 5 * x[::-1] - 1), cell_size=1e-3)
    assert abs(fit.train.mean() - 0.5) < 4 * 0.5 / np.sqrt(nobs)
    assert other.floor == approx(9 * fit.floor)
    # On pure noise the two differ by products of noises, with variance 4 / n^2 for each cell.
    assert abs(fit.floor - y.var()) < 4 * 2 * np.sqrt(3465) / nobs


def test_the_split_is_unbiased_on_tied_rows():
    rng = np.random.default_rng(3)
    x = np.repeat(np.arange(2000.0), 4)[:, None]
    y = rng.choice([-1.0, 1.0], len(x))
    fit = fit_partition(Sample.numeric(y, x), cell_size=1, standardize=False)
    # Each cell adds 4 times a product of two means, of variance at most 1/3, and there are 2000.
    assert abs(fit.second_moment) < 4 * np.sqrt(1 / 3 / 2000)


def test_levels_and_sentinels_get_cells_of_their_own():
    rng = np.random.default_rng(4)
    x, codes = rng.random(20_000), rng.integers(200, size=20_000)
    mean = rng.standard_normal(200)[codes] + 3 * x
    x[:6000], mean[:6000] = -99999, 0
    fit = fit_partition(Sample(1e9 + mean, np.c_[x, codes], np.array([False, True])))
    # Merging all levels would leave 0.7, and merging the true values of x would leave 0.5.
    assert 0 < fit.floor < 0.1


def test_groups_stay_in_one_half():
    rng = np.random.default_rng(5)
    cluster = rng.integers(30, size=300)
    train = fit_partition(
        Sample.numeric(rng.random(300), rng.random((300, 1)), Dependence(cluster))
    ).train
    assert_array_equal(np.union1d(cluster[train], cluster[~train]), np.arange(30))
    assert len(set(cluster[train])) == len(set(cluster[~train])) == 15


@pytest.mark.parametrize("estimate", ["split", "knn"])
def test_pickles(estimate):
    fit = fit_partition(Sample.numeric(Y, X), estimate=estimate)
    assert_array_equal(fit.residuals, pickle.loads(pickle.dumps(fit)).residuals)


GROUPS, TIME = Dependence(np.arange(16) % 4), Dependence.from_time(np.arange(16.0), 2)


@pytest.mark.parametrize(
    ("options", "dependence", "message"),
    [
        ({"estimate": "cubes"}, None, "must be one of"),
        ({"cell_size": 0}, None, "positive number"),
        ({"k": 3}, None, 'estimate="knn"'),
        ({"estimate": "knn", "k": 1.5}, None, "whole number"),
        ({"estimate": "knn", "k": 9}, None, "Lower k"),
        ({"estimate": "knn", "cell_size": 1}, None, "no cells"),
        ({"train": np.arange(8)}, None, "boolean mask"),
        ({"train": np.ones(16, dtype=bool)}, None, "empty"),
        ({"train": TRAIN}, GROUPS, "both halves"),
        ({"estimate": "plugin"}, GROUPS, "as signal"),
        ({"estimate": "knn"}, TIME, "close in time"),
    ],
)
def test_refusals_name_the_cause(options, dependence, message):
    with pytest.raises(ValueError, match=message):
        fit_partition(Sample.numeric(Y, X, dependence), **options)
