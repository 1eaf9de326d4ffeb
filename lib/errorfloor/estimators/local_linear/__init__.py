"""Spokoiny's (2002) estimator."""

from errorfloor.estimators.local_linear.fit import LocalLinearEstimate, fit_local_linear

__all__ = ["LocalLinearEstimate", "fit_local_linear"]
