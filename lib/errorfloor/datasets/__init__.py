"""A small public table, so that the examples run offline."""

from importlib.resources import files

import pandas as pd

__all__ = ["penguins"]


def penguins() -> pd.DataFrame:
    """The 342 penguins that were measured near Palmer Station, Antarctica, from 2007 to 2009.

    Returns
    -------
    DataFrame
        The factors species, island and sex, of which sex has 9 gaps; the lengths bill_length,
        bill_depth and flipper_length in millimetres; mass in grams; and year.

    Notes
    -----
    Kristen Gorman and the Palmer Station LTER collected the data, and released them under CC0
    (Gorman, Williams and Fraser 2014, PLoS ONE 9(3): e90081). This is the table of the R package
    palmerpenguins (Horst, Hill and Gorman 2020), with shorter names and without the two birds that
    have no measurements.
    """
    with (files(__name__) / "penguins.csv").open() as file:
        return pd.read_csv(file, dtype=dict.fromkeys(["species", "island", "sex"], "category"))
