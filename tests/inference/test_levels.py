"""The tests of rare and of very many levels, against exact laws and over many samples."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from errorfloor.core.sample import Sample
from errorfloor.inference.levels import block_test, many_levels_test, rare_level_test

NOISES = {
    "normal": lambda rng, level: rng.normal(size=len(level)),
    "skewed": lambda rng, level: rng.lognormal(size=len(level)),
    "uneven": lambda rng, level: rng.lognormal(0, 0.6, 1000)[level] * rng.normal(size=len(level)),
}


def centred(values):
    return (values - values.mean())[:, None]


@pytest.mark.parametrize("noise", NOISES)
def test_both_tests_hold_their_level(noise, rng):
    level = rng.integers(250, size=1000)
    draws = [centred(NOISES[noise](rng, level)) for _ in range(300)]
    for test in (many_levels_test, lambda *given: rare_level_test(*given, None)):
        rejections = sum(test(level, each).log_pvalue < np.log(0.05) for each in draws)
        assert rejections <= stats.binom.ppf(0.999, 300, 0.05)


def test_many_levels_have_the_power_of_anova(rng):
    level, ours, classical = np.arange(900) // 3, [], []
    for _ in range(200):
        y = rng.normal(0, 0.28, 300)[level] + rng.normal(size=900)
        ours.append(many_levels_test(level, centred(y)).log_pvalue < np.log(0.05))
        classical.append(y.reshape(-1, 3))
    classical = stats.f_oneway(*np.transpose(classical, (1, 2, 0))).pvalue < 0.05
    assert np.mean(ours) >= 0.9 * np.mean(classical) > 0.4


@pytest.mark.parametrize("events", [2, 4, 6])
def test_events_in_a_rare_level_get_about_their_binomial_chance(events):
    level, y = 1 * (np.arange(2000) < 20), 1.0 * (np.arange(2000) % 1960 < events)
    y[100:136] = 1
    found = rare_level_test(level, centred(y), np.full((2000, 1), y.mean())).log_pvalue
    exact = stats.binom.logsf(events - 1, 20, y.mean())
    assert exact <= found <= 0.6 * exact


def test_small_blocks_get_the_f_test_of_two_way_anova(rng):
    x, y = np.c_[np.arange(24) // 4, np.arange(24) % 4].astype(float), rng.normal(size=24)
    blocks, levels = (np.eye(6)[column.astype(int)] for column in x.T)
    small, large = sm.OLS(y, blocks).fit(), sm.OLS(y, np.c_[blocks, levels[:, 1:4]]).fit()
    found = block_test(Sample(y, x, np.array([True, True])), [1], [0])
    assert np.exp(found.log_pvalue) == pytest.approx(large.compare_f_test(small)[1])
    assert not block_test(Sample.numeric(y, x), [1], [0]).share
