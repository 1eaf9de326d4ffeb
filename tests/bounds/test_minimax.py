import subprocess
import sys

import mpmath
import numpy as np
import pytest
from scipy import integrate, optimize, stats

from errorfloor import bounds
from errorfloor.bounds import priors

LOSSES = ["absolute", "squared", "deviation"]


def lower(*arguments, **options):
    return bounds.minimax_lower_bound(*arguments, **options).value


def naive_bound(overlap, largest_share, loss):
    """Le Cam's bound from an overlap, by a scalar search."""
    if loss == "deviation":
        if overlap(largest_share) >= 0.1:
            return largest_share / 2
        return optimize.brentq(lambda r: overlap(r) - 0.1, 1e-3, largest_share) / 2
    power = 1 if loss == "absolute" else 2
    return max((r / 2) ** power * overlap(r) for r in np.linspace(0, largest_share, 801)[1:])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("nobs", [10, 100])
def test_parametric_bound_integrates_the_smaller_density(nobs, loss):
    squares = np.linspace(0, 4 * nobs + 40, 4001)
    density = stats.chi2.pdf(squares, nobs)

    def overlap(r):
        ratio = np.exp(-nobs / 2 * np.log1p(-r) - squares / 2 * r / (1 - r))
        return integrate.trapezoid(density * np.minimum(1, ratio), squares)

    assert lower(nobs, 3, loss=loss) == pytest.approx(naive_bound(overlap, 0.95, loss), rel=1e-4)


@pytest.mark.parametrize("nobs", [10**6, 10**6 + 1, 10**12])
@pytest.mark.parametrize("distance", [0.5, 5, 13])
def test_overlap_stays_accurate_for_large_samples(nobs, distance):
    share = distance / nobs**0.5
    with mpmath.workdps(40):
        half, r = mpmath.mpf(nobs) / 2, mpmath.mpf(share)
        crossing, reach = -half * mpmath.log1p(-r) / r, 15 * half**0.5

        def density(g):
            return mpmath.exp((half - 1) * mpmath.log(g) - g - mpmath.loggamma(half))

        pieces = [half - reach, (1 - r) * crossing], [crossing, half + reach]
        exact = float(sum(mpmath.quad(density, piece) for piece in pieces))
    assert priors.two_point_overlap(np.array(share), nobs) == pytest.approx(exact, rel=1e-4, abs=0)


@pytest.mark.parametrize("nobs", [1e12, 10**200])
def test_parametric_bound_has_the_gaussian_shift_limit(nobs):
    # Variances r apart are normal means r sqrt(n / 2) apart.
    z = np.linspace(0, 3, 30001)
    limit = np.max(2 * stats.norm.sf(z) * z * np.sqrt(2))
    assert lower(nobs, 100) * nobs**0.5 == pytest.approx(limit, rel=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_bump_bound_matches_a_divergence_by_quadrature(loss):
    side, dim, curvature, y = 3, 10, 10, np.linspace(-12, 12, 241)

    def overlap(r):
        mixture = np.exp(-((y - np.array([[-1], [1]]) * r**0.5) ** 2) / (2 - 2 * r)).mean(axis=0)
        moment = (
            integrate.trapezoid(mixture**2 * np.exp(y**2 / 2), y) / (1 - r) / (2 * np.pi) ** 0.5
        )
        return 1 - np.sqrt(max(moment ** (side**dim) - 1, 0)) / 2

    expected = naive_bound(overlap, (2 * curvature / (16 * side**2)) ** 2, loss)
    computed = lower(side**dim, dim, "grid", curvature=curvature, loss=loss)
    assert computed == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("dim", "levels", "largest_square"), [(12, 2, 1), (20, 3, 3)])
def test_large_grids_hide_all_that_the_curvature_allows(dim, levels, largest_square):
    bound = bounds.minimax_lower_bound(10 ** (6 * dim), dim, "grid", curvature=1)
    assert bound.value == pytest.approx(1e-24 / (128 * largest_square), rel=1e-6, abs=0)
    assert f"{levels} Gauss-Hermite" in bound.construction


def test_gaussian_heights_win_in_high_dimension_for_the_average_class_only():
    average = bounds.minimax_lower_bound(30**100, 100, "grid", 1, 20, function_class="average")
    uniform = bounds.minimax_lower_bound(30**100, 100, "grid", 1, 10)
    squares = np.linspace(0, 80, 8001)
    largest_square = integrate.trapezoid(1 - stats.chi2.cdf(squares, 1) ** 20001, squares)
    assert average.value == pytest.approx(
        (20 / 16 / 30**2) ** 2 / largest_square / 2, rel=1e-6, abs=0
    )
    assert "Gaussian heights" in average.construction
    assert "Gauss-Hermite" in uniform.construction


def test_the_classes_scale_curvature_differently():
    average = lower(3**10, 10, "grid", curvature=20, function_class="average")
    assert average == lower(3**10, 10, "grid", curvature=10)


@pytest.mark.parametrize("dim", [0, 1, 12, 100])
def test_a_random_design_never_gets_the_grid_bound(dim):
    bound = bounds.minimax_lower_bound(3**12, dim, curvature=1000)
    assert bound.value == lower(3**12, 1) == lower(3**12, 12, "grid", curvature=0)
    assert "parametric Gaussian bound" in str(bound)
    assert "does not depend on the dimension" in str(bound)


def test_an_incomplete_grid_uses_the_finer_step_and_says_so():
    bound = bounds.minimax_lower_bound(3**10 + 1, 10, "grid", curvature=10)
    assert lower(4**10, 10, "grid", curvature=10) <= bound.value <= (20 / 256) ** 2 / 2
    assert "any 59,050 points of the 4^10 grid" in str(bound)


@pytest.mark.parametrize(("loss", "power"), [("absolute", 2), ("squared", 4), ("deviation", 2)])
def test_bounds_follow_the_units_of_the_response(loss, power):
    scaled = lower(3**10, 10, "grid", variance=49, curvature=70, loss=loss)
    assert scaled == pytest.approx(7**power * lower(3**10, 10, "grid", curvature=10, loss=loss))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("target", [0.05, 1e-4, 1e-5])
def test_necessary_size_is_the_first_to_meet_the_target(target, loss):
    nobs = bounds.necessary_sample_size(target, 4, loss=loss).value
    assert lower(nobs, 4, loss=loss) <= target < lower(nobs - 1, 4, loss=loss)


@pytest.mark.parametrize("dim", [4, 10, 100])
def test_necessary_and_sufficient_grids_are_the_first_to_meet_the_target(dim):
    size = bounds.necessary_sample_size(1e-3, dim, "grid", curvature=10)
    for nobs, risk in (
        (size.value, lambda n: lower(n, dim, "grid", curvature=10)),
        (size.sufficient.value, lambda n: bounds.risk_upper_bound(n, dim, curvature=10).value),
    ):
        side = round(nobs ** (1 / dim))
        assert side**dim == nobs
        assert risk(nobs) <= 1e-3 < risk((side - 1) ** dim)
    assert size.value < size.sufficient.value
    assert size.sufficient == bounds.sufficient_sample_size(1e-3, dim, curvature=10)
    assert size.sufficient.headline in str(size)


def test_no_guarantee_is_claimed_for_a_random_design():
    size = bounds.necessary_sample_size(0.01, 3, curvature=1)
    assert size.sufficient is None
    assert "not sufficient" in str(size)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("side", "dim"), [(3, 1), (10**12, 1), (10, 12), (3, 100)])
@pytest.mark.parametrize("curvature", [0, 1e4])
def test_upper_bound_exceeds_lower_bound(side, dim, curvature, loss):
    upper = bounds.risk_upper_bound(side**dim, dim, curvature=curvature, loss=loss).value
    assert 0 < lower(side**dim, dim, "grid", curvature=curvature, loss=loss) < upper < np.inf


def test_upper_bound_without_curvature_is_the_variance_of_second_differences():
    # Neighbouring second differences have correlations -2/3 and 1/6.
    variance = 2 * 5**2 * (1 + 2 * (2 / 3) ** 2 + 2 / 6**2) / 1e12
    upper = bounds.risk_upper_bound(1e12, 1, curvature=0, variance=5, loss="squared")
    assert upper.value / variance == pytest.approx(1)


@pytest.mark.parametrize(("dim", "rate"), [(1, 1e-6), (8, 1e-6), (12, 1e-4), (48, 0.1)])
def test_rate(dim, rate):
    assert float(bounds.minimax_rate(1e12, dim)) == pytest.approx(rate)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nobs": 0}, "nobs must be a whole number"),
        ({"nobs": 10.5}, "nobs must be a whole number"),
        ({"nobs": True}, "nobs must be a whole number"),
        ({"nobs": 10**400}, "nobs must be a whole number"),
        ({"dim": np.nan}, "dim must be a whole number"),
        ({"variance": 0}, "variance must be a finite number above 0"),
        ({"curvature": -1}, "curvature must be a finite number"),
        ({"curvature": 1e200}, "Rescale the data"),
        ({"design": "fixed"}, "one of 'random', 'grid'"),
        ({"design": "grid"}, "Pass curvature"),
        ({"probability": 0.1}, "loss='deviation'"),
        ({"loss": "deviation", "probability": 0.95}, "between 0 and 0.5"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bounds.minimax_lower_bound(**{"nobs": 100, "dim": 2, **options})


def test_sizes_out_of_range_are_refused():
    with pytest.raises(ValueError, match="Relax the target"):
        bounds.sufficient_sample_size(1e-30, 100, curvature=1)
    with pytest.raises(ValueError, match=r"next complete grid has 11\*\*2"):
        bounds.risk_upper_bound(101, 2, curvature=1)


def test_import_needs_neither_pandas_nor_statsmodels():
    code = "import sys, errorfloor.bounds; assert not {'pandas', 'statsmodels'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
