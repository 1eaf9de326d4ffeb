"""Subset and lack-of-fit tests hold their level, and find what is there."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import errorfloor as ef
from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.inference.pilot import Pilot
from errorfloor.inference.probes import Probe, Probes
from errorfloor.inference.scores import Scores, ScoreTest, units
from verification.problems import draw_subset
from verification.problems.subsets import EFFECTS
from verification.studies.fitting import MODELS, fit, fit_all


def pvalue_of(groups, y):
    probes, values = [Probe.of("any", values) for values in groups], np.hstack(groups)
    scores = Scores(probes, values, y @ values, y, units(Dependence(), np.arange(len(y))))
    return np.exp(ScoreTest([scores], {"any": 1.0}).outcome().log_pvalue)


@pytest.mark.parametrize("slope", [0.03, 0.2])
def test_one_probe_gives_the_robust_z_test(slope):
    x, noise = np.random.default_rng(1).standard_normal((2, 2000))
    y = slope * x + noise
    z = stats.norm.isf(pvalue_of([x[:, None]], y) / 2)
    # At a p-value near 0.2, 1000 draws leave an error of 0.04 in z. The far tail errs high.
    assert z == pytest.approx(abs(x @ y) / np.linalg.norm(x * y), abs=0.12, rel=0.04)


def test_overlapping_probes_give_uniform_pvalues():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1500, 6))
    groups = [x[:, :1], x[:, :3], x[:, 2:], x[:, 5:]]
    pvalues = [
        pvalue_of(groups, (1 + x[:, 0] ** 2) ** 0.5 * rng.standard_normal(1500)) for _ in range(300)
    ]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.001


def test_a_rare_flag_that_meets_no_rare_event_proves_nothing():
    flag, event = np.arange(1000) < 12, np.arange(1000) >= 920
    # Twelve rows without an 8% event have probability 0.37, though all residuals agree in sign.
    assert pvalue_of([(flag / flag.std())[:, None]], event - event.mean()) > 0.1


def test_every_model_holds_its_level():
    rejections = dict.fromkeys(MODELS, 0)
    nulls = ("null_proxy", "null_steps", "null_variance_only", "null_near_copy")
    for seed in range(12):
        sample = draw_subset(nulls[seed % 4], 150, 500 + seed)
        for model, results in fit_all(sample).items():
            rejections[model] += results.subset_test(sample.drop).pvalue < 0.05
    assert max(rejections.values()) <= stats.binom.ppf(0.999, 12, 0.05)


@pytest.mark.parametrize("problem", ["alt_wiggle", "alt_three_way", "alt_oblique_wave"])
def test_effects_are_found_in_a_large_sample(problem):
    sample = draw_subset(problem, 5000, 500)
    assert fit(sample).subset_test(sample.drop).pvalue < 1e-6


def test_a_large_effect_is_measured():
    test = fit(draw_subset("effect_large", 500, 500)).subset_test([3])
    low, high = test.conf_int(0.001)
    assert 0.3 < low < EFFECTS["effect_large"] < high < 1.8
    assert test.pvalue < 1e-12


def test_an_effect_that_the_scores_miss_is_not_certified_as_none():
    results = fit(draw_subset("effect_hidden", 300, 500))
    assert results.subset_test([3], margin=EFFECTS["effect_hidden"]).pvalue > 0.05
    assert results.subset_test([3], margin=0.6).pvalue < 0.05


def test_lack_of_fit_agrees_with_the_pure_error_f_test():
    rng = np.random.default_rng(0)
    level = np.repeat(np.arange(8), 25)
    x, ours, classical = level / 7, [], []
    for bend in np.repeat([0.0, 2.0, 4.0, 8.0], 8):
        y = x + bend * (x - 0.5) ** 2 + rng.standard_normal(200)
        line = sm.OLS(y, sm.add_constant(x)).fit()
        means = sm.OLS(y, np.eye(8)[level]).fit()
        results = ef.ErrorFloor(y, x).fit()
        assert results.floor == pytest.approx(means.mse_resid, abs=(2 / 200) ** 0.5)
        ours.append(results.lack_of_fit(line).pvalue)
        classical.append(means.compare_f_test(line)[1])
    assert stats.spearmanr(ours, classical).statistic > 0.85
    assert sum(p < 0.05 for p in ours[:8]) <= stats.binom.ppf(0.999, 8, 0.05)
    assert max(ours[-8:]) < 0.001


def test_a_function_of_the_kept_columns_adds_nothing():
    # The mean is simplest in the dropped ratio, so its probes would pick up any misfit.
    assert fit(draw_subset("null_ratio", 2000, 500)).subset_test([3]).pvalue > 0.01


def test_a_score_that_closer_fits_shrank_is_not_trusted():
    # The dropped flag follows the kept columns by a rule that neither fit quite resolves.
    assert fit(draw_subset("null_checkerboard", 12_000, 500)).subset_test([3]).pvalue > 0.01


def test_probes_take_gaps_that_their_own_rows_lacked(rng):
    sample = Sample.numeric(rng.random(100), rng.random((100, 2)))
    probes = Probes(Pilot(sample), [1], [0])
    other = Sample.numeric(np.zeros(2), np.array([[np.nan, 0.5], [0.5, np.nan]]))
    assert all(np.isfinite(probe.values).all() for probe in probes(other))


def test_a_probe_holds_only_what_the_kept_columns_cannot_predict(rng):
    a, b, news = rng.uniform(-1, 1, (3, 500))
    x = np.column_stack([a, b, a + b + 0.3 * np.sin(5 * a * b) + 0.05 * news])
    sample = Sample.numeric(news, x)
    line = Probes(Pilot(sample), [2], [0, 1])(sample)[0].values[:, 0]
    assert np.corrcoef(line, news)[0, 1] > 0.75  # a ridge alone leaves much of the wave
