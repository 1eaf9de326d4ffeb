"""The default estimator's matrices and gradients, against naive versions of their formulas."""

import pickle

import numpy as np
import pytest
from scipy.special import expit, gamma, kv
from scipy.stats import multivariate_normal

from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel import linalg
from errorfloor.estimators.kernel.additive import additive_mean
from errorfloor.estimators.kernel.blocks import neighbourhoods, partition
from errorfloor.estimators.kernel.contrasts import SHARP, Contrasts, measure
from errorfloor.estimators.kernel.covariance import HEIGHT_POWER, Block, Covariance
from errorfloor.estimators.kernel.crossfit import make_folds
from errorfloor.estimators.kernel.cycles import find_periods
from errorfloor.estimators.kernel.design import Encoding
from errorfloor.estimators.kernel.parameters import ADDITIVE, BROAD, FINE, SMOOTH, Parameters

N = 90
ROWS = np.arange(N)
DEPENDENCES = [Dependence(), Dependence(ROWS // 5), Dependence.from_time(ROWS * 1.0, 4)]
PANEL = Dependence(ROWS // 4, ROWS / 4, ROWS % 5)


@pytest.fixture(autouse=True)
def double_precision(monkeypatch):
    monkeypatch.setattr(linalg, "ROUNDING", 0.0)


def setting(dependence=DEPENDENCES[0], n=N):
    """A design with a skewed number, gaps, ties and a factor, and parameters that all matter."""
    rng = np.random.default_rng(0)
    level = rng.choice(4, n, p=[0.55, 0.25, 0.1, 0.1])
    x = np.column_stack([rng.lognormal(size=n), rng.random(n), rng.integers(5, size=n), level])
    x[::7, 1] = np.nan
    sample = Sample(rng.standard_normal(n), x, np.arange(4) == 3, dependence)
    encoding = Encoding.of(sample, np.arange(4))
    theta = Parameters(encoding)
    theta.vector += rng.normal(0, 0.3, len(theta.vector))
    theta.typical -= 1
    return encoding(sample), theta


def symmetric(lower):
    return np.tril(lower) + np.tril(lower, -1).T


def dense(noise):
    return np.diag(noise) if noise.ndim == 1 else noise


def matern(smoothness, r):
    r = np.maximum(r, 1e-12)
    return 2 ** (1 - smoothness) / gamma(smoothness) * r**smoothness * kv(smoothness, r)


def test_the_signal_is_the_sum_of_its_kernels():
    design, theta = setting()
    covariance = Covariance(theta)
    block, weights = Block(covariance, design, ROWS), covariance.weights
    gaps = np.vstack(
        [abs(block.u[:, :, None] - block.u[:, None]), design.codes[:, :, None] != design.codes]
    )
    height = np.exp(HEIGHT_POWER * block.profile)
    trees = np.outer(height, height) * np.exp(-np.tensordot(weights.T[[BROAD, FINE]], gaps, 1))
    squares = np.sum((block.z[:, :, None] - block.z[:, None]) ** 2, axis=0)
    radii = np.sqrt(squares + weights[-1, SMOOTH] * gaps[-1])
    kernels = [*trees, *(matern(smoothness, radii) for smoothness in (0.5, 1.5, 4.5))]
    basis = design.basis(ROWS)
    expected = np.tensordot(covariance.amplitudes, kernels, 1) + covariance.scale
    expected += np.tensordot(weights[:, ADDITIVE], 2 - gaps, 1)
    expected += np.einsum("jf,jfi,jfk->ik", covariance.spectrum, basis, basis)
    assert symmetric(block.signal()) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("dependence", [*DEPENDENCES, PANEL])
def test_the_gradient_is_that_of_the_gaussian_density(dependence):
    design, theta = setting(dependence)
    gradient = Block(Covariance(theta), design, ROWS).gradient()

    def loss(vector):
        block = Block(Covariance(Parameters(theta.encoding, vector)), design, ROWS)
        covariance = symmetric(block.signal()) + dense(block.noise)
        return -multivariate_normal(cov=covariance).logpdf(design.y[:, 0])

    rng = np.random.default_rng(1)
    for name in Parameters.__annotations__:
        step = Parameters(theta.encoding, **{name: rng.normal(size=getattr(theta, name).shape)})
        change = loss(theta.vector + 1e-5 * step.vector) - loss(theta.vector - 1e-5 * step.vector)
        assert gradient.vector @ step.vector == pytest.approx(change / 2e-5, abs=1e-5), name


@pytest.mark.parametrize("noise, single", [(0.0, True), (-14.0, False)])
def test_single_precision_is_used_only_where_it_changes_nothing(monkeypatch, noise, single):
    design, theta = setting(n=300)
    theta.noise += noise
    block = Block(Covariance(theta), design, np.arange(300))
    exact = block.gradient().vector, measure(block, design.y, True)[1]
    monkeypatch.undo()
    assert (block.signal().dtype == np.float32) == single
    assert block.gradient().vector == pytest.approx(exact[0], abs=1e-4 * abs(exact[0]).max())
    assert measure(block, design.y, True)[1] == pytest.approx(exact[1], rel=1e-2, abs=1e-2)


@pytest.mark.parametrize("size", [1, 80, 81, 333])
def test_the_inverse_is_numpys(size):
    root = np.random.default_rng(0).standard_normal((size, size))
    expected = np.linalg.inv(root @ root.T + np.eye(size))
    assert linalg.invert(np.tril(root @ root.T), np.ones(size)) == pytest.approx(expected, abs=1e-6)


def test_clusters_share_the_stated_part_of_their_noise():
    design, theta = setting(DEPENDENCES[1])
    block = Block(Covariance(theta), design, ROWS)
    correlation = block.noise / np.sqrt(np.outer(block.variances, block.variances))
    shared = 0.99 * expit(theta.correlation[0])
    assert correlation[0, :6] == pytest.approx([1, shared, shared, shared, shared, 0])


@pytest.mark.parametrize("dependence", DEPENDENCES)
def test_each_row_is_predicted_from_those_that_do_not_share_its_noise(dependence):
    design, theta = setting(dependence)
    block, y = Block(Covariance(theta), design, ROWS), design.y[:, 0]
    signal, noise = symmetric(block.signal()), dense(block.noise)
    errors, (_, squares, sharp, inflations, _) = measure(block, design.y, additive=True)

    def weights(i, smoothing):
        others, total = ~dependence.same_cluster(i, ROWS), signal + smoothing * noise
        found = np.eye(N)[i]
        found[others] = -np.linalg.solve(total[np.ix_(others, others)], total[others, i])
        return found

    for i in (0, 41, 89):
        a, b = weights(i, 1), weights(i, SHARP)
        assert errors[i, 0] == pytest.approx(a @ y)
        assert squares[i] == pytest.approx((a @ y) ** 2 * noise[i, i] / (a @ noise @ a))
        assert sharp[i] == pytest.approx((b @ y) ** 2 * noise[i, i] / (b @ noise @ b))
        assert inflations[i] == pytest.approx(1 + (a @ signal @ a) / (a @ noise @ a))


def test_the_operator_has_unit_rows_and_a_transpose():
    design, theta = setting()
    blocks = [Block(Covariance(theta), design, rows) for rows in np.split(ROWS, [40])]
    contrasts = Contrasts.of(blocks, design.y, ROWS)
    matrix = contrasts.apply(np.eye(N))
    assert np.linalg.norm(matrix, axis=1) == pytest.approx(1, rel=1e-5)
    assert contrasts.apply_transposed(np.eye(N)) == pytest.approx(matrix.T)
    assert contrasts.residuals == pytest.approx(matrix @ design.y, abs=1e-5)


def test_the_additive_mean_is_the_posterior_mean(monkeypatch):
    monkeypatch.setattr("errorfloor.estimators.kernel.additive.TOLERANCE", 1e-4)
    design, theta = setting(n=400)  # more rows than knots
    covariance, rows = Covariance(theta), np.arange(400)
    whole = Block(covariance, design, rows)
    local = symmetric(whole.signal(additive=False))
    additive, known = symmetric(whole.signal()) - local, rows[:300]
    apart = (local + np.diag(whole.noise))[:300, :300] * (known[:, None] // 100 == known // 100)
    expected = additive[:, :300] @ np.linalg.solve(additive[:300, :300] + apart, design.y[:300])
    found = additive_mean(covariance, design, np.split(known, 3), rows)
    # The two priors differ only in how they treat the constant.
    assert found - found.mean() == pytest.approx(expected - expected.mean(), abs=0.02)


def test_blocks_on_a_line_are_intervals():
    x = np.random.default_rng(0).random((1003, 1))
    sample = Sample.numeric(np.zeros(1003), x)
    encoding = Encoding.of(sample, np.arange(1))
    covariance, rng = Covariance(Parameters(encoding)), np.random.default_rng(0)
    blocks = list(neighbourhoods(covariance, encoding(sample), np.arange(1003), 100, rng))
    assert max(map(len, blocks)) <= 100
    ordered = sorted((np.sort(x[block, 0]) for block in blocks), key=min)
    assert np.array_equal(np.concatenate(ordered), np.sort(x[:, 0]))


def test_large_clusters_do_not_fill_whole_blocks():
    cluster = np.arange(6000) // 1000
    sample = Sample.numeric(np.zeros(6000), np.arange(6000.0)[:, None], Dependence(cluster))
    encoding = Encoding.of(sample, np.arange(1))
    blocks = partition(Covariance(Parameters(encoding)), encoding(sample))
    assert np.array_equal(np.sort(np.concatenate(blocks)), np.arange(6000))
    assert min(len(set(cluster[block])) for block in blocks) > 1


@pytest.mark.parametrize("dependence", DEPENDENCES)
def test_no_fold_is_learnt_from_rows_that_share_its_noise(dependence):
    folds = make_folds(dependence, N)
    assert np.all(np.sum([fold.test for fold in folds], axis=0) == 1)
    for test, train in folds:
        assert train.sum() > N / 3
        assert not dependence.same_cluster(ROWS[test][:, None], ROWS[train]).any()


def test_periods_are_found_but_not_invented():
    rng = np.random.default_rng(0)
    hour, noise = rng.choice(8760, 1500, replace=False) * 1.0, rng.standard_normal(1500)
    waves = np.sin(2 * np.pi * hour / 24) + 0.7 * np.cos(2 * np.pi * hour / 168)
    assert find_periods(hour, waves + noise) == [24, 168]
    assert find_periods(hour / 10 + rng.random(1500) / 1e3, waves + noise)[0] == pytest.approx(
        2.4, rel=1e-3
    )
    assert find_periods(hour, 5 * (hour % 5000 > 2000) + noise) == []


def test_parameters_stay_parts_of_their_vector_when_pickled():
    theta = pickle.loads(pickle.dumps(setting()[1]))
    theta.vector[:] = 7
    assert np.all(theta.warps == 7)
