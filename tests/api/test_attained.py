"""The attained error, and what the headline may claim."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import errorfloor as ef
from errorfloor.core.sample import Sample
from errorfloor.inference.moments import RowTable
from errorfloor.inference.parameters import FLOOR
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.page import html_page


def words(results, **options):
    return " ".join(str(results.summary(**options)).split())


def test_attained_is_the_error_of_the_fitted_values(fitted, wages):
    assert fitted.fittedvalues.index.equals(wages.index)
    assert fitted.attained == pytest.approx(((wages["wage"] - fitted.fittedvalues) ** 2).mean())
    assert fitted.to_dict()["attained"] == fitted.attained
    assert f"Attained (MSE) {fitted.attained:#.4g}" in words(fitted)


@pytest.mark.parametrize("model", [ef.LocalLinear, ef.Partition])
def test_the_published_estimators_give_the_default_predictor_and_say_so(model, fitted, wages):
    results = model.from_formula(fitted.model.formula, wages).fit()
    assert results.fittedvalues.equals(fitted.fittedvalues)
    assert results.attained == fitted.attained
    assert "Attained by ErrorFloor" in words(results)


def test_too_few_rows_for_a_predictor_leave_it_out(rng):
    results = ef.Partition(rng.normal(size=8), rng.random(8)).fit()
    assert results.fittedvalues.isna().all() and results.to_dict()["attained"] is None
    assert "Attained" not in words(results)


def test_a_wide_interval_makes_the_headline_say_at_most(fitted, rng):
    assert "error of about" in words(fitted)
    few = ef.ErrorFloor(rng.normal(size=12), rng.random((12, 3))).fit()
    assert f"error of at most {few.conf_int().loc['floor', 1]:#.4g}" in words(few)
    assert "<strong>at most" in html_page(Findings(few))


@pytest.mark.parametrize("model", [ef.ErrorFloor, ef.Partition])
def test_a_response_computed_from_the_features_is_called_a_leak(model, fitted, rng):
    x = rng.random((200, 3))
    results = model(x[:, 0] + x[:, 1], x).fit()
    assert results.conf_int().loc["floor", 0] == 0
    assert "a leak" in words(results) and "leak" not in words(fitted)


@pytest.mark.parametrize("model", [ef.ErrorFloor, ef.LocalLinear, ef.Partition])
@pytest.mark.parametrize("event", [False, True])
def test_no_event_in_300_rows_leaves_the_binomial_limit(model, event, rng):
    results = model(np.full(300, event), rng.random((300, 2))).fit()
    # Student's and the normal quantile undo each other here, so this is exact.
    assert results.conf_int().loc["floor"].tolist() == pytest.approx([0, 1 - 0.025 ** (1 / 300)])
    assert results.t_test("floor = 0.01", alternative="smaller").pvalue == pytest.approx(0.99**300)
    assert "at most 0.0122" in words(results)


def test_no_event_in_30_groups_proves_no_more_than_in_30_rows(rng):
    results = ef.ErrorFloor(np.zeros(300), rng.random(300), groups=np.arange(300) // 10).fit()
    assert results.conf_int().loc["floor", 1] == pytest.approx(1 - 0.025 ** (1 / 30))


def upper_limit(y, chance):
    rows = RowTable(Sample.numeric(y * 1.0, np.empty((len(y), 0))), 0.0, (y - chance) ** 2, 0.0)
    return rows.parameters().conf_int(FLOOR, 0.05, "two-sided", "honest")[1]


def test_losses_of_0_and_1_get_at_least_clopper_and_pearsons_limit():
    exact = stats.binomtest(3, 300).proportion_ci().high
    assert exact * (1 - 1e-9) <= upper_limit(np.arange(300) < 3, 0.0) < 1.5 * exact


def test_nearly_separable_classes_keep_the_upper_limit_above_the_floor(rng):
    def chances(nobs):
        return expit(6 * (rng.normal(0, 0.85, nobs) + rng.choice([-2, 2], nobs)))

    p = chances(1_000_000)
    floor = np.mean(p * (1 - p))
    misses = sum(upper_limit(rng.random(330) < (p := chances(330)), p) < floor for _ in range(400))
    assert misses <= stats.binom.ppf(0.999, 400, 0.025)
