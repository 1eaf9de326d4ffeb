"""The error of Spokoiny's estimator against n, for d from 1 to 12."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special, stats
from scipy.spatial import KDTree

from errorfloor import bounds
from errorfloor.core.arrays import Array
from verification.theory.check import Z_LIMIT, Kind, check, effort, tightened, wrong
from verification.theory.designs import exact_squared_error, floor_of, local_linear
from verification.theory.studies.presentation import Section, markdown_table, panels

DIMS = range(1, 13)
CURVATURE = 3
RESPONSES = 100  # on each design


class Cell(NamedTuple):
    """One entry for each random design of a given n and d."""

    squared_error: Array
    exact_squared_error: Array
    bias: Array
    spread: Array
    fourth_power: Array  # the mean of h_i^4


@cache
def simulate(nobs: int, dim: int, designs: int) -> Cell:
    rng, records = np.random.default_rng([3, nobs, dim]), []
    for _ in range(designs):
        x = rng.random((nobs, dim))
        fit, mean = local_linear(x), CURVATURE * np.sum(x**2, axis=1)
        errors = fit.floors(mean[:, None] + rng.standard_normal((nobs, RESPONSES))) - 1
        bias, exact = floor_of(fit, mean), exact_squared_error(fit, mean)
        spread, fourth_power = np.sqrt(2 * fit.trace_b2), np.mean(fit.bandwidths**4)
        records.append((np.mean(errors**2), exact, bias, spread, fourth_power))
    return Cell(*np.transpose(records))


def sizes() -> tuple[int, ...]:
    return effort((125, 500), (125, 250, 500, 1000, 2000, 4000, 8000))


def cells(dim: int) -> list[Cell]:
    return [simulate(nobs, dim, effort(3, 5)) for nobs in sizes()]


def exponent(values: list[float]) -> float:
    return float(-stats.linregress(np.log(sizes()), np.log(values)).slope)


@check("Theorem 3.2", Kind.STUDY, wrong("a risk without the bias", with_bias=0))
def simulated_risk_is_the_exact_one(with_bias: int = 1) -> str:
    """On random designs with d = 1 to 12, the simulated mean squared error is the exact
    |b|^4 + 4|A'b|^2 + S^2 from which the rate follows."""
    ratios = np.ravel(
        [
            cell.squared_error / (cell.exact_squared_error - (1 - with_bias) * cell.bias**2)
            for dim in DIMS
            for cell in cells(dim)
        ]
    )
    assert abs(ratios.mean() - 1) <= Z_LIMIT * stats.sem(ratios)
    return f"their ratio is {ratios.mean():.3f} ± {stats.sem(ratios):.3f}"


@check(
    "Lemma 4.1",
    Kind.STUDY,
    wrong("bandwidths of order n^(-1.2/d)", power=1.2),
    tightened("bandwidths", 1.5),
)
def bandwidths_shrink(power: float = 1, factor: float = 1) -> str:
    """On uniform designs with d = 1 to 12, n^(1/d) times the bandwidths' quartic mean stays below
    twice its value without a boundary."""
    ratios = []
    for dim in DIMS:
        # Without a boundary, n times the volume of the ball of d + 1 neighbours is Gamma(d + 1).
        # A corner keeps 2^-d of a ball, and so doubles the radius.
        volume = np.pi ** (dim / 2) / special.gamma(dim / 2 + 1)
        limit = special.poch(dim + 1, 4 / dim) ** 0.25 / volume ** (1 / dim)
        for nobs, cell in zip(sizes(), cells(dim), strict=True):
            ratios.append(cell.fourth_power.max() ** 0.25 * nobs ** (power / dim) / limit)
    assert max(ratios) < 2 / factor
    return f"the ratio runs from {min(ratios):.2f} to {max(ratios):.2f}"


@check("Lemma 3.2", Kind.STUDY, tightened("Delta^2 on a random design", 1.9))
def random_designs_obey_both_bounds(factor: float = 1) -> str:
    """On uniform designs with d = 1 to 3, Delta^2 <= (d + 1) L^2 mean(h^4) and S^2 <= 2N*/n."""
    rng, counts = np.random.default_rng(4), []
    for dim in (1, 2, 3):
        for nobs in effort((250, 1000), (250, 4000)):
            x = rng.random((nobs, dim))
            fit, tree = local_linear(x), KDTree(x)
            radii = fit.bandwidths
            assert fit.curvature_bias <= (dim + 1) * np.mean(radii**4) / factor
            near = tree.sparse_distance_matrix(tree, 2.001 * radii.max(), output_type="ndarray")
            touching = np.sum(near["v"] <= (radii[near["i"]] + radii[near["j"]]) * (1 + 1e-9))
            assert fit.trace_b2 <= touching / nobs**2
            counts.append(f"{touching / nobs:.1f} (d = {dim}, n = {nobs})")
    return "N* is " + ", ".join(counts)


def grid_exponents(dim: int) -> list[float]:
    """How fast the lower and the upper bound fall between two vast grids."""
    grids = 10 ** (8 * dim), 10 ** (12 * dim)
    lower = [bounds.minimax_lower_bound(n, dim, "grid", curvature=CURVATURE).value for n in grids]
    upper = [bounds.risk_upper_bound(n, dim, curvature=CURVATURE).value for n in grids]
    return [float(np.log10(small / large) / (4 * dim)) for small, large in (lower, upper)]


def section() -> Section:
    figure, axes = panels(3, 4, height=2.6, sharex=True, sharey=True)
    n, rows = np.array(sizes()), []
    for axis, dim in zip(axes, DIMS, strict=True):
        rmse = [np.sqrt(cell.squared_error.mean()) for cell in cells(dim)]
        bias = [cell.bias.mean() for cell in cells(dim)]
        spread = [cell.spread.mean() for cell in cells(dim)]
        axis.loglog(n, rmse, "o", color="black", markersize=4, label="simulated RMSE")
        axis.loglog(n, spread[-1] * (n / n[-1]) ** -0.5, label="$n^{-1/2}$, through the last S")
        through_bias = bias[-1] * (n / n[-1]) ** (-4 / dim)
        axis.loglog(n, through_bias, "--", label="$n^{-4/d}$, through the last bias")
        axis.set(title=f"d = {dim}", ylim=(0.008, 1))
        axis.set_xticks(n[::2], map(str, n[::2]))
        axis.set_xticks([], minor=True)
        measured = exponent(rmse), exponent(spread), exponent(bias)
        rows.append((dim, *measured, 4 / dim, min(0.5, 4 / dim), *grid_exponents(dim)))
    figure.supxlabel("rows n")
    figure.supylabel("error of the estimated variance")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    header = ["d", "RMSE", "S", "Bias", "4/d", "min(1/2, 4/d)", "Grid, lower", "Grid, upper"]
    return Section(
        "The error rate for d from 1 to 12",
        f"X is uniform on the unit cube, m(x) = {CURVATURE}|x|² and the noise variance is 1. Each "
        f"point averages {len(cells(1)[0].bias)} designs with {RESPONSES} responses each. The "
        f"table gives exponents a in n^-a, fitted over n = {n[0]} to {n[-1]}. The error follows "
        "the larger of S and the bias; at a finite n, the dimension at which they cross depends "
        "on the curvature. In high dimensions the bias has not reached its limiting exponent at "
        "these sizes, and falls more slowly. The last two columns are not simulated: they are the "
        "exponents of the library's bounds between grids of 10⁸ and 10¹² points an axis.",
        markdown_table(header, rows),
        "rates",
        figure,
    )
