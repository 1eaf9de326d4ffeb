"""The result of a hypothesis test."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass

from scipy.special import ndtri

from errorfloor.core.records import Record, plain
from errorfloor.core.validation import Alternative, check_alpha, side
from errorfloor.data.grouping import Grouping
from errorfloor.inference.excess_risk import AnyRisk, Loss
from errorfloor.inference.parameters import NormalInterval, ParameterInterval
from errorfloor.reporting.document import Printable, Summary
from errorfloor.reporting.hypothesis_summaries import hypothesis_summary
from errorfloor.results.stored import Stored


@dataclass(frozen=True, repr=False, eq=False)
class HypothesisTest(Stored, Printable):
    """A test of a parameter, of a subset of the features, or of a model's fit.

    Attributes
    ----------
    title, null, alternative : str
        The test and its hypotheses in words.
    statistic : float
        On the z scale, or chi-square if `df` is given.
    pvalue : float
    df : int or None
    effect : float or None
        The mean squared error lost, L*(I) - L* or a model's error minus L*, which is never
        negative. For a test of one parameter, its estimate. None for a joint test.
    strongest : str or None
        The kind of effect that scored highest in a subset or lack-of-fit test.
    mse, floor : float or None
        In a lack-of-fit test, the model's mean squared error, allowing for parameters fitted to
        these rows, and `ErrorFloor`'s floor on the rows that have a prediction.
    features : tuple
        In a lack-of-fit test, the terms along which the model clearly errs, the clearest first.
    """

    __module__ = "errorfloor"

    title: str
    null: str
    alternative: str
    statistic: float
    pvalue: float
    effect: float | None
    _grouping: Grouping
    _interval: AnyRisk | ParameterInterval | NormalInterval | None = None
    _side: Alternative = "two-sided"
    _loss: Loss | None = None
    df: int | None = None
    notes: tuple[str, ...] = ()
    strongest: str | None = None
    mse: float | None = None
    floor: float | None = None
    features: tuple[Hashable, ...] = ()

    @property
    def rsquared_lost(self) -> float | None:
        """The effect of a subset or lack-of-fit test, as a share of the variance of y."""
        return None if self.effect is None or self._loss is None else self._loss.share(self.effect)

    def conf_int(self, alpha: float = 0.05, alternative: str | None = None) -> tuple[float, float]:
        """The interval of `effect`.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.
        alternative : {"two-sided", "larger", "smaller"}, optional
            "smaller" gives an upper limit and "larger" a lower one. By default the interval is
            one-sided where the test has `margin` or a one-sided `alternative`.

        Returns
        -------
        low, high : float
        """
        check_alpha(alpha)
        if self._interval is None:
            raise ValueError("A joint test has no interval. Test one restriction at a time.")
        towards = self._side if alternative is None else side(alternative)
        low, high = self._interval.conf_int(alpha, towards)
        return float(low), float(high)

    def to_dict(self, alpha: float = 0.05) -> Record:
        """Everything in the summary, as JSON data."""
        check_alpha(alpha)
        limits = None if self._interval is None else self.conf_int(alpha)
        loss = self._loss
        record = {
            "title": self.title,
            "null": self.null,
            "alternative": self.alternative,
            "statistic": self.statistic,
            "df": self.df,
            "pvalue": self.pvalue,
            "effect": self.effect,
            "mse": self.mse,
            "floor": self.floor,
            "alpha": alpha,
            "conf_int": limits,
            "rsquared_lost": self.rsquared_lost,
            "rsquared_conf_int": [loss.share(end) for end in limits] if loss and limits else None,
            "loss": loss and loss.action,
            "margin": loss and loss.margin,
            "strongest": self.strongest,
            "features": self.features,
            "dependence": asdict(self._grouping),
            "notes": self.notes,
        }
        return dict(plain(record))

    def summary(self, alpha: float = 0.05) -> Summary:
        """The test as a printable table, with a 1 - `alpha` interval."""
        return hypothesis_summary(self.to_dict(alpha))


def reasons(risk: AnyRisk) -> tuple[str, ...]:
    """Why the loss is exactly 0, or why only some rows were tested, if either is so."""
    return (risk.reason,) if risk.reason else ()


def loss_test(risk: AnyRisk, title: str, loss: Loss, grouping: Grouping) -> HypothesisTest:
    """Test that nothing is lost or, with a margin, that at least that much is."""
    action, margin = loss.action, loss.margin
    if margin is None:
        statistic, pvalue, strongest = risk.statistic, risk.pvalue, risk.strongest
        null, alternative = f"{action} costs nothing", f"{action} raises the mean squared error"
    else:
        pvalue, strongest = risk.margin_pvalue(margin), ""
        statistic = ndtri(pvalue)
        null = f"{action} costs at least {margin:g} in mean squared error"
        alternative = f"{action} costs less than {margin:g}"
    return HypothesisTest(
        title,
        null,
        alternative,
        float(statistic),
        float(pvalue),
        float(risk.effect),
        grouping,
        risk,
        "two-sided" if margin is None else "smaller",
        loss,
        notes=reasons(risk),
        strongest=strongest or None,
    )
