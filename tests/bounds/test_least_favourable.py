import numpy as np
import pytest
from scipy import stats

from errorfloor import bounds


def hessian_norms(mean, points, step=1e-5):
    shifts = step * np.eye(points.shape[1])
    hessians = [
        [
            mean(points + a + b)
            - mean(points + a - b)
            - mean(points - a + b)
            + mean(points - a - b)
            for a in shifts
        ]
        for b in shifts
    ]
    return np.linalg.norm(np.transpose(hessians) / (4 * step**2), 2, axis=(1, 2))


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_draws_reach_but_never_pass_the_curvature(dim):
    mean = bounds.least_favourable_pair(4**dim, dim, curvature=5).draw(bumps=True, rng=0).mean
    points = np.random.default_rng(1).uniform(-0.2, 1.2, (3000, dim))
    assert hessian_norms(mean, points).max() == pytest.approx(2 * 5, rel=1e-4)


def test_the_pair_is_the_one_behind_the_lower_bound():
    pair = bounds.least_favourable_pair(3**8, 8, curvature=20, variance=2)
    assert pair.bound == bounds.minimax_lower_bound(3**8, 8, "grid", variance=2, curvature=20)


@pytest.mark.parametrize("options", [{}, {"heights": "gaussian", "function_class": "average"}])
@pytest.mark.parametrize("bumps", [False, True])
def test_the_response_has_one_variance_and_the_noise_two(options, bumps):
    pair = bounds.least_favourable_pair(100**2, 2, curvature=5e5, variance=4, **options)
    x, y, mean, variance = pair.draw(bumps=bumps, rng=0)
    assert variance == pytest.approx(4 - bumps * pair.gap)
    assert pair.gap > 1
    assert stats.kstest((y - mean(x)) / np.sqrt(variance), "norm").pvalue > 1e-4
    assert stats.ttest_1samp(y**2, 4).pvalue > 1e-4


def test_gaussian_heights_stay_in_the_class_as_often_as_the_bound_assumes():
    side, curvature, samples = 60, 2e4, 200
    pair = bounds.least_favourable_pair(
        side, 1, curvature=curvature, function_class="average", heights="gaussian"
    )
    rng, inside = np.random.default_rng(0), 0
    for _ in range(samples):
        peaks = np.pad(16 * side**2 * pair.draw(bumps=True, rng=rng).mean.heights, 1) ** 2
        inside += np.max([peaks[:-2], peaks[1:-1], peaks[2:]], axis=0).mean() <= curvature**2
    assert inside >= stats.binom.ppf(1e-4, samples, 2 * pair.bound.value / pair.gap)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nobs": 10}, "next complete grid"),
        ({"heights": "gaussian"}, "function_class='average'"),
        ({"nobs": 3**30, "dim": 30}, "too large"),
        ({"curvature": 0}, "above 0"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bounds.least_favourable_pair(**{"nobs": 9, "dim": 2, "curvature": 1, **options})
