"""Errors name their remedy as data."""

import pickle

import numpy as np
import pytest

import errorfloor as ef
from errorfloor.core.errors import Option, OptionError


def test_each_interface_words_the_remedy_even_after_a_trip_between_processes():
    y = np.r_[np.nan, np.arange(20.0)]
    with pytest.raises(OptionError, match=r"with missing='drop'\.$") as caught:
        ef.ErrorFloor(y, np.arange(21.0), missing="raise")
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, ValueError)
    assert error.options == [Option("missing", "drop")]
    assert error.worded(lambda o: f"--{o.name} {o.value}").endswith("with --missing drop.")
