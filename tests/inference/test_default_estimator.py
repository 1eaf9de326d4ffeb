"""The default estimator's errors and allowances, against the truth over several samples."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import errorfloor as ef
from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel import fit_kernel
from errorfloor.estimators.kernel.crossfit import make_folds


def relative_to_oracle(draw, rng, samples):
    """The floor and its 50% limits, over the mean square of the noise, one row a sample.

    That removes the sampling error of the noise itself, and leaves the bias to be judged.
    """
    rows = []
    for _ in range(samples):
        x, mean = draw()
        noise = rng.normal(size=len(mean))
        results = ef.ErrorFloor(mean + noise, x).fit(n_jobs=1)
        rows.append(np.array([results.floor, *results.conf_int(0.5).loc["floor"]]) / noise.var())
    return np.array(rows)


def waves(rng, height):
    x = rng.random((200, 3))
    return x, height * np.sin(7 * x[:, 0]) * np.cos(6 * x[:, 1]) * np.sin(5 * x[:, 2])


def districts(rng, count):
    x, centres = rng.random((300, 2)), rng.random((count, 2))
    return x, rng.normal(0, 2, count)[np.linalg.norm(x[:, None] - centres, axis=2).argmin(axis=1)]


def test_the_standard_error_matches_the_spread_and_both_limits_cover(rng):
    def fit():
        x = rng.random((100, 2))
        return ef.ErrorFloor(2 * np.sin(5 * x[:, 0]) + rng.normal(size=100), x).fit(n_jobs=1)

    fits = [fit() for _ in range(40)]
    error = np.sqrt(np.mean([results.bse["floor"] ** 2 for results in fits]))
    spread = np.std([results.floor for results in fits], ddof=1)
    assert error / spread == pytest.approx(1, abs=3 / np.sqrt(2 * 40))
    low, high = np.transpose([results.conf_int(0.2).loc["floor"] for results in fits])
    assert max(np.sum(low > 1), np.sum(high < 1)) <= stats.binom.ppf(0.999, 40, 0.1)
    assert np.mean(high - low) < 2.2 * 2 * stats.norm.isf(0.1) * np.sqrt(2 / 100)


def test_the_correction_removes_the_bias_of_a_mean_that_is_barely_resolved(rng):
    floors = relative_to_oracle(lambda: waves(rng, 10), rng, 4)[:, 0]
    # Uncorrected they are near 1.6. Each varies by less than 0.12.
    assert floors.mean() == pytest.approx(1, abs=0.05 + 3 * 0.12 / 4**0.5)


def test_the_upper_limit_takes_back_a_correction_that_goes_too_far(rng):
    assert relative_to_oracle(lambda: waves(rng, 30), rng, 4)[:, 2].min() > 1


def test_the_lower_limit_allows_for_structure_that_the_rows_do_not_resolve(rng):
    # These limits have a spread of about 0.5, so their mean has a standard error of 0.1.
    assert relative_to_oracle(lambda: districts(rng, 80), rng, 24)[:, 1].mean() < 1


def test_rows_of_a_group_do_not_predict_each_other(rng):
    group = np.arange(180) // 3
    y = rng.normal(size=60)[group] + 0.3 * rng.normal(size=180)
    results = ef.ErrorFloor(y, rng.random((60, 3))[group], groups=group).fit(n_jobs=1)
    assert results.attained > 0.85 * y.var()  # from its own group, a row's error is near 0.14


def test_pairs_of_replicates_have_half_the_degrees_of_freedom(rng):
    item = np.arange(600) // 2
    # With differences of two sizes, the spread of their squares hardly varies between samples.
    half = rng.choice([0.5, 1.5], 300)
    y = rng.normal(0, 10, 300)[item] + np.ravel([half, -half], order="F")
    results = ef.ErrorFloor(y, pd.Categorical(item)).fit(n_jobs=1)
    assert results.bse["floor"] == pytest.approx(np.std(2 * half**2) / 300**0.5, rel=0.15)


def test_what_is_learnt_for_a_fold_ignores_the_responses_of_its_rows(rng):
    x, y = rng.random((100, 2)), rng.normal(size=100)
    before = ef.ErrorFloor(y, x).fit(n_jobs=1).estimate
    held_out = before.order[make_folds(Dependence(), 100)[0].tests[0]]
    y[held_out] = y[held_out[::-1]]  # which leaves the mean and the variance of y as they were
    after = ef.ErrorFloor(y, x).fit(n_jobs=1).estimate
    pairs = zip(before.learnt.thetas[:2], after.learnt.thetas[:2], strict=True)
    assert [np.allclose(a.vector, b.vector, atol=1e-3) for a, b in pairs] == [True, False]


def test_a_long_tables_predictions_do_not_use_their_own_responses(rng):
    x = np.column_stack([rng.random(6000), rng.integers(1500, size=6000)])
    y, is_factor = (
        rng.normal(size=1500)[x[:, 1].astype(int)] + rng.normal(size=6000),
        np.r_[False, True],
    )
    before = fit_kernel(Sample(y, x, is_factor))
    for part in range(4):
        low, high = (rows := before.order[part::4])[np.argsort(y[rows])[[0, -1]]]
        swapped = y.copy()
        swapped[[low, high]] = y[[high, low]]
        after = fit_kernel(Sample(swapped, x, is_factor))
        # Each would move by about a fifth of the change, were it in its level's mean.
        assert after.predictions[[low, high]] == pytest.approx(
            before.predictions[[low, high]], abs=0.1
        )


def test_very_uneven_noise_is_not_taken_for_a_rough_mean(rng):
    ratios = []
    for _ in range(8):
        x = rng.random((1000, 4))
        noise = np.where(x[:, 0] < 0.5, 0.15, 1.0) * rng.normal(size=1000)
        results = ef.ErrorFloor(2 * np.sin(3 * x[:, 0] * x[:, 1]) + x[:, 2] + noise, x).fit()
        ratios.append(results.floor / np.mean(noise**2))
    assert ratios == pytest.approx([1] * 8, abs=2 * (5 / 1000) ** 0.5)  # 2 standard errors
