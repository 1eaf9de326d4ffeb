"""The score test's allowance for a bias of a stated size."""

import numpy as np

from errorfloor.core.dependence import Dependence
from errorfloor.inference.probes import Probe
from errorfloor.inference.scores import Scores, ScoreTest, units


def test_a_random_bias_of_many_probes_keeps_the_level():
    rng, n, bias, samples = np.random.default_rng(0), 4000, 3.0, 150
    values = np.linalg.qr(rng.standard_normal((n, 60)))[0].astype(np.float32) * n**0.5
    probes = [Probe.of("any", values[:, [j]], j) for j in range(60)]
    unit, rejected = units(Dependence(), np.arange(n)), 0
    for _ in range(samples):
        y = rng.standard_normal(n) + values @ rng.normal(0, bias / n**0.5, 60)
        test = ScoreTest([Scores(probes, values, y @ values, y, unit)], {"any": 1.0}, bias=bias)
        rejected += test.outcome().log_pvalue < np.log(0.05)
    assert rejected / samples < 0.05 + 3 * (0.05 * 0.95 / samples) ** 0.5
