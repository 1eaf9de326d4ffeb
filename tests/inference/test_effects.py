"""Effects as paired differences, and the restricted fits behind them."""

import numpy as np
import pytest

import errorfloor as ef


def test_a_fit_without_an_idle_column_shares_the_full_fits_error(rng):
    distances = np.zeros(2)
    for _ in range(3):
        x = rng.random((400, 3))
        y = np.sin(6 * x[:, 0]) + x[:, 1] + 0.3 * rng.normal(size=400)
        full, afresh = (ef.ErrorFloor(y, each).fit().estimate for each in (x, x[:, :2]))
        distances += [
            np.var(f.predictions - full.predictions) for f in (full.restrict([0, 1]), afresh)
        ]
    assert distances[0] < distances[1] / 2


def test_a_stand_in_takes_over_when_its_twin_is_dropped(rng):
    a, b, noise = rng.random(500), rng.random(500), 0.3 * rng.normal(size=500)
    x = np.c_[np.sin(6 * a) * np.cos(5 * b), a, b]
    fit = ef.ErrorFloor(x[:, 0] + noise, x).fit().estimate
    assert fit.relevance[0] > 10 * fit.relevance[1:].max()
    assert fit.restrict([1, 2]).floor == pytest.approx(noise.var(), rel=(2 / 500) ** 0.5)


def test_lower_limits_follow_the_size_of_the_effect(least_squares, rng):
    least_squares(allowance=0.15, optimism=0.05)  # more than any of these effects
    x, effects = rng.normal(size=(20_000, 3)), np.array([0.02, 0.05, 0.12])
    table = (
        ef.ErrorFloor(x @ effects**0.5 + rng.normal(size=20_000), x).fit().wald_test_terms().table
    )
    assert np.all((0.3 * effects < table["ci_lower"]) & (table["ci_lower"] < effects))
    assert table["ci_lower"].iloc[2] > 0.6 * effects[2]


def test_no_upper_limit_exceeds_what_is_possible(least_squares, rng):
    x = rng.normal(size=40)
    y = x + 0.1 * rng.normal(size=40)
    fit = ef.ErrorFloor(y, x).fit()
    assert fit.subset_test(keep=[]).conf_int()[1] == pytest.approx(y.var())
    test = fit.lack_of_fit(predictions=x / 2)
    assert test.conf_int()[1] == pytest.approx(test.mse)
