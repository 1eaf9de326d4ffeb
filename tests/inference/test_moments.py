"""The additive moments agree with direct formulas, in pieces and in segments."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.inference.moments import Origin, RowTable

RNG = np.random.default_rng(0)
Y, SQUARES = 50 + np.sort(RNG.exponential(size=900)), np.sort(RNG.laplace(size=900)) ** 2
DEPENDENCE = {"rows": Dependence(), "clusters": Dependence(np.sqrt(np.arange(900)).astype(int))}
FIRST = np.arange(900) < 225  # whole clusters


def table(dependence, rows=slice(None)):
    squares = SQUARES[rows]
    return RowTable(
        Sample.numeric(Y, Y[:, None], dependence).rows(rows),
        0.0,
        squares,
        3.0,
        2 * squares,
        squares / 9,
        0.1,
    )


def assert_same(found, expected):
    for name, value in asdict(expected).items():
        if value is not None:
            assert_allclose(getattr(found, name), value, rtol=1e-8, err_msg=name)


@pytest.fixture(params=DEPENDENCE)
def dependence(request):
    return DEPENDENCE[request.param]


def test_the_moments_give_the_direct_formulas(dependence):
    found = table(dependence).parameters()
    terms = np.column_stack([SQUARES, (Y - Y.mean()) ** 2, Y**2])
    terms = (terms - terms.mean(axis=0)) / 900
    covariance = dependence.covariance(terms) + np.diag([3 / 900, 0, 0])
    totals = dependence.totals(terms[:, 0])
    totals = totals / np.linalg.norm(totals)
    assert_allclose(found.moment_covariance, covariance, rtol=1e-8)
    assert_allclose([found.df, found.skewness], [2 / np.sum(totals**4), np.sum(totals**3)])
    means = [
        found.floor,
        found.attained / 2,
        found.allowance * 9,
        found.optimism,
        found.mean_square,
    ]
    assert_allclose(means, [SQUARES.mean()] * 3 + [0.1, np.mean(Y**2)])


def test_pieces_add_up_to_the_whole_from_any_origin(dependence):
    origin = Origin.of(table(dependence, slice(20)).sample, 1.7)
    first, second = (table(dependence, rows).moments(origin) for rows in (FIRST, ~FIRST))
    assert_same((first + second).parameters(), table(dependence).parameters())


def test_an_indicator_for_weights_gives_a_segment(dependence):
    segment = table(dependence).moments(Origin.of(table(dependence).sample, 2.0), 1.0 * FIRST)
    assert_same(segment.parameters(), table(dependence, FIRST).parameters())


def test_the_size_of_the_chunks_does_not_matter(monkeypatch):
    rows = replace(table(Dependence()), loss=Y**2)
    whole = rows.parameters()
    monkeypatch.setattr("errorfloor.inference.moments.CHUNK", 7)
    for name, value in vars(rows.parameters()).items():
        assert value == pytest.approx(getattr(whole, name)), name
