"""The overlaps that the lower bounds claim, against the true ones."""

from functools import cache
from itertools import product

import numpy as np
from scipy import optimize, special, stats
from scipy.spatial.distance import cdist

from errorfloor import bounds
from errorfloor.bounds import minimax, priors
from errorfloor.core.arrays import Array
from verification.theory.check import FALSE_ALARM, Kind, check, constant, planted, tightened

Y = np.linspace(-8, 8, 801)
REACH = 24.0  # of the lattice on which log likelihood ratios are added


def true_overlap(share: float, hidden: Array, copies: int, levels: int, points: int) -> float:
    """E min(1, likelihood ratio) under pure noise, for `copies` rows that hide each of `hidden`."""
    heights, weights = np.polynomial.hermite_e.hermegauss(levels)
    masses, step = special.softmax(-(Y**2) / 2), 2 * REACH / points
    transform = np.ones(points // 2 + 1, dtype=complex)
    for part in hidden:
        exponents = -((Y[:, None] - np.sqrt(part) * heights) ** 2) / (2 * (1 - share))
        mixture = np.exp(exponents) @ weights / weights.sum() / np.sqrt(1 - share)
        cell, beyond = np.divmod(np.log((mixture * np.exp(Y**2 / 2)).clip(1e-4)) / step, 1)
        cells = np.r_[cell, cell + 1].astype(int) % points
        law = np.bincount(cells, np.r_[masses * (1 - beyond), masses * beyond], points)
        transform *= np.fft.rfft(law) ** copies
    log_ratios = np.fft.fftfreq(points) * 2 * REACH
    return float(np.fft.irfft(transform) @ np.exp(log_ratios.clip(max=0)))


@cache
def equal_bumps(share: float, nobs: int, levels: int) -> float:
    return true_overlap(share, np.array([share]), nobs, levels, 2**15)


@check(
    "Overlaps",
    Kind.NUMERIC,
    tightened(
        "total variation, bounded heights",
        1.1,
        priors.chi_square_overlap,
        "np.sqrt(np.expm1(np.clip(log_moment, 0, math.log(5))))",
    ),
    planted("an overlap of 1", priors.bounded_bump_overlap, "return ", "return 1 + 0 * "),
)
def bounded_bumps_overlap_as_claimed() -> str:
    """For 1 to 1,000 rows and 2 or 3 heights, the claimed overlap is at most the true one, found by
    convolving the log likelihood ratio."""
    ratios = []
    for nobs, levels, share in product((1, 30, 1000), (2, 3), (0.2, 0.35, 0.5, 0.7)):
        claimed = priors.bounded_bump_overlap(np.array([share]), nobs, levels)[0]
        if claimed > 0.05:
            true = equal_bumps(share, nobs, levels)
            assert claimed <= true + 1e-4
            ratios.append(claimed / true)
    return f"it is {min(ratios):.2f} to {max(ratios):.2f} of the true one"


@cache
def class_sums(side: int, dim: int, draws: int) -> Array:
    """For standard normal heights, the mean over rows of the largest square within reach."""
    x = np.indices((side,) * dim).reshape(dim, -1).T
    squares = np.random.default_rng(dim).standard_normal((len(x), draws)) ** 2
    # A ball of one step meets the bumps, of radius 1/2, whose centres are nearer than 3/2.
    return np.mean([squares[near].max(axis=0) for near in cdist(x, x) < 1.5], axis=0)


@check(
    "Overlaps",
    Kind.STUDY,
    tightened(
        "headroom, Gaussian heights", 1.1, priors.gaussian_bump_overlap, "min(tallest, 1e9)", "*"
    ),
    planted("an overlap of 1", priors.gaussian_bump_overlap, "return -", "return 1 + 0 * "),
    planted("only bumps along the axes", priors.bumps_in_reach, "dim**2", "dim"),
)
def gaussian_bumps_stay_in_the_class_as_claimed() -> None:
    """On grids of 1,000 and 40^2 points, Gaussian heights stay in F_n(2, L) at least as often as
    the claimed overlap."""
    draws, shares = 400, np.linspace(0.01, 0.99, 197)
    for side, dim in ((1000, 1), (40, 2)):
        inside = np.sum(np.outer(shares, class_sums(side, dim, draws)) <= 1, axis=1)
        claimed = priors.gaussian_bump_overlap(shares, side**dim, dim, tallest=1)
        assert np.all(stats.binom.cdf(inside, draws, claimed) > FALSE_ALARM / len(shares))


def nearest_distances(x: Array) -> Array:
    return np.sort(cdist(x, x), axis=1)[:, 1]


@cache
def uneven_design(curvature: float) -> tuple[Array, float]:
    """Forty rows, some in close pairs, and the largest risk that their true overlaps force."""
    rng = np.random.default_rng(6)
    x = rng.random((40, 6))
    x[:6] = x[6:12] + 0.05 * rng.standard_normal((6, 6))
    tallest = 2 * curvature * nearest_distances(x) ** 2 / 8
    risks = [
        share / 2 * true_overlap(share, np.minimum(share, tallest**2 / top), 1, levels, 2**11)
        for share in np.linspace(0.25, 0.75, 11)
        for levels, top in ((2, 1), (3, 3))
    ]
    return x, max(risks)


@check(
    "Design bound",
    Kind.NUMERIC,
    tightened("bound", 1.27, minimax.forced_risk, "overlap * (share / 2) ** setting.power", "*"),
    planted("second nearest neighbours", bounds.design_lower_bound, "k=[2]", "k=[3]"),
    planted("every row hides the whole share", priors.design_overlap, "minimum", "maximum"),
)
def design_bound_is_within_the_true_overlap() -> str:
    """On 40 unevenly spaced rows in 6 dimensions, `design_lower_bound` is at most Le Cam's bound
    from the true overlaps."""
    ratios = []
    for curvature in (8, 30):
        x, forced = uneven_design(curvature)
        bound = bounds.design_lower_bound(x, curvature)
        assert bound.value <= forced
        ratios.append(f"{bound.value / forced:.2f}")
    return f"it is {' and '.join(ratios)} of that"


def surface(point: Array, x: Array, heights: Array) -> float:
    """The convex envelope of min(heights + |. - x|^2 / 2) + |.|^2 / 2, less |.|^2 / 2."""
    offsets = heights + np.sum(x**2, axis=1) / 4

    def mixture(weights: Array) -> tuple[float, Array]:
        gap = point - weights @ x / 2
        return gap @ gap + weights @ offsets, offsets - x @ gap

    size = len(x)
    best = optimize.minimize(
        mixture,
        np.full(size, 1 / size),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * size,
        constraints=optimize.LinearConstraint(np.ones(size), 1, 1),
        tol=1e-14,
    )
    return best.fun - point @ point / 2


@check("Design bound", Kind.NUMERIC, constant(priors, "EXTENSION_HESSIAN", 7.9))
def a_smooth_surface_takes_the_heights() -> None:
    """On 8 scattered rows in the plane, the convex-envelope surface passes through the tallest
    heights allowed, and its second differences stay within the Hessian bound."""
    rng = np.random.default_rng(0)
    x, step = rng.random((8, 2)), 0.02
    tallest = nearest_distances(x) ** 2 / priors.EXTENSION_HESSIAN
    for lowest in range(len(x)):
        heights = np.where(np.arange(len(x)) == lowest, -tallest, tallest)
        np.testing.assert_allclose([surface(row, x, heights) for row in x], heights, atol=1e-8)
        for point, angle in zip(rng.random((5, 2)), 7 * rng.random(5), strict=True):
            move = step * np.array([np.cos(angle), np.sin(angle)])
            values = [surface(point + sign * move, x, heights) for sign in (-1, 0, 1)]
            assert abs(np.diff(values, 2)[0]) <= step**2 * (1 + 1e-4)
