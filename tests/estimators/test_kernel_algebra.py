"""The default estimator's matrices and gradients, against naive versions of their formulas."""

import math
from dataclasses import replace

import numba
import numpy as np
import pytest
from scipy.special import expit, gamma, kv
from scipy.stats import multivariate_normal

from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel import linalg
from errorfloor.estimators.kernel.additive import BLOCK_ROWS, additive_mean
from errorfloor.estimators.kernel.blocks import neighbourhoods, partition
from errorfloor.estimators.kernel.columns import Number
from errorfloor.estimators.kernel.contrasts import Contrasts, measure
from errorfloor.estimators.kernel.covariance import COORDINATE, WARP, Covariance
from errorfloor.estimators.kernel.crossfit import make_folds
from errorfloor.estimators.kernel.cycles import find_periods
from errorfloor.estimators.kernel.design import Encoding, at_places, encode
from errorfloor.estimators.kernel.inheritance import Parent
from errorfloor.estimators.kernel.parameters import ADDITIVE, BROAD, FINE, SMOOTH, Parameters
from errorfloor.estimators.kernel.stack import HEIGHT_POWER, Stack

N = 90
ROWS = np.arange(N)
PANEL = Dependence(ROWS // 4, ROWS / 4, ROWS % 5)
DEPENDENCES = [Dependence(), Dependence(ROWS // 5), Dependence.from_time(ROWS * 7.0 % N, 4)]
ROUNDING = "errorfloor.estimators.kernel.stack.ROUNDING"


@pytest.fixture(autouse=True)
def double_precision(monkeypatch):
    monkeypatch.setattr(ROUNDING, 1e-30)


def design_of(sample):
    return encode(sample, np.arange(len(sample)), np.arange(sample.x.shape[1]))


def setting(dependence=DEPENDENCES[0], n=N):
    """A design with a skewed number, gaps, ties and a factor, and parameters that all matter."""
    rng = np.random.default_rng(0)
    level = rng.choice(4, n, p=[0.55, 0.25, 0.1, 0.1])
    x = np.column_stack([rng.lognormal(size=n), rng.random(n), rng.integers(5, size=n), level])
    x[::7, 1] = np.nan
    design = design_of(Sample(rng.standard_normal(n), x, np.arange(4) == 3, dependence))
    theta = Parameters.of(design.encoding)
    theta.vector[:] += rng.normal(0, 0.3, len(theta.vector))
    theta.typical[:] -= 1
    return design, theta


def block_of(design, theta, cuts=(), additive=True):
    blocks = np.split(np.arange(len(design)), cuts)
    return Stack(Covariance.of(theta, design.encoding.knots), design, blocks, additive)


def signal(block):
    """The covariance of the mean, from the inverse under a noise of 1."""
    size, count = block.size, block.counts[0]
    noise = block.noise._replace(variances=np.ones(size), in_time=0.0, in_group=0.0)
    lower = next(block.inverses(noise))[:count, :count]
    return np.linalg.inv(np.tril(lower) + np.tril(lower, -1).T) - np.eye(count)


def dense(block):
    """The covariance of the noise, by its formula."""
    noise, rows = block.noise, np.ix_(block.is_row, block.is_row)
    correlation = noise.in_time * np.exp(-abs(noise.time[:, None] - noise.time))
    correlation += noise.in_group * (noise.group[:, None] == noise.group)
    np.fill_diagonal(correlation, 1)
    return (correlation * np.sqrt(np.outer(noise.variances, noise.variances)))[rows]


def gradient_of(block):
    gradient = Parameters.of(block.design.encoding)
    block.gradient(block.design.y.T.copy(), gradient)
    return gradient.vector


def matern(smoothness, r):
    r = np.maximum(r, 1e-12)
    return 2 ** (1 - smoothness) / gamma(smoothness) * r**smoothness * kv(smoothness, r)


def test_the_signal_is_the_sum_of_its_kernels():
    design, theta = setting()
    block, places = block_of(design, theta), design.places.T
    covariance, weights = block.covariance, block.covariance.weights
    tables = np.array(list(map(at_places, covariance.tables, places)))
    u, x = tables[..., WARP], tables[..., COORDINATE]
    gaps = np.vstack([abs(u[:, :, None] - u[:, None]), [places[-1][:, None] != places[-1]]])
    height = (block.noise.variances[:N] / covariance.noise) ** HEIGHT_POWER
    trees = np.outer(height, height) * np.exp(-np.tensordot(weights.T[[BROAD, FINE]], gaps, 1))
    z = np.vstack([np.sqrt(weights[:-1, [SMOOTH]]) * x, theta.loadings.T @ x])
    squares = np.sum((z[:, :, None] - z[:, None]) ** 2, axis=0)
    radii = np.sqrt(squares + weights[-1, SMOOTH] * gaps[-1])
    kernels = [*trees, *(matern(smoothness, radii) for smoothness in (0.5, 1.5, 4.5))]
    basis = np.array(list(map(at_places, design.encoding.knots.basis, places)))
    expected = np.tensordot(covariance.amplitudes, kernels, 1) + covariance.scale
    expected += np.tensordot(weights[:, ADDITIVE], 2 - gaps, 1)
    expected += np.einsum("jf,jif,jkf->ik", covariance.spectrum, basis, basis)
    assert signal(block) == pytest.approx(expected, rel=1e-9)


def test_an_idle_column_is_left_out_at_no_cost(monkeypatch):
    design, theta = setting()
    theta.relevance[1], theta.loadings[1] = -14, 0
    pruned = block_of(design, theta)
    monkeypatch.setattr("errorfloor.estimators.kernel.covariance.IDLE", 0.0)
    whole = block_of(design, theta)
    assert set(whole.covariance.active) - set(pruned.covariance.active) == {1}
    assert signal(pruned) == pytest.approx(signal(whole), rel=1e-4)
    assert gradient_of(pruned) == pytest.approx(gradient_of(whole), abs=1e-3, rel=0.02)


@pytest.mark.parametrize("dependence", [*DEPENDENCES, PANEL])
def test_the_gradient_is_that_of_the_gaussian_density(dependence):
    design, theta = setting(dependence)
    gradient = gradient_of(block_of(design, theta))

    def loss(vector):
        block = block_of(design, Parameters.of(design.encoding, vector))
        return -multivariate_normal(cov=signal(block) + dense(block)).logpdf(design.y[:, 0])

    rng = np.random.default_rng(1)
    for name in Parameters._fields[1:]:
        part = {name: rng.normal(size=getattr(theta, name).shape)}
        step = Parameters.of(design.encoding, **part).vector
        change = loss(theta.vector + 1e-5 * step) - loss(theta.vector - 1e-5 * step)
        assert gradient @ step == pytest.approx(change / 2e-5, abs=1e-5), name


@pytest.mark.parametrize("noise, single", [(0.0, True), (-14.0, False)])
def test_single_precision_is_used_only_where_it_changes_nothing(monkeypatch, noise, single):
    design, theta = setting(n=300)
    theta.noise[:] += noise
    block = block_of(design, theta)
    exact = gradient_of(block), measure(block, design.y.T).squares
    monkeypatch.undo()
    assert (next(block.inverses(block.noise)).dtype == np.float32) == single
    assert gradient_of(block) == pytest.approx(exact[0], abs=1e-4 * abs(exact[0]).max())
    assert measure(block, design.y.T).squares == pytest.approx(exact[1], rel=1e-2, abs=1e-2)


@pytest.mark.parametrize("real, tolerance", [(np.float32, 1e-4), (np.float64, 1e-9)])
@pytest.mark.parametrize("size", [1, 16, 17, 333])
def test_the_inverse_is_numpys(size, real, tolerance):
    root = np.random.default_rng(0).standard_normal((size, size)) / size**0.5
    matrix = np.pad(np.tril(root @ root.T), (0, -size % linalg.TILE)).astype(real)
    assert not linalg.invert(matrix.copy(), np.full(size, -9.0), np.array([size]))
    assert linalg.invert(matrix, np.ones(size), np.array([size]))
    linalg.transpose(matrix, matrix, True)
    expected = np.linalg.inv(root @ root.T + np.eye(size))
    assert matrix[:size, :size] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("values", [2, 200, 5000])
def test_places_interpolate_between_the_knots(values):
    rng = np.random.default_rng(0)
    number, new = Number.of(rng.lognormal(size=values)), rng.normal(1, 9, 1000)
    expected = np.interp(new / number.unit, number.knots, np.arange(len(number.knots)))
    assert number(new) == pytest.approx(expected, abs=2e-5)


def test_the_vectors_leave_other_compiled_code_alone():
    mixed = numba.njit(lambda a, b: min(a, b, 3) + min((a, b)) + abs(-a) * math.exp(b) / a)
    assert mixed(2, 1.0) == pytest.approx(2 + math.e)


def test_an_idle_column_can_stand_in_for_a_dropped_one():
    design, theta = setting()
    theta.relevance[3], theta.noise[:] = -30, 3.0
    sample_columns, knots = np.array([1, 2, 3]), design.encoding.knots
    assert 3 not in Covariance.of(theta, knots).active
    kept = list(design.features(sample_columns).values())
    narrow = Encoding([f.source for f in kept], [f.reader for f in kept[:-1]], [kept[-1].reader])
    heir, share = Parent(
        theta, Covariance.of(theta, knots), design.encoding, sample_columns
    ).bequeath(Parameters.of(narrow), narrow)
    assert 0 < share < 0.2
    assert 2 in Covariance.of(heir, narrow.knots).active


def test_clusters_share_the_stated_part_of_their_noise():
    design, theta = setting(DEPENDENCES[1])
    noise = block_of(design, theta).noise._replace(variances=np.ones(96))
    shared = 0.99 * expit(theta.correlation[0])
    assert noise.times(np.eye(96))[0, :6] == pytest.approx([1, *[shared] * 4, 0])


@pytest.mark.parametrize("smoothing", [1.0, 0.1])
@pytest.mark.parametrize("dependence", [*DEPENDENCES, PANEL])
def test_each_row_is_predicted_from_those_that_do_not_share_its_noise(dependence, smoothing):
    design, theta = setting(dependence)
    block, y = block_of(design, theta), design.y[:, 0]
    mean, noise = signal(block), dense(block)
    found, total = measure(block, design.y.T, smoothing), mean + smoothing * noise
    for i in (0, 41, 89):
        others, a = ~dependence.same_cluster(i, ROWS), np.eye(N)[i]
        a[others] = -np.linalg.solve(total[np.ix_(others, others)], total[others, i])
        assert found.errors[0, i] == pytest.approx(a @ y)
        assert found.squares[i] == pytest.approx((a @ y) ** 2 * noise[i, i] / (a @ noise @ a))
        if smoothing == 1:
            assert found.inflation[i] == pytest.approx(1 + (a @ mean @ a) / (a @ noise @ a))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("additive", [False, True])
@pytest.mark.parametrize("dependence", [*DEPENDENCES, PANEL])
def test_the_blocks_of_a_stack_do_not_affect_each_other(dependence, additive, weighted):
    design, theta = setting(dependence)
    design = replace(design, weights=1.0 + ROWS % 3) if weighted else design
    stack = block_of(design, theta, [33, 50], additive)
    together = measure(stack, design.y.T)
    for rows in np.split(ROWS, [33, 50]):
        alone = measure(Stack(stack.covariance, design, [rows], additive), design.y[rows].T)
        for found, expected in zip(together[:3], alone[:3], strict=True):
            assert found[..., rows] == pytest.approx(expected)


def test_the_operator_has_unit_rows_and_a_transpose():
    design, theta = setting()
    contrasts = Contrasts.of([block_of(design, theta, [40])], design.y, ROWS)
    matrix = contrasts.apply(np.eye(N))
    assert np.linalg.norm(matrix, axis=1) == pytest.approx(1, rel=1e-5)
    assert contrasts.apply_transposed(np.eye(N)) == pytest.approx(matrix.T)
    assert contrasts.residuals == pytest.approx(matrix @ design.y, abs=1e-5)


def test_the_additive_mean_is_the_posterior_mean(monkeypatch):
    monkeypatch.setattr("errorfloor.estimators.kernel.additive.TOLERANCE", 1e-4)
    design, theta = setting(n=400)  # more rows than knots
    whole, rows = block_of(design, theta), np.arange(400)
    covariance, local = whole.covariance, signal(block_of(design, theta, additive=False))
    additive, known = signal(whole) - local, rows[:300]
    apart = (local + dense(whole))[:300, :300] * (
        known[:, None] // BLOCK_ROWS == known // BLOCK_ROWS
    )
    expected = additive[:, :300] @ np.linalg.solve(additive[:300, :300] + apart, design.y[:300])
    found = additive_mean(covariance, design, known, rows).T
    # The two priors differ only in how they treat the constant.
    assert found - found.mean() == pytest.approx(expected - expected.mean(), abs=0.02)


def test_blocks_on_a_line_are_intervals():
    x = np.random.default_rng(0).permutation(1003)[:, None] * 1.0
    design = design_of(Sample.numeric(np.zeros(1003), x))
    covariance = block_of(design, Parameters.of(design.encoding)).covariance
    blocks = neighbourhoods(covariance, design, np.arange(1003), 100, 0)
    assert max(map(len, blocks)) <= 100
    ordered = sorted((np.sort(x[block, 0]) for block in blocks), key=min)
    assert np.array_equal(np.concatenate(ordered), np.arange(1003))
    first = neighbourhoods(covariance, design, np.arange(1003), 100, 0, wanted=2)
    assert np.array_equal(np.concatenate(first), np.concatenate(blocks[:2]))


def test_large_clusters_do_not_fill_whole_blocks():
    cluster = np.arange(6000) // 1000
    sample = Sample.numeric(np.zeros(6000), np.arange(6000.0)[:, None], Dependence(cluster))
    design = design_of(sample)
    blocks = partition(Covariance.of(Parameters.of(design.encoding), design.encoding.knots), design)
    assert np.array_equal(np.sort(np.concatenate(blocks)), np.arange(6000))
    assert min(len(set(cluster[block])) for block in blocks) > 1


@pytest.mark.parametrize("enough, count", [(20, 2), (N, 4)])
@pytest.mark.parametrize("dependence", DEPENDENCES)
def test_no_fold_is_learnt_from_rows_that_share_its_noise(monkeypatch, dependence, enough, count):
    monkeypatch.setattr("errorfloor.estimators.kernel.crossfit.ENOUGH_TO_LEARN", enough)
    folds = make_folds(dependence, N)
    assert len(folds) == count
    assert np.all(np.sum([fold.tests for fold in folds], axis=(0, 1)) == 1)
    for fold in folds:
        for test, train in zip(*fold, strict=True):
            assert train[fold.train].all()
            assert not dependence.same_cluster(ROWS[test][:, None], ROWS[train]).any()


@pytest.mark.parametrize("n", [300, 9000, 45_000])
@pytest.mark.parametrize("times", [[0, 7, 8], [0, 1, 2, 8], range(9)])
def test_few_periods_leave_every_fold_rows_to_learn_from(times, n):
    folds = make_folds(Dependence.from_time(np.resize(times, n) * 1.0, 1), n)
    assert min(len(fold.train) for fold in folds) >= n // 5


def test_periods_are_found_but_not_invented():
    rng = np.random.default_rng(0)
    hour, noise = rng.choice(8760, 1500, replace=False) * 1.0, rng.standard_normal(1500)
    waves = np.sin(2 * np.pi * hour / 24) + 0.7 * np.cos(2 * np.pi * hour / 168)
    assert find_periods(hour, waves + noise) == [24, 168]
    assert find_periods(hour / 10 + rng.random(1500) / 1e3, waves + noise)[0] == pytest.approx(
        2.4, rel=1e-3
    )
    assert find_periods(hour, 5 * (hour % 5000 > 2000) + noise) == []
