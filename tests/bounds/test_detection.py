import pytest
from scipy import stats

from errorfloor import bounds


@pytest.mark.parametrize(("alpha", "power"), [(0.05, 0.8), (1e-6, 0.99), (0.2, 0.21)])
def test_the_best_test_has_the_power_at_the_effect(alpha, power):
    effect = bounds.detectable_effect(400, alpha, power).value
    assert stats.norm.sf(stats.norm.isf(alpha) - (400 * effect) ** 0.5) == pytest.approx(power)


@pytest.mark.parametrize("df", [1, 9, 10**5])
def test_an_unknown_direction_takes_a_larger_effect(df):
    effect = bounds.detectable_effect(1e6, df=df).value
    assert stats.ncx2.sf(stats.chi2.isf(0.05, df), df, 1e6 * effect) == pytest.approx(0.8)
    assert effect > bounds.detectable_effect(1e6).value


@pytest.mark.parametrize("effect", [0.5, 0.02, 1e-7])
@pytest.mark.parametrize("df", [None, 5])
def test_the_size_is_the_first_to_reach_the_effect(effect, df):
    rows = bounds.detection_sample_size(effect, df=df).value
    reached, missed = (bounds.detectable_effect(n, df=df).value for n in (rows, rows - 1))
    assert reached <= effect < missed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"power": 0.05}, "exceed alpha"),
        ({"power": 80}, "between 0 and 1"),
        ({"df": 0}, "df must be a whole number"),
        ({"df": 101}, "nobs must be a whole number from 101"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bounds.detectable_effect(100, **options)
