import numpy as np
import pandas as pd
import pytest

from errorfloor import bounds
from errorfloor.bounds.least_favourable import grid_design


def uniform(dim, nobs=500):
    return np.random.default_rng(dim).random((nobs, dim))


def test_the_bound_grows_with_the_dimension():
    low, middle, high = (bounds.design_lower_bound(uniform(dim), 8) for dim in (2, 10, 20))
    assert low.value == bounds.minimax_lower_bound(500, 2).value < middle.value < high.value
    assert high.value > 2 * high.oracle
    assert "these 500 rows" in str(high)


@pytest.mark.parametrize("loss", ["absolute", "squared", "deviation"])
def test_on_a_grid_it_just_passes_the_bump_bound_at_twice_the_curvature(loss):
    own = bounds.design_lower_bound(grid_design(3, 7), 15, loss=loss)
    bumps = bounds.minimax_lower_bound(3**7, 7, "grid", curvature=30, loss=loss)
    assert "bumps" in bumps.construction
    assert bumps.value <= own.value < 1.2 * bumps.value


@pytest.mark.parametrize(
    ("x", "curvature"),
    [(np.tile(uniform(20, 250), (2, 1)), 1e3), (np.ones(500), 1e3), (uniform(20), 0)],
    ids=["copies", "constant", "flat"],
)
def test_nothing_hides_in_repeated_rows_or_a_flat_mean(x, curvature):
    bound = bounds.design_lower_bound(x, curvature)
    assert bound.value == bounds.minimax_lower_bound(500, 1).value


def test_the_bound_follows_the_units():
    x, units = uniform(12), 10.0 ** np.arange(12)
    plain = bounds.design_lower_bound(x / x.std(axis=0), 0.5).value
    table = pd.DataFrame(x * units + 7)
    scaled = bounds.design_lower_bound(table, 1.5, variance=9, units="standardized")
    assert scaled.value == pytest.approx(9 * plain, rel=1e-3)
    assert "surface" in scaled.construction


@pytest.mark.filterwarnings("error")
def test_vast_distances_hide_as_much_as_large_ones():
    vast = bounds.design_lower_bound(1e140 * uniform(3), 1e150)
    assert vast.value == bounds.design_lower_bound(uniform(3), 1e9).value


@pytest.mark.parametrize(
    ("x", "message"),
    [(["a", "b"], "numbers only"), ([1.0, np.nan], "no NaN"), ([1.0], "two rows"), (3, "two rows")],
)
def test_bad_designs_are_named(x, message):
    with pytest.raises(ValueError, match=message):
        bounds.design_lower_bound(x, 1)
