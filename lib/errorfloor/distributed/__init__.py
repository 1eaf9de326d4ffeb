"""Dask tables: learn from a sample, run the in-memory code on each piece, and add up small sums.

Importing the modules of this package needs the `dask` extra.
"""
