"""Tests of parameters, subsets and models, as users call them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import errorfloor as ef
from errorfloor.data.alignment import read_fitted_model


@pytest.mark.parametrize("kind", ["honest", "sampling"])
@pytest.mark.parametrize("name", ["floor", "second_moment", "rsquared"])
def test_tests_invert_the_intervals(fitted, name, kind):
    for alternative, ends in [("two-sided", [0, 1]), ("greater", [0]), ("less", [1])]:
        options = {"kind": kind, "alternative": alternative}
        limits = fitted.conf_int(0.1, **options).loc[name]
        for end in ends:
            for run in (fitted.t_test, fitted.wald_test):
                test = run(f"{name} = {limits[end]:.17f}", **options)
                assert_allclose(test.pvalue, 0.1, rtol=1e-5)
                assert_allclose(test.conf_int(0.1), limits)


def test_a_negative_weight_turns_the_alternative_round(fitted):
    direct = fitted.t_test("floor = 0.5", alternative="larger")
    mirrored = fitted.t_test(([-2, 0, 0], [-1]), alternative="smaller")
    assert (mirrored.pvalue, mirrored.alternative) == (direct.pvalue, "floor > 0.5")
    assert direct.pvalue < 0.05


def test_sampling_tests_are_the_textbook_ones(fitted):
    params, covariance = fitted.params.to_numpy(), fitted.cov_params().to_numpy()
    weights = np.array([1, 0, -1.2])
    z = weights @ params / np.sqrt(weights @ covariance @ weights)
    test = fitted.t_test("floor = 1.2 * rsquared", kind="sampling")
    assert_allclose([test.statistic, test.pvalue], [z, 2 * stats.norm.sf(abs(z))])
    distance = params[::2] - [1, 0.85]
    chi2 = distance @ np.linalg.solve(covariance[::2, ::2], distance)
    test = fitted.wald_test("floor = 1, rsquared = 0.85", kind="sampling")
    assert_allclose([test.statistic, test.pvalue], [chi2, stats.chi2.sf(chi2, 2)])


def test_a_joint_test_does_not_depend_on_the_units(wages):
    statistics = [
        ef.LocalLinear(scale * wages["wage"], wages["age"])
        .fit()
        .wald_test(([[1, 0, 0], [0, 0, 1]], [3 * scale**2, 0.5]), kind="sampling")
        .statistic
        for scale in (1, 1e9)
    ]
    assert_allclose(*statistics)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.conf_int(0.95), "alpha=0.05 gives 95%"),
        (lambda r: r.conf_int(kind="robust"), "kind must be"),
        (lambda r: r.summary(alternative="up"), "alternative must be"),
        (lambda r: r.t_test("flor = 1"), "in terms of floor"),
        (lambda r: r.t_test("floor > 1"), "pass alternative"),
        (lambda r: r.t_test([0, 0, 0]), "involve a parameter"),
        (lambda r: r.t_test("floor = rsquared"), "kind='sampling'"),
        (lambda r: r.t_test("floor = 1, rsquared = 1"), "one restriction"),
        (lambda r: r.wald_test("floor = 1, rsquared = 1"), "kind='sampling'"),
        (lambda r: r.wald_test("floor = 1, floor = 2", kind="sampling"), "repeats"),
        (lambda r: r.subset_test(), "either"),
        (lambda r: r.subset_test(drop="age", keep="luck"), "not both"),
        (lambda r: r.subset_test(drop=[]), "nothing to test"),
        (lambda r: r.subset_test(drop="agee"), "Did you mean 'age'"),
        (lambda r: r.subset_test(drop=3), "position 3"),
        (lambda r: r.subset_test(drop="age", margin=0), "margin must be"),
        (lambda r: r.wald_test_terms(method="best"), "multipletests"),
        (lambda r: r.lack_of_fit(), "either"),
        (lambda r: r.lack_of_fit(predictions=np.zeros(7)), "7 entries"),
        (lambda r: r.lack_of_fit(predictions=pd.Series(np.zeros(150))), "not in the data"),
        (lambda r: r.lack_of_fit(predictions=np.full(150, np.nan)), "no value"),
        (lambda r: r.lack_of_fit(predictions=r.model.endog), "far below the floor"),
    ],
)
def test_bad_requests_name_the_cause(fitted, call, message):
    with pytest.raises(ValueError, match=message):
        call(fitted)


def test_every_way_to_name_a_subset_agrees(fitted):
    test = fitted.subset_test(drop=["C(region)"])
    assert test.null == "dropping C(region) costs nothing"
    for options in [{"drop": "region"}, {"drop": 1}, {"keep": ["luck", "age"]}, {"keep": [0, -1]}]:
        assert fitted.subset_test(**options).to_dict() == test.to_dict()
    low, high = test.conf_int(0.001)
    assert test.pvalue < 1e-6
    assert 0 < low < 9 * (1 / 3) * (2 / 3) < high
    assert_allclose(test.rsquared_lost, test.effect / fitted.model.endog.var(ddof=1))


def test_dropping_everything_loses_the_explained_variance(fitted):
    test = fitted.subset_test(keep=[])
    assert "all features" in test.null
    assert_allclose(test.rsquared_lost, fitted.rsquared, atol=fitted.bse["rsquared"])


def test_a_margin_reverses_the_burden_of_proof(fitted):
    limit = fitted.subset_test(drop="luck").conf_int(0.05, "smaller")[1]
    test = fitted.subset_test(drop="luck", margin=limit)
    assert_allclose([test.pvalue, *test.conf_int()], [0.05, 0, limit])
    assert "costs at least" in test.null
    assert fitted.subset_test(drop="age", margin=limit).pvalue > 0.5


def test_the_table_of_terms_holds_each_subset_test(fitted):
    tests = fitted.wald_test_terms(0.1, method="bonferroni")
    assert list(tests.table.index) == ["age", "C(region)", "luck"]
    for term, row in tests.table.iterrows():
        test = fitted.subset_test(drop=term)
        expected = [test.effect, *test.conf_int(0.1), min(3 * test.pvalue, 1)]
        assert row[["effect", "ci_lower", "ci_upper", "pvalue_adjusted"]].tolist() == expected
    assert tests.notes == []


def test_stand_ins_are_named_and_one_is_selected(wages):
    wages["months"] = 12 * wages["age"]
    results = ef.ErrorFloor.from_formula("wage ~ age + months + region + luck", wages).fit()
    tests = results.wald_test_terms()
    assert tests.stand_ins == ["age", "months"]
    assert "age and months stand in for each other" in str(tests)
    assert results.select(0.01).kept in (["age", "region"], ["months", "region"])


@pytest.mark.parametrize("model", [ef.ErrorFloor, ef.LocalLinear])
def test_stand_ins_in_an_interaction_are_told_from_idle_terms(model, rng):
    a, b, luck = rng.uniform(-1, 1, (3, 300))
    y = 6 * a * b + rng.normal(size=300)
    tests = model(y, np.c_[a, b, luck, 2 * b]).fit(n_jobs=1).wald_test_terms(0.01)
    assert tests.stand_ins == ["x2", "x4"]


def test_selection_finds_a_pure_interaction_and_keeps_one_duplicate(rng):
    x = rng.uniform(-1, 1, (200, 3))
    y = 6 * x[:, 0] * x[:, 1] + rng.normal(size=200)
    selection = ef.ErrorFloor(y, np.c_[x, x[:, 0]]).fit().select(0.01)
    assert (selection.kept, selection.dropped) == (["x1", "x2"], ["x3", "x4"])
    assert selection.path["action"].tolist().count("drop") == 2


def test_lack_of_fit_tells_a_wrong_model_from_the_right_one(fitted, wages):
    wrong = smf.ols("wage ~ age + region", wages).fit()
    test = fitted.lack_of_fit(wrong)
    assert test.pvalue < 1e-6
    assert_allclose(test.effect, wrong.scale - fitted.floor, atol=3 * fitted.bse["floor"])
    reordered = smf.ols("wage ~ age + region", wages.sort_index()).fit()
    assert_allclose(fitted.lack_of_fit(reordered).statistic, test.statistic, rtol=1e-6)
    right = smf.ols("wage ~ np.sin(age / 6) + region", wages).fit()
    assert fitted.lack_of_fit(right).pvalue > 0.001


def test_lack_of_fit_refuses_a_model_of_other_data(fitted, wages):
    with pytest.raises(ValueError, match="response is not 'wage'"):
        fitted.lack_of_fit(smf.ols("I(2 * wage) ~ age", wages).fit())
    with pytest.raises(ValueError, match="149 rows and the floor on 150"):
        fitted.lack_of_fit(smf.ols("wage ~ age", wages[1:]).fit())
    with pytest.raises(TypeError, match="predictions="):
        fitted.lack_of_fit(wages["wage"])


def test_predictions_are_aligned_by_index(fitted, wages):
    held_out = smf.ols("wage ~ age", wages[:50]).fit().predict(wages[50:])
    padded = np.r_[np.full(50, np.nan), held_out]
    by_index = fitted.lack_of_fit(predictions=held_out.sort_index())
    assert by_index.to_dict() == fitted.lack_of_fit(predictions=padded).to_dict()
    with pytest.raises(ValueError, match="fold of every row"):
        fitted.lack_of_fit(predictions=held_out, folds=pd.Series(1, held_out.index[1:]))


@pytest.mark.parametrize("unit", [1, 1e6])
def test_the_jacobian_of_a_count_model_is_exact(rng, unit):
    x = sm.add_constant(unit * rng.random(100))
    exposure = rng.uniform(1, 2, 100)
    y = rng.poisson(exposure * np.exp(x[:, 1] / unit))
    model = ef.ErrorFloor(y, x)
    for results in [
        sm.GLM(y, x, sm.families.Poisson(), exposure=exposure).fit(),
        sm.Poisson(y, x, exposure=exposure).fit([0, 1 / unit], disp=0),
    ]:
        means, jacobian, *_ = read_fitted_model(results, model.sample, model.data)
        assert_allclose(means[:, 0], exposure * np.exp(x @ results.params))
        assert_allclose(jacobian[:, 0], means * x, rtol=1e-6)
