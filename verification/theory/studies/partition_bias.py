"""The bias of Györfi and Walk's estimate, and their conjecture that it cancels between two fits."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats

from errorfloor.core.arrays import Array
from verification.theory.check import Z_LIMIT, Kind, check, effort, tightened, wrong
from verification.theory.designs import split_estimate
from verification.theory.studies.presentation import Section, markdown_table, panels

DIM = 5  # the first column is kept, and the mean is that column
SIZES = 10.0 ** np.arange(3, 22, 3)


def exact_mean(nobs: float, means: Array, masses: Array, pieces: Array, copies: float) -> float:
    """E S_n by (19), if each slab of the first column is cut into `copies` of each of `pieces`."""
    filled = -np.expm1(nobs * np.log1p(-np.outer(masses, pieces) / copies))
    return float((masses * means**2) @ filled @ pieces)


def linear_mean(nobs: float, slabs: int, pieces: Array, copies: float) -> float:
    """The same for m = x_1 and a uniform first column, where the sum over slabs is closed."""
    filled = -np.expm1(nobs * np.log1p(-pieces / (slabs * copies)))
    return float((1 / 3 - 1 / (12 * slabs**2)) * filled @ pieces)


WHOLE = np.ones(1)


def step_bias(nobs: float, cells: int, dim: int) -> float:
    """E S_n - S* for the mean 1{x_1 > 1/sqrt(2)}, where x_1 has the density 2x."""
    edges = np.linspace(0, 1, cells + 1) ** 2
    masses = np.diff(edges)
    means = np.diff(edges.clip(min=0.5)) / masses
    return exact_mean(nobs, means, masses, WHOLE, float(cells) ** (dim - 1)) - 0.5


@cache
def step_errors(nobs: int, cells: int, samples: int) -> Array:
    rng, errors = np.random.default_rng([7, nobs]), []
    for _ in range(samples):
        x = rng.random((2, nobs, 3)) ** [0.5, 1, 1]
        y = (x[:, :, 0] ** 2 > 0.5) + rng.normal(0, 0.5, (2, nobs))
        errors.append(split_estimate((x[0], y[0]), (x[1], y[1]), 1 / cells).second_moment - 0.5)
    return np.array(errors)


@check(
    "Consistency",
    Kind.STUDY,
    wrong("n h^d fixed at 3", cells=lambda nobs: round((nobs / 3) ** (1 / 3))),
    wrong("h fixed at 1/5", cells=lambda nobs: 5),
)
def estimate_is_consistent(cells: Callable[[float], int] = lambda nobs: round(nobs**0.2)) -> str:
    """For a mean with a jump and an uneven design in 3 dimensions, the exact bias falls to 0 under
    (3). The library's estimates have that bias, and a variance that falls as 1/n."""
    assert abs(step_bias(1e15, cells(1e15), 3)) < 5e-4
    spreads = []
    for nobs in (200, 3200):
        errors = step_errors(nobs, cells(nobs), effort(100, 500))
        assert abs(errors.mean() - step_bias(nobs, cells(nobs), 3)) <= Z_LIMIT * stats.sem(errors)
        spreads.append(errors.std())
    assert abs(np.log(spreads[0] / spreads[1] / 4)) <= Z_LIMIT / np.sqrt(len(errors))
    return "the bias is " + ", ".join(
        f"{step_bias(nobs, cells(nobs), 3):.2g} at n = {nobs:.0e}" for nobs in (1e3, 1e9, 1e15)
    )


@check("Bias rate", Kind.NUMERIC, wrong("a rate of n^(-2/d)", power=2))
def lipschitz_bias_reaches_the_rate(power: int = 1) -> None:
    """For m = x_1, a uniform design with d = 1 to 8 and n h^d = log n, n^(1/d) times the exact bias
    falls as n goes from 10^4 to 10^12."""
    for dim in range(1, 9):
        scaled = []
        for nobs in (1e4, 1e12):
            cells = int((nobs / np.log(nobs)) ** (1 / dim))
            empty = np.exp(nobs * np.log1p(-(float(cells) ** -dim)))
            within = 1 / (12 * cells**2)
            scaled.append((within + (1 / 3 - within) * empty) * nobs ** (power / dim))
        assert scaled[1] <= 1.01 * scaled[0]


@check("Bias rate", Kind.NUMERIC, tightened("bound for any design", 1.15))
def bias_is_within_the_general_bound(factor: float = 1) -> None:
    """On a line with uneven cell masses, the exact bias of a 1-Lipschitz mean is negative and
    within h^2 + sup(m^2) l / (e n), for l cells."""
    for cells, nobs, light in ((5, 50, 1), (200, 1000, 1), (200, 1000, 0.1), (50, 10**5, 1)):
        # The empty cells cost most where a cell expects one row.
        masses = np.r_[np.full(cells - 1, light / nobs), 1 - (cells - 1) * light / nobs]
        means = 10 - (np.arange(cells) + 0.5) / cells
        second_moment = masses @ means**2 + 1 / (12 * cells**2)
        bias = exact_mean(nobs, means, masses, WHOLE, 1) - second_moment
        assert 0 < -bias <= (cells**-2.0 + 100 * cells / (np.e * nobs)) / factor


class Law(NamedTuple):
    """How the second column is drawn, and how it cuts a slab of the first. The rest are uniform."""

    second: Callable[[Array, Array], Array]
    slabs: int  # for each cell of the first column
    pieces: Callable[[int], Array]

    def bias_difference(self, nobs: float, cells: int) -> float:
        """E S_n on all columns, less E S_n on the first alone."""
        others = float(cells) ** (DIM - 2)
        full = linear_mean(nobs, self.slabs * cells, self.pieces(cells), others)
        return full - linear_mean(nobs, cells, WHOLE, 1)


LAWS = {
    "independent, uniform": Law(lambda first, u: u, 1, lambda k: np.full(k, 1 / k)),
    "independent, density 2x": Law(
        lambda first, u: np.sqrt(u), 1, lambda k: np.diff(np.arange(k + 1.0) ** 2) / k**2
    ),
    "twice the kept column": Law(lambda first, u: 2 * first, 2, lambda k: WHOLE),
}
RULES = {
    "n h^d = log n": lambda nobs: int((nobs / np.log(nobs)) ** (1 / DIM)),
    "h = n^(-1/(d+2))": lambda nobs: round(nobs ** (1 / (DIM + 2))),
}


@cache
def simulated_difference(law: str, samples: int, nobs: int = 300, cells: int = 3) -> Array:
    rng, differences = np.random.default_rng([8, len(law)]), []
    for _ in range(samples):
        x = rng.random((2, nobs, DIM))
        x[:, :, 1] = LAWS[law].second(x[:, :, 0], x[:, :, 1])
        y = x[:, :, 0] + rng.normal(0, 0.1, (2, nobs))
        full, kept = (
            split_estimate((x[0, :, :dim], y[0]), (x[1, :, :dim], y[1]), 1 / cells).second_moment
            for dim in (DIM, 1)
        )
        differences.append(full - kept)
    return np.array(differences)


@check("Cancellation conjecture", Kind.STUDY, wrong("biases that cancel exactly", share=0))
def library_has_the_exact_difference(share: int = 1) -> None:
    """Under L* = L*(I), for three laws of a dropped column, the library's two estimates differ on
    average by what (19) gives."""
    for name, law in LAWS.items():
        differences = simulated_difference(name, effort(100, 500))
        error = differences.mean() - share * law.bias_difference(300, 3)
        assert abs(error) <= Z_LIMIT * stats.sem(differences)


def scaled_differences(law: str, rule: str) -> Array:
    return np.array([LAWS[law].bias_difference(n, RULES[rule](n)) * np.sqrt(n) for n in SIZES])


@check(
    "Cancellation conjecture",
    Kind.NUMERIC,
    wrong("cancellation at the rate n^(-1/2) for every law", fast=tuple(LAWS)),
)
def biases_cancel_for_some_laws_only(fast: tuple[str, ...] = tuple(LAWS)[:2]) -> None:
    """With d = 5 and coarse cells, sqrt(n) times the difference falls to 0 if the dropped columns
    are independent of the kept one. It grows under both rules if one is a multiple of it."""
    for law in LAWS:
        fine, coarse = (np.abs(scaled_differences(law, rule)[-1]) for rule in RULES)
        assert coarse < 1e-2 if law in fast else min(fine, coarse) > 10


def section() -> Section:
    figure, axes = panels(1, len(RULES), sharey=True)
    rows = []
    for axis, rule in zip(axes, RULES, strict=True):
        for law in LAWS:
            scaled = scaled_differences(law, rule)
            axis.loglog(SIZES, np.abs(scaled).clip(1e-4), "o-", label=law)
            rows.append((law, rule, *(round(float(value), 4) + 0.0 for value in scaled[::2])))
        axis.set(title=rule, xlabel="rows a half, n")
    axes[0].set_ylabel("√n |difference|, at least 0.0001")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    header = ["Second column", "Cells", *(f"n = {nobs:.0e}" for nobs in SIZES[::2])]
    return Section(
        "Do the two biases cancel under L\\* = L\\*(I)?",
        f"There are {DIM} columns, the mean is the first, and only that is kept. Both estimates "
        "share a cell size. The entries are √n times the difference of their means, exact by "
        "(19) and checked against the library at n = 300. A test on the scale of Theorem 1 needs "
        "them to fall to 0. They do for independent dropped columns, given cells coarse enough to "
        "be filled. They do not where a dropped column cuts the kept one's cells finer: the "
        "difference is then h²/16, and condition (3) keeps that above n^(-1/2) from d = 4 on. The "
        "paper conjectures a universally fast rate without naming it; n^(-1/2) is not reached.",
        markdown_table(header, rows),
        "cancellation",
        figure,
    )
