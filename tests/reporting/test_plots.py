import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

import errorfloor as ef
from errorfloor.reporting import plots

# As mathematics, the first would be typeset and the last would not even parse.
UNEVEN, FACTOR, RESPONSE = "$x$", "a_b%", r"$\cost^$"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({FACTOR: rng.choice(["$1$", "$2$"], 240), UNEVEN: rng.random(240)})
    noise = np.where(x[UNEVEN] > 0.5, 1.0, 0.25) * rng.normal(size=240)
    return (2 * np.sin(6 * x[UNEVEN]) + noise).rename(RESPONSE), x


@pytest.fixture(scope="module")
def fit(data):
    return ef.ErrorFloor(*data).fit(n_jobs=1)


@pytest.fixture
def ax():
    return Figure().subplots()


def assert_drawn_literally(ax, *names):
    ax.figure.draw_without_rendering()
    for name in names:
        texts = [text for text in ax.findobj(Text) if name in text.get_text()]
        assert texts and not any(text.get_parse_math() for text in texts)


def test_the_variance_is_split_into_floor_room_and_model(data, fit, ax):
    ols = sm.OLS(data[0], sm.add_constant(data[1][UNEVEN])).fit()
    assert fit.plot_variance(ols, ax=ax) is ax.figure
    floor, room, explained = (bar.get_width() for bar in ax.patches)
    assert floor == fit.floor
    assert fit.variance_parts(ols)["mse"].tolist() == pytest.approx([floor, room, explained])
    assert floor + room == pytest.approx(ols.scale)
    assert floor + room + explained == pytest.approx(data[0].var())
    assert list(ax.lines[0].get_xdata()) == fit.conf_int().loc["floor"].tolist()
    assert_drawn_literally(ax, RESPONSE)


def test_a_model_worse_than_the_mean_explains_nothing(data, fit, ax):
    fit.plot_variance(predictions=np.full(240, 5.0), ax=ax)
    assert ax.patches[2].get_width() == 0
    assert ax.lines[1].get_xdata()[0] == pytest.approx(data[0].var())


def test_a_subset_test_is_not_taken_for_a_model(fit, ax):
    with pytest.raises(TypeError, match="lack_of_fit"):
        plots.plot_variance(fit, fit.subset_test(FACTOR), ax=ax)


def test_terms_are_drawn_largest_first_with_their_intervals(fit, ax):
    tests = fit.wald_test_terms(0.001)
    fit.plot_terms(alpha=0.001, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == [UNEVEN, FACTOR]
    limits = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    rises = np.sqrt(fit.floor + tests.table[["ci_lower", "ci_upper"]][::-1]) - fit.rmse
    np.testing.assert_allclose(limits, rises, atol=1e-12)
    points = {line.get_label(): list(line.get_ydata()) for line in ax.lines[1:]}
    assert points == {"Adjusted p < 0.001": [0], "Adjusted p ≥ 0.001": [1]}
    assert_drawn_literally(ax, UNEVEN, FACTOR)


def test_shares_are_drawn_largest_first_with_their_intervals(fit, ax):
    table = fit.shapley(0.1).table[::-1]
    fit.plot_shapley(alpha=0.1, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == table["share"].tolist()
    limits = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    np.testing.assert_array_equal(limits, table[["ci_lower", "ci_upper"]])
    assert_drawn_literally(ax, UNEVEN, FACTOR, RESPONSE)


def test_segments_are_drawn_with_the_models_error_in_the_responses_units(fit, ax):
    table = fit.by(FACTOR, predictions=np.zeros(240))
    fit.plot_by(FACTOR, predictions=np.zeros(240), ax=ax)
    squares = [line.get_xdata() ** 2 for line in ax.lines]
    np.testing.assert_allclose(squares, table[["floor", "mse"]].T)
    limits = [segment[:, 0] ** 2 for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(limits, table[["ci_lower", "ci_upper"]])
    assert_drawn_literally(ax, "$1$", FACTOR, RESPONSE)


def test_the_convergence_curve_ends_at_the_fit(fit, ax):
    fit.plot_convergence(alpha=0.1, ax=ax)
    sizes, floors = ax.lines[1].get_data()
    assert list(sizes) == [30, 60, 120, 240]
    assert floors[-1] == pytest.approx(fit.rmse) and len(set(floors)) == 4
    reached = ax.lines[2].get_ydata()
    assert reached[-1] ** 2 == pytest.approx(fit.attained) and len(set(reached)) == 4
    last = ax.collections[0].get_segments()[-1][:, 1]
    np.testing.assert_allclose(last**2, fit.conf_int(0.1).loc["floor"])


def test_subsamples_keep_groups_whole_whatever_the_order_of_the_rows(data):
    y, x, groups = data[0][:154], data[1][:154], np.arange(154) // 7
    curve = ef.ErrorFloor(y, x, groups=groups).fit().floor_by_size()
    assert list(curve.index) == [35, 77, 154]
    turned = ef.ErrorFloor(y[::-1], x[::-1], groups=100 - groups[::-1]).fit().floor_by_size()
    pd.testing.assert_frame_equal(curve, turned, rtol=1e-3)


def test_a_fixed_training_half_cannot_be_subsampled(data, ax):
    fit = ef.Partition(*data).fit(train=np.arange(240) < 120)
    with pytest.raises(ValueError, match="train="):
        plots.plot_convergence(fit, ax=ax)


def test_the_noise_plot_finds_where_the_data_are_noisy(fit, ax):
    plots.plot_noise(fit, ax=ax)
    at, noise = ax.lines[1].get_data()
    assert ax.get_xlabel() == UNEVEN
    assert np.median(noise[at < 0.4]) == pytest.approx(0.25, abs=0.1)
    assert np.median(noise[at > 0.6]) == pytest.approx(1, abs=0.25)
    assert_drawn_literally(ax, UNEVEN, RESPONSE)


def test_the_noise_is_shown_for_each_level_of_a_factor(fit, ax):
    fit.plot_noise(FACTOR, ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["$1$", "$2$"]
    assert_drawn_literally(ax, "$1$", "$2$")
    with pytest.raises(ValueError, match="Did you mean 'a_b%'"):
        plots.plot_noise(fit, "a_b", ax=ax)


def test_rare_levels_are_pooled_and_no_row_is_lost(data):
    levels = pd.DataFrame({"town": pd.Categorical(np.arange(240) % 15)})
    fit = ef.ErrorFloor(data[0], levels).fit()
    bins = fit.noise_by_feature(0)
    assert (len(bins), bins.index[-1], bins["nobs"].sum()) == (11, "(all others)", 240)
    mean_square = np.average(bins["noise"] ** 2, weights=bins["nobs"])
    assert mean_square == pytest.approx((fit.resid**2).mean())


def test_thin_levels_are_pooled_and_marked_if_still_thin(data, ax):
    levels = pd.DataFrame({"town": ["a", "b"] * 29 + ["c", "d"]})
    fit = ef.ErrorFloor(data[0][:60], levels).fit()
    assert fit.noise_by_feature()["nobs"].to_dict() == {"a": 29, "b": 29, "(all others)": 2}
    fit.plot_noise(ax=ax)
    assert [list(line.get_xdata()) for line in ax.lines[1:]] == [[0, 1], [2]]
    assert ax.lines[2].get_label() == "Too few rows to judge"


def test_without_axes_a_pyplot_figure_is_made(fit):
    pyplot.switch_backend("agg")
    figure = fit.plot_variance()
    assert figure is pyplot.gcf() and len(figure.axes[0].patches) == 2
    pyplot.close(figure)


def test_matplotlib_is_not_imported_until_something_is_drawn():
    code = "import sys, errorfloor.cli.example, errorfloor.models, errorfloor.reporting.plots\n"
    subprocess.run(
        [sys.executable, "-c", f"{code}sys.exit('matplotlib' in sys.modules)"], check=True
    )
