"""Stored results give the figures that they held, whichever release wrote them."""

import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest

import errorfloor as ef

FOLDER = Path(__file__).parent / "stored"


@pytest.fixture(scope="module", params=["release_0.1", "version_1"])
def stored(request):
    figures = json.loads((FOLDER / f"{request.param}.json").read_text())
    return ef.load(FOLDER / f"{request.param}.pickle"), figures


def assert_holds(found, held, where=()):
    if isinstance(held, dict):
        for key, value in held.items():
            assert_holds(found[key], value, (*where, key))
    elif isinstance(held, list):
        for pair in zip(found, held, strict=True):
            assert_holds(*pair, where)
    else:
        assert found == (pytest.approx(held, rel=1e-9) if isinstance(held, float) else held), where


def test_every_shape_of_results_gives_the_figures_that_it_held(stored):
    results, figures = stored
    for name, loaded in results.items():
        held = dict(figures[name])
        held.pop("minimax_lower_bound", None)  # it is computed on reading, by the current theory
        if name == "untouched":  # release 0.1 had not yet computed its interval
            held = {key: held[key] for key in ("floor", "rsquared", "bse", "settings")}
        assert_holds(loaded.to_dict(), held, (name,))
        assert_holds(pickle.loads(pickle.dumps(loaded)).to_dict(), held, (name, "stored again"))
        assert str(loaded.summary())


def test_rows_labels_and_tests_are_kept(stored):
    results, figures = stored
    tested = results["tested"]
    assert type(tested.model) is ef.ErrorFloor
    assert tested.model.formula == "response ~ dose + C(site)"
    assert tested.model.data.levels["C(site)"].tolist() == ["north", "south"]
    assert_holds(tested.resid.to_dict(), figures["residuals"])
    assert_holds(tested.wald_test_terms().to_dict(), figures["terms"])


def test_anything_new_is_computed_from_the_rows(stored):
    loaded = stored[0]["time"]
    floor, fresh = loaded.floor, loaded.model.fit()
    assert loaded.subset_test("dose").pvalue == fresh.subset_test("dose").pvalue
    assert loaded.attained == pytest.approx(
        np.mean((loaded.model.endog - loaded.fittedvalues) ** 2)
    )
    assert loaded.floor == floor == loaded.floor_by_size()["floor"].iloc[-1]
    assert stored[0]["summarised"].bandwidths.shape == (60,)


def test_results_from_a_dask_table_hold_no_rows(stored):
    loaded = stored[0]["dask"]
    assert loaded.cell_size > 0 and loaded.model.nobs == 60
    with pytest.raises(ValueError, match="Dask table"):
        loaded.model.fit()


def test_a_pickle_names_only_public_classes(stored):
    opcodes = pickletools.genops(pickle.dumps(stored[0], protocol=2))
    named = {name for code, name, _ in opcodes if code.name == "GLOBAL" and "errorfloor" in name}
    assert "errorfloor FloorResults" in named
    assert named <= {f"errorfloor {name}" for name in ef.__all__}


def test_a_record_from_a_newer_release_is_refused(fitted):
    record = fitted.__getstate__() | {"version": 99}
    with pytest.raises(ValueError, match="newer errorfloor"):
        object.__new__(ef.FloorResults).__setstate__(record)
