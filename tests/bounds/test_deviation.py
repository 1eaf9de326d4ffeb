import numpy as np
import pytest
from scipy import sparse

from errorfloor import bounds

METHODS = [
    {"method": "gaussian"},
    {"method": "centred"},
    {"method": "cantelli", "kurtosis": 6},
    {"method": "moments", "kurtosis": 1.8, "sixth_moment": 1.1},
    {"method": "moments", "kurtosis": 1, "sixth_moment": 0},
]


def paired_differences(pairs, bias=0.0):
    """B has 2 by 2 blocks [[1, -1], [-1, 1]] / (2 pairs), and so eigenvalues 1 / pairs and 0."""
    entry = 1 / (2 * pairs)
    return bounds.QuadraticForm(
        1 / pairs, np.full(2 * pairs, entry), np.full(2 * pairs, entry**2), bias, "by design"
    )


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_form_of_a_matrix(storage):
    matrix = np.kron(np.eye(8), [[1, -1]]) / 4
    form, expected = bounds.QuadraticForm.from_matrix(storage(matrix)), paired_differences(8)
    assert (form.norm_b, form.spread) == pytest.approx((1 / 8, 1 / 2))
    np.testing.assert_allclose(form.diagonal, expected.diagonal)
    np.testing.assert_allclose(form.off_diagonal_squares, expected.off_diagonal_squares)


def test_gaussian_bounds_are_the_published_formulas():
    form, gamma, sigma, delta = paired_differences(50, bias=0.09), 3.5, 2.0, 0.3
    radius = gamma * sigma * delta * np.sqrt(2 / 50) + gamma * sigma**2 * 0.2
    formula = 2 * np.exp(-(gamma**2) / 4) + np.exp(-gamma * 0.2 * 50 / 6)

    def tail(radius, **options):
        return bounds.tail_probability(form, radius, variance=sigma**2, **options).value

    assert tail(delta**2 + radius, side="upper") == pytest.approx(formula)
    assert tail(radius, side="lower") == pytest.approx(formula)
    assert tail(radius, method="centred") == pytest.approx(2 * formula)
    assert tail(radius) == pytest.approx(tail(radius, side="upper") + formula)
    assert tail(0.08, side="upper") == 1


def test_cantelli_bound_is_the_formula():
    form = paired_differences(50, bias=0.09)
    sd = 4 * np.sqrt(0.04 + (6 - 3) / 100) + 2 * 2 * 0.3 / np.sqrt(50)
    options = {"variance": 4, "side": "upper", "method": "cantelli", "kurtosis": 6}
    assert bounds.tail_probability(form, 0.09 + 3 * sd, **options).value == pytest.approx(0.1)


def test_moment_bound_is_the_formula_at_its_best_split():
    pairs, kurtosis, c6, sigma, radius = 5000, 5, 40, 2, 0.6
    n, spread, c4 = 2 * pairs, np.sqrt(2 / pairs), 2
    room = (radius - 0.0025 - 2 * sigma * 0.05 * np.sqrt(spread)) / sigma**2
    gamma = np.linspace(0, room / (spread + c4 / np.sqrt(n)), 100001)[:-1]
    delta = (room - gamma * c4 / np.sqrt(n)) / spread - gamma
    formula = (
        1 / (pairs * spread)
        + np.exp(-(gamma**2) / 2)
        + 0.56 * c6 / c4**3 / np.sqrt(n)
        + np.exp(-(gamma**2) / 4)
        + np.exp(-gamma * spread * pairs / 6)
        + 256 / 3 * kurtosis**1.5 / (delta * spread) ** 3 / n**2
    )
    options = {"method": "moments", "kurtosis": kurtosis, "sixth_moment": c6, "side": "upper"}
    computed = bounds.tail_probability(
        paired_differences(pairs, 0.0025), radius, variance=4, **options
    )
    assert computed.value == pytest.approx(formula.min(), rel=1e-6)
    assert computed.value < 1


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("side", ["both", "upper", "lower"])
@pytest.mark.parametrize("variance", [1e-12, 3.0, 1e12])
def test_radius_inverts_the_tail(options, side, variance):
    form = paired_differences(5000, bias=0.01 * variance)
    options = {"variance": variance, "side": side, **options}
    radius = bounds.deviation_radius(form, 0.05, **options).value
    assert bounds.tail_probability(form, radius, **options).value == pytest.approx(0.05)


def test_a_probability_out_of_reach_gives_an_infinite_radius():
    radius = bounds.deviation_radius(paired_differences(50), 0.05, **METHODS[3])
    assert radius.value == np.inf
    assert "cannot reach" in str(radius)


def test_invariance_gap_is_the_formula():
    matrix = np.kron(np.eye(50), [[0, 0.1], [0.1, 0]])
    gap = bounds.invariance_gap(matrix, 10, kurtosis=4)
    assert gap.value == pytest.approx(256 / 3 * 8 * 100 * 0.1**3 / 10**3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kurtosis": 5}, "makes no use of kurtosis"),
        ({"method": "cantelli"}, "Pass kurtosis="),
        ({"method": "cantelli", "kurtosis": 0}, "3 for Gaussian noise"),
        ({"method": "moments", "kurtosis": 5}, "Pass sixth_moment="),
        ({"method": "moments", "kurtosis": 5, "sixth_moment": 7}, "at least 8"),
        ({"side": "two-sided"}, "one of 'both'"),
        ({"probability": 5}, "between 0 and 1"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bounds.deviation_radius(paired_differences(5), **options)


def test_bad_matrices_are_named():
    for matrix, message in (([1, 2], "two-dim"), ([[np.nan]], "NaN"), ([[0]], "Rescale")):
        with pytest.raises(ValueError, match=message):
            bounds.QuadraticForm.from_matrix(matrix)
    for matrix in (np.eye(2), [[0, 1], [2, 0]], np.zeros((2, 3))):
        with pytest.raises(ValueError, match="symmetric with a zero diagonal"):
            bounds.invariance_gap(matrix, 1, kurtosis=3)
    with pytest.raises(TypeError, match="from_matrix"):
        bounds.tail_probability(np.eye(2), 1)
