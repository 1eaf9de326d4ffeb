"""The upper limit under heavy tails and with few groups."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import errorfloor as ef
from errorfloor.core.sample import Sample
from errorfloor.inference.moments import Origin, RowTable
from errorfloor.inference.parameters import FLOOR

NOBS, SAMPLES = 500, 300
LAWS = {
    "lognormal": (lambda r: r.lognormal(0, 2, NOBS), (np.e**4 - 1) * np.e**4),
    "Pareto": (lambda r: r.pareto(3, NOBS), 0.75),
    "claims": (
        lambda r: (r.random(NOBS) < 0.1) * r.lognormal(0, 1.5, NOBS),
        0.1 * np.e**4.5 - 0.01 * np.e**2.25,
    ),
}


def rows(y, centre):
    return RowTable(Sample.numeric(y, np.empty((len(y), 0))), 0.0, (y - centre) ** 2, 0.0)


def limits(parameters):
    return parameters.conf_int(FLOOR, 0.05, "two-sided", "honest")


@pytest.mark.parametrize("name", LAWS)
def test_the_upper_limit_follows_a_heavy_tail(name, rng):
    draw, truth = LAWS[name]
    found = [rows(y := draw(rng), y.mean()).parameters() for _ in range(SAMPLES)]
    assert np.mean([limits(each)[1] > truth for each in found]) >= 0.9
    assert np.mean([limits(replace(each, tail=1.0))[1] > truth for each in found]) < 0.87


@pytest.mark.parametrize("nobs", [20, 100, 500])
def test_gaussian_noise_is_left_alone(nobs, rng):
    tails = [rows(rng.normal(size=nobs), 0).parameters().tail for _ in range(SAMPLES)]
    assert np.mean(tails) < 1.01


def test_pieces_show_the_tail_of_the_whole(rng):
    y = rng.pareto(3, 5000)
    whole = rows(y, 0.5)
    origin = Origin.of(whole.sample, 0.0)
    pieces = rows(y[:1500], 0.5).moments(origin) + rows(y[1500:], 0.5).moments(origin)
    assert 1 < pieces.parameters().tail == pytest.approx(whole.parameters().tail)


def test_an_infinite_limit_is_told_and_the_largest_rows_are_named(least_squares, rng):
    y = pd.Series(rng.lognormal(0, 3, NOBS), [f"claim {k}" for k in range(NOBS)])
    results = ef.ErrorFloor(y, rng.random(NOBS)).fit()
    assert results.conf_int().loc["floor", 1] == np.inf
    assert results.conf_int().loc["rsquared", 0] == 0
    assert results.t_test("floor = 1e30", alternative="smaller").pvalue >= 0.5
    record = json.loads(json.dumps(results.to_dict(), allow_nan=False))
    assert record["dominant_rows"][0] == y.idxmax()
    for form in ("text", "latex", "html", "markdown"):
        text = " ".join(getattr(results.summary(), f"as_{form}")().split())
        assert all(words in text for words in ["at least", "heavy tail", y.idxmax()])
    assert not ef.ErrorFloor(rng.normal(size=NOBS), rng.random(NOBS)).fit().to_dict()["notes"]


def test_five_groups_that_happen_to_be_alike_do_not_cap_the_floor(least_squares, rng):
    group, covered = np.arange(200) // 40, 0
    for _ in range(SAMPLES):
        y = rng.normal(size=5)[group] + rng.normal(0, 0.5, 200)
        covered += (
            ef.ErrorFloor(y, rng.random(200), groups=group).fit().conf_int().iloc[0, 1] > 1.25
        )
    assert covered >= 0.92 * SAMPLES
