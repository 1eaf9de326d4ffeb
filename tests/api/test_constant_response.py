"""A constant response has a floor of 0, and no R-squared."""

import numpy as np
import pytest

import errorfloor as ef


@pytest.mark.parametrize("model", [ef.ErrorFloor, ef.LocalLinear, ef.Partition])
@pytest.mark.parametrize("level", [2.0, 0.1, 1e9 + 0.1])
@pytest.mark.filterwarnings("error")
def test_the_floor_is_zero_and_no_feature_matters(model, level, rng):
    y = np.full(60, level)
    results = model(y, rng.random((60, 2))).fit(n_jobs=1)
    assert results.params.tolist() == pytest.approx([0, level**2, 0], rel=1e-12, abs=0)
    assert results.conf_int().loc[["floor", "rsquared"]].to_numpy().tolist() == [[0, 0], [0, 1]]
    summary = " ".join(str(results.summary()).split())
    assert "R-squared has no meaning" in summary and "Best R-squared" not in summary
    assert results.subset_test(drop=[0]).pvalue > 0.99
    assert "x1" in str(results.subset_test(drop=[0])) and "x1" in str(results.wald_test_terms())
    assert results.select().kept == []
    assert results.lack_of_fit(predictions=y + 1).effect == pytest.approx(1)
