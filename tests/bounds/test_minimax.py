import subprocess
import sys

import mpmath
import numpy as np
import pytest
from scipy import integrate, optimize, stats

from errorfloor import bounds
from errorfloor.bounds import parametric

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
def test_in_small_samples_the_bound_integrates_the_smaller_of_two_densities(loss):
    nobs, squares = 10, np.linspace(0, 80, 4001)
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
    computed = parametric.two_point_overlap(np.array(share), nobs)
    assert computed == pytest.approx(exact, rel=1e-4, abs=0)


@pytest.mark.parametrize("nobs", [1, 30, 5000, 10**6, 10**6 + 1])
def test_oracle_is_the_mean_squared_noise(nobs):
    law = stats.chi2(nobs, scale=3 / nobs)
    absolute, squared, radius = (
        bounds.minimax_lower_bound(nobs, 2, variance=3, loss=loss).oracle for loss in LOSSES
    )
    assert absolute == pytest.approx(2 * integrate.quad(law.cdf, law.ppf(1e-12), 3)[0], rel=1e-5)
    assert squared == pytest.approx(law.var())
    assert law.cdf(3 - radius) + law.sf(3 + radius) == pytest.approx(0.05, rel=1e-4)


@pytest.mark.parametrize(
    ("nobs", "loss", "least"),
    [(1000, "absolute", 0.7), (5000, "absolute", 0.79), (5000, "squared", 0.64)]
    + [(1e12, loss, 0.99) for loss in LOSSES]
    + [(1e200, loss, 1 - 1e-9) for loss in LOSSES],
)
def test_parametric_bound_approaches_the_oracle(nobs, loss, least):
    bound = bounds.minimax_lower_bound(nobs, 100, loss=loss)
    assert least < bound.value / bound.oracle < 1 + 1e-12
    assert f"An oracle that knows the mean: {bound.oracle:.6g}" in str(bound)


@pytest.mark.parametrize("loss", LOSSES)
def test_bump_bound_matches_a_divergence_by_quadrature(loss):
    side, dim, curvature, y = 3, 10, 12, np.linspace(-12, 12, 241)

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
    bound = bounds.minimax_lower_bound(3**10 + 1, 10, "grid", curvature=20)
    assert lower(4**10, 10, "grid", curvature=20) <= bound.value <= (40 / 256) ** 2 / 2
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


def test_the_size_comes_with_the_oracles():
    size = bounds.necessary_sample_size(0.01, 5)
    assert size.oracle == pytest.approx(4 / np.pi / 0.01**2, abs=1)
    assert 0.65 * size.oracle < size.value < size.oracle


@pytest.mark.parametrize(
    ("target", "dim", "options"),
    [
        (0.05, 30, {"curvature": 0.05}),
        (0.1, 30, {"curvature": 30}),
        (0.9, 3, {"curvature": 1}),
        (1e-3, 4, {"curvature": 10}),
        (1e-3, 10, {"curvature": 10}),
        (1e-3, 100, {"curvature": 10}),
        (2.2e-8, 100, {"curvature": 20, "function_class": "average"}),
    ],
)
def test_necessary_size_on_a_grid_is_the_first_to_meet_the_target(target, dim, options):
    nobs = bounds.necessary_sample_size(target, dim, "grid", **options).value
    assert lower(nobs, dim, "grid", **options) <= target
    for fewer in {nobs - 1, nobs // 2, nobs // 10} - {0}:
        assert lower(fewer, dim, "grid", **options) > target


@pytest.mark.parametrize("dim", [4, 10, 100])
def test_sufficient_grid_is_the_first_to_meet_the_target(dim):
    size = bounds.necessary_sample_size(1e-3, dim, "grid", curvature=10)
    side = round(size.sufficient.value ** (1 / dim))
    first, before = (bounds.risk_upper_bound(m**dim, dim, curvature=10) for m in (side, side - 1))
    assert first.value <= 1e-3 < before.value
    assert size.value < size.sufficient.value == side**dim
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
