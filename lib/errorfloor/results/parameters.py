"""Estimates, intervals and tests of the three parameters, none of which needs the rows."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array
from errorfloor.core.records import Record
from errorfloor.core.validation import check_alpha, check_kind, side
from errorfloor.data.grouping import Grouping
from errorfloor.data.labels import PARAMETERS
from errorfloor.inference.parameters import Kind, Parameters
from errorfloor.results.hypotheses import HypothesisTest
from errorfloor.results.restrictions import joint_test, read_restrictions, single_test


class ParameterResults(ABC):
    """The part of `FloorResults` that follows from the `Parameters` alone."""

    @property
    @abstractmethod
    def _parameters(self) -> Parameters: ...

    @property
    @abstractmethod
    def _grouping(self) -> Grouping: ...

    @property
    @abstractmethod
    def _values(self) -> Array: ...

    @property
    @abstractmethod
    def _covariance(self) -> Array: ...

    @property
    def floor(self) -> float:
        """L* = E Var(Y | X), the lowest mean squared error that any predictor can have."""
        return float(self._values[0])

    @property
    def rmse(self) -> float:
        """The square root of the floor, in the units of y."""
        return float(np.sqrt(self.floor))

    @property
    def second_moment(self) -> float:
        """S* = E[E(Y | X)^2]."""
        return float(self._values[1])

    @property
    def rsquared(self) -> float:
        """The best possible R-squared, 1 - L* / Var Y."""
        return float(self._values[2])

    @property
    def params(self) -> pd.Series:
        """The estimates of floor, second_moment and rsquared."""
        return pd.Series(self._values, PARAMETERS, copy=True)

    @property
    def bse(self) -> pd.Series:
        """Standard errors of `params`. They hold sampling error only, and no bias."""
        return pd.Series(np.sqrt(np.diag(self._covariance)), PARAMETERS)

    @property
    def bias_allowance(self) -> pd.Series:
        """How much smoothing may have raised the floor, and lowered the other two."""
        allowance, variance = self._parameters.allowance, self._parameters.variance
        return pd.Series([allowance, allowance, allowance / (variance or 1.0)], PARAMETERS)

    @property
    def tvalues(self) -> pd.Series:
        """`params` over `bse`."""
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Honest two-sided p-values for each parameter being 0."""
        return pd.Series([self.t_test(f"{name} = 0").pvalue for name in PARAMETERS], PARAMETERS)

    def cov_params(self) -> pd.DataFrame:
        """The covariance of `params`. It holds sampling error only, and no bias."""
        return pd.DataFrame(self._covariance, PARAMETERS, PARAMETERS, copy=True)

    def conf_int(
        self, alpha: float = 0.05, *, kind: Kind = "honest", alternative: str = "two-sided"
    ) -> pd.DataFrame:
        """Confidence intervals of `params`.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.
        kind : {"honest", "sampling"}
            "honest" allows for smoothing bias, and so aims to cover L* itself. "sampling" is
            the papers' interval, which covers the estimator's own mean.
        alternative : {"two-sided", "larger", "smaller"}
            "larger" (or "greater") gives a lower limit, "smaller" (or "less") an upper limit.

        Returns
        -------
        DataFrame
            One row a parameter, with the limits in the columns 0 and 1.
        """
        check_alpha(alpha)
        check_kind(kind)
        towards = side(alternative)
        limits = [self._parameters.conf_int(index, alpha, towards, kind) for index in range(3)]
        return pd.DataFrame(limits, PARAMETERS, dtype=float)

    def t_test(
        self, r_matrix: Any, *, kind: Kind = "honest", alternative: str = "two-sided"
    ) -> HypothesisTest:
        """Test one restriction. The p-value inverts `conf_int` with the same options.

        Parameters
        ----------
        r_matrix : str, array_like or tuple
            Text such as ``"floor = 0.3"``, weights R for R params = 0, or a pair (R, q).
        kind, alternative : str
            As in `conf_int`. A combination of parameters needs ``kind="sampling"``.

        Returns
        -------
        HypothesisTest
            Its statistic is the distance from the null in sampling standard errors.
        """
        check_kind(kind)
        towards = side(alternative)
        weights, values = read_restrictions(r_matrix)
        if len(values) > 1:
            raise ValueError(
                "t_test takes one restriction. Test several with wald_test and kind='sampling'."
            )
        return single_test(self._parameters, weights[0], values[0], towards, kind, self._grouping)

    def wald_test(
        self, r_matrix: Any, *, kind: Kind = "honest", alternative: str = "two-sided"
    ) -> HypothesisTest:
        """Test one restriction as `t_test` does, or several jointly.

        Parameters
        ----------
        r_matrix : str, array_like or tuple
            As in `t_test`. Separate restrictions by commas.
        kind, alternative : str
            As in `conf_int`. A joint test is two-sided and needs ``kind="sampling"``.

        Returns
        -------
        HypothesisTest
            Its statistic is on the chi-square scale.
        """
        check_kind(kind)
        weights, values = read_restrictions(r_matrix)
        if len(values) == 1:
            test = self.t_test(r_matrix, kind=kind, alternative=alternative)
            return replace(test, statistic=test.statistic * test.statistic, df=1)
        if kind == "honest":
            raise ValueError(
                "An honest test takes one restriction at a time. For a joint test, pass "
                "kind='sampling', which ignores smoothing bias."
            )
        if side(alternative) != "two-sided":
            raise ValueError("A joint test is two-sided. Leave alternative out.")
        return joint_test(self._parameters, weights, values, self._grouping)

    def _estimates(self, alpha: float, kind: Kind, alternative: str) -> Record:
        limits = self.conf_int(alpha, kind=kind, alternative=alternative)
        intervals = dict(zip(PARAMETERS, limits.to_numpy(), strict=True))
        return {
            "nobs": self._parameters.nobs,
            **self.params.to_dict(),
            "rmse": self.rmse,
            "variance": self._parameters.variance,
            "bse": self.bse.to_dict(),
            "bias_allowance": self.bias_allowance.to_dict(),
            "conf_int": {**intervals, "rmse": np.sqrt(np.maximum(intervals["floor"], 0))},
            "alpha": alpha,
            "kind": kind,
            "alternative": side(alternative),
        }
