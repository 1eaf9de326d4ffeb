"""The default estimator on arrays: its algebra, and its accuracy against the true noise."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel import fit_kernel, narrow_kernel
from errorfloor.estimators.kernel.blocks import median_split
from errorfloor.estimators.kernel.columns import Columns
from errorfloor.estimators.kernel.leftover import find_leftover
from errorfloor.estimators.kernel.likelihood import Block, evaluate
from errorfloor.estimators.kernel.linalg import invert_stack
from errorfloor.estimators.kernel.prior import Jump, Prior
from errorfloor.estimators.kernel.restrict import restrict
from errorfloor.estimators.kernel.stretch import Stretch
from verification.problems import draw_floor
from verification.problems.parts import friedman


def small_sample(n=60, dependence=None):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.random((n, 3)), rng.integers(4, size=n)])
    y = np.sin(4 * x[:, 0]) + rng.standard_normal(n)
    return Sample(y, x, np.array([False, False, False, True]), dependence or Dependence())


def full_prior(sample, shared=False):
    """Every kind of part, with a rough one large enough to call for double precision."""
    weights = {("matern", 0): 4.0, ("matern", 1): 0.5, ("matern", 2): 2.0}
    weights |= {("scale", 0): 2.0, ("scale", 3): 0.5, ("curve", 1): 0.7, ("curve", 3): 0.2}
    weights |= {("bends", 0): 0.1, ("lines", 0): 0.3, ("products", 0): 0.2}
    weights |= {("shared noise", 0): 1.5} if shared else {}
    columns = Columns.learn(sample, np.arange(len(sample)))
    prior = Prior(columns, weights, directions=np.array([[0.4], [0.0], [-0.9]]))
    return prior.with_jump(Jump(((0, 0.1, True),)), 0.5)


def signal_covariance(sample, prior):
    u = prior.columns.coordinates(sample.x)
    features, z = prior.weighted_features(sample.x, u), prior.metric(u)
    r = np.linalg.norm(z[:, None] - z, axis=-1)
    shapes = [1, 1 + r, 1 + r + 3 * r**2 / 7 + 2 * r**3 / 21 + r**4 / 105]
    matern = sum(a * shape for a, shape in zip(prior.amplitudes, shapes, strict=True)) * np.exp(-r)
    return matern + features @ features.T + prior.level


def test_the_likelihood_is_the_gaussian_density():
    sample = small_sample()
    prior, n = full_prior(sample), len(sample)
    fit = evaluate(prior, [Block(sample, prior)])
    covariance = fit.prior.noise * (signal_covariance(sample, prior) + np.eye(n))
    density = multivariate_normal(cov=covariance).logpdf(sample.y)
    assert fit.log_likelihood - n / 2 * np.log(2 * np.pi * np.e) == pytest.approx(density)


def test_the_score_matches_finite_differences(monkeypatch):
    monkeypatch.setattr(Prior, "level", 10.0)  # the search treats it as fixed
    sample = small_sample(dependence=Dependence(np.arange(60) // 3))
    prior, step = full_prior(sample, shared=True), 1e-4
    block = Block(sample, prior)
    noise = evaluate(prior, [block]).prior.noise
    pulls, traces = block.derivatives(prior)
    score = (block.alpha @ pulls / noise - traces) / 2

    def moved(change):
        for part, weight in prior.weights.items():
            yield replace(prior, weights=prior.weights | {part: weight * np.exp(change)})
        for row in (0, 2):
            yield replace(prior, directions=prior.directions + change * np.eye(3)[:, [row]])

    up, down = ([evaluate(p, [block]).log_likelihood for p in moved(s)] for s in (step, -step))
    assert score == pytest.approx(np.subtract(up, down) / (2 * step), abs=1e-3)


def test_contrasts_are_the_normalised_rows_of_the_inverse():
    sample = small_sample()
    prior, n = full_prior(sample), len(sample)
    kernel = signal_covariance(sample, prior)
    rows = np.linalg.inv(kernel + 0.3 * np.eye(n))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    stretch = Stretch(sample, [np.arange(n)], prior, 0.3)
    assert stretch.apply(np.eye(n)) == pytest.approx(rows, abs=1e-6)
    assert stretch.expected_bias == pytest.approx(np.trace(rows @ kernel @ rows.T) / n)
    assert stretch.overlap() == pytest.approx(np.sum((rows @ rows.T) ** 2) / n)


def test_contrasts_of_many_blocks_keep_unit_variance():
    sample = small_sample(400)
    stretch = Stretch(sample, np.split(np.arange(400), 5), full_prior(sample), 0.3)
    matrix = stretch.apply(np.eye(400))
    assert np.sum(matrix**2) / 400 == pytest.approx(1, abs=0.01)
    assert stretch.apply_squared(np.eye(400)) == pytest.approx(matrix.T @ matrix, abs=1e-6)


@pytest.mark.parametrize(
    "dependence", [Dependence(np.arange(60) // 5), Dependence.from_time(np.arange(60.0), 4)]
)
def test_mates_never_explain_each_other(dependence):
    sample, rows = small_sample(dependence=dependence), np.arange(60)
    prior = full_prior(sample, shared=True)
    matrix = Stretch(sample, [rows], prior, 0.3).apply(np.eye(60))
    assert matrix[
        dependence.same_cluster(rows[:, None], rows) & (rows[:, None] != rows)
    ] == pytest.approx(0, abs=1e-9)
    assert np.diag(matrix @ prior.noise_correlation(dependence) @ matrix.T) == pytest.approx(1)


def test_a_stack_is_inverted():
    roots = np.random.default_rng(0).standard_normal((6, 37, 50))
    stack = roots @ roots.mT
    assert invert_stack(stack.copy()) == pytest.approx(np.linalg.inv(stack))


def test_blocks_on_a_line_are_intervals():
    x = np.random.default_rng(0).random((1003, 1))
    blocks = median_split(x, 100)
    assert max(map(len, blocks)) <= 100
    assert np.array_equal(np.concatenate([np.sort(x[b, 0]) for b in blocks]), np.sort(x[:, 0]))


def test_leftover_structure_is_located():
    rng = np.random.default_rng(0)
    x, noise = rng.random((2000, 6)), rng.standard_normal(2000)
    sample = Sample.numeric(noise, x)
    prior = Prior(Columns.learn(sample, np.arange(2000)))
    found = find_leftover(sample, noise + 0.4 * np.sign(x[:, [1, 3, 4]] - 0.5).prod(axis=1), prior)
    assert found.columns == (1, 3, 4)
    assert found.significant(1e-6)
    assert not find_leftover(sample, noise, prior).significant(0.001)


def errors(problem, n, samples):
    """Estimate less oracle, in standard errors of the oracle."""
    drawn = [draw_floor(problem, n, 500 + seed) for seed in range(samples)]
    return np.array(
        [
            (fit_kernel(Sample.numeric(d.y, d.x)).floor - d.oracle) / np.std(d.noise**2) * n**0.5
            for d in drawn
        ]
    )


@pytest.mark.parametrize(
    ("problem", "n"),
    [
        *((name, 1000) for name in ("friedman_10", "index_8", "steps_5", "disc_3", "mixed_6")),
        ("skewed_index_6", 1000),
        *((name, 12_000) for name in ("steps_5", "disc_3", "tree_7", "two_indices_8")),
    ],
)
def test_the_estimate_is_close_to_the_oracle(problem, n):
    # These errors have a spread of about 0.3.
    assert abs(errors(problem, n, 2).mean()) < 4 * 0.3 / 2**0.5


def test_noise_at_the_edges_counts_in_full():
    found = errors("edges_4", 5000, 5)  # about -2.6 without weights, with a spread of 1
    assert abs(found.mean()) < 3 / 5**0.5


def test_weights_remove_the_bias_of_noise_that_is_linear_in_isolation():
    drawn = draw_floor("edges_4", 200, 0)
    fit = fit_kernel(Sample.numeric(drawn.y, drawn.x))
    stretch = Stretch(fit.recipe.sample, [np.arange(200)], fit.prior, 0.3)
    shares = stretch.apply(np.eye(200)) ** 2
    variances = 2 - shares.diagonal()
    assert np.mean(shares @ variances) < 0.99 * variances.mean()
    assert np.mean(stretch.weights() * (shares @ variances)) == pytest.approx(
        variances.mean(), rel=1e-5
    )


def test_the_metric_gradient_matches_a_difference_of_likelihoods():
    sample, axis = small_sample(), np.array([0.3, -0.5, 0.8])
    prior = Prior(Columns.learn(sample, np.arange(60)), {("matern", 2): 4000.0})
    first = np.c_[[0.9, 0.4, -0.2]]
    block, step = Block(sample, prior), 1e-4
    moved = evaluate(replace(prior, directions=np.c_[first, step * axis]), [block])
    fit = evaluate(replace(prior, directions=first), [block])
    slope = (moved.log_likelihood - fit.log_likelihood) / step**2
    assert axis @ block.metric_gradient(fit.prior) @ axis == pytest.approx(slope, rel=0.01)


def test_no_signal_is_invented():
    found = errors("noise_40", 100, 25)
    assert found.mean() > -0.3 - 2 * found.std() / 5


def test_many_weak_curves_are_not_taken_for_noise():
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((3000, 20)), rng.standard_normal(3000)
    y = 0.15 * np.sin(2 * x + np.arange(20)).sum(axis=1) + noise  # a variance of 0.22 in all
    assert fit_kernel(Sample.numeric(y, x)).floor == pytest.approx(
        np.mean(noise**2), abs=2 * (2 / 3000) ** 0.5
    )


def test_an_interaction_too_weak_for_the_learning_rows_is_patched():
    rng = np.random.default_rng(0)
    x, noise = rng.random((16_000, 4)), rng.standard_normal(16_000)
    y = 3 * x[:, 0] + 0.35 * np.sin(14 * x[:, 2]) * np.cos(13 * x[:, 3]) + noise  # variance 0.03
    assert fit_kernel(Sample.numeric(y, x)).floor == pytest.approx(
        np.mean(noise**2), abs=(2 / 16_000) ** 0.5
    )


def test_noise_free_data_have_a_floor_near_zero():
    x = np.random.default_rng(0).random((300, 5))
    assert fit_kernel(Sample.numeric(friedman(x), x)).floor < 1e-4 * friedman(x).var()


def test_a_signal_a_million_times_the_noise_is_cancelled():
    rng = np.random.default_rng(0)
    x, noise = rng.random((400, 3)), rng.standard_normal(400)
    floor = fit_kernel(Sample.numeric(1e6 * x[:, 0] + noise, x)).floor
    assert floor == pytest.approx(np.mean(noise**2), abs=(2 / 400) ** 0.5)


def test_more_columns_than_rows_are_refused():
    with pytest.raises(ValueError, match="30 rows are too few for 50 columns"):
        fit_kernel(Sample.numeric(np.arange(30.0), np.random.default_rng(0).random((30, 50))))


def test_a_prior_carries_over_to_the_columns_it_uses():
    sample = small_sample()
    weights = {("matern", 2): 2.0, ("scale", 3): 0.5, ("curve", 2): 0.7}
    prior = Prior(Columns.learn(sample, np.arange(60)), weights, directions=np.c_[[0, 0.4, -0.9]])
    prior = prior.with_jump(Jump(((2, 0.1, True),), slope=1), 0.5)
    keep = [3, 2, 1]
    carried = signal_covariance(sample.columns(keep), restrict(prior, keep, 4))
    assert carried == pytest.approx(signal_covariance(sample, prior))
    assert restrict(prior, [0, 2, 3], 4) is None


def test_dropping_unused_columns_keeps_the_prior_and_the_allowance():
    rng = np.random.default_rng(0)
    x, noise = rng.random((3000, 3)), rng.standard_normal(3000)
    sample = Sample.numeric(3 * np.sin(5 * x[:, 2]) + noise, x)
    full = fit_kernel(sample)
    narrow = narrow_kernel(full, [2], sample.columns([2]))
    assert narrow.recipe.stretches is full.recipe.stretches
    assert narrow.allowance >= full.allowance
    assert np.corrcoef(narrow.residuals, noise)[0, 1] > 0.97
    blind = narrow_kernel(full, [0, 1], sample.columns([0, 1]))
    assert blind.floor == pytest.approx(sample.y.var(), rel=(2 / 3000) ** 0.5)
