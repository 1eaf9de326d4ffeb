"""Honest intervals cover L* itself."""

import numpy as np
import pytest
from scipy import stats

from errorfloor.core.sample import Sample
from errorfloor.inference.moments import RowTable
from errorfloor.inference.parameters import FLOOR
from verification.problems import draw_floor
from verification.studies.fitting import fit, fit_all


def covers(results, truth, kind="honest"):
    low, high = results.conf_int(kind=kind).loc["floor"]
    return low <= truth <= high


def of_noise(noise):
    return RowTable(Sample.numeric(noise, noise[:, None]), 0.0, noise**2, 0.0).parameters()


def test_with_gaussian_noise_the_interval_is_near_the_chi_square_one():
    noise = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    exact = noise @ noise / stats.chi2.ppf([0.975, 0.025], 2000)
    interval = of_noise(noise).conf_int(FLOOR, 0.05, "two-sided", "honest")
    assert interval == pytest.approx(exact, abs=0.003)


def test_with_heavy_tails_the_interval_covers_where_walds_does_not():
    rng = np.random.default_rng(0)
    fits = [of_noise(rng.laplace(scale=0.5**0.5, size=100)) for _ in range(2000)]
    honest, wald = (
        sum(
            not low <= 1 <= high
            for low, high in (p.conf_int(FLOOR, 0.05, "two-sided", kind) for p in fits)
        )
        for kind in ("honest", "sampling")
    )
    assert honest <= stats.binom.ppf(0.999, 2000, 0.05) < wald


def test_the_published_estimators_cover_only_with_the_allowance():
    fits = fit_all(draw_floor("friedman_10", 400, 501))
    for model in ("LocalLinear", "Partition"):
        assert fits[model].conf_int().loc["floor", 0] < 1
        assert not covers(fits[model], 1.0, kind="sampling")


@pytest.mark.parametrize(("problem", "n"), [("ishigami_3", 150), ("clusters_2", 300)])
def test_the_interval_covers(problem, n):
    misses = sum(not covers(fit(draw_floor(problem, n, 500 + seed)), 1.0) for seed in range(16))
    assert misses <= stats.binom.ppf(0.999, 16, 0.05)
