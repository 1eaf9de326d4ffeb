"""The fits that follow when rows share more noise than the model was told of."""

from dataclasses import replace

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array
from errorfloor.core.dependence import Dependence
from errorfloor.core.protocols import rows_needed
from errorfloor.core.sample import Sample
from errorfloor.data.encoding import few_units_notes
from errorfloor.data.labels import Labels
from errorfloor.data.limits import MIN_TIME_BLOCKS
from errorfloor.data.shared_noise import Suspect, serial_share, suspects, thin_factor
from errorfloor.inference.analysis import Analysis, Method
from errorfloor.inference.figures import Figures, Unseen
from errorfloor.inference.parameters import Parameters

PERSISTENT = 0.2  # the correlation at half a gap, if the gap is three times the noise's memory
GAP_STEP = 4
ROUGH = 1.4  # the attained error over the floor, where even the nearest rows leave much unknown
MATERIAL = 1.1  # the ratio of two floors that is worth telling


def check_dependence(
    found: Analysis | Figures, sample: Sample, method: Method, labels: Labels
) -> tuple[Analysis | Figures, Labels, dict[str, Unseen]]:
    """The fit to report and its labels, and any floors for new subjects, periods or levels."""
    grouping, analysis = labels.grouping, found if isinstance(found, Analysis) else None
    if not grouping.default or len(sample) < rows_needed(sample.x.shape[1]):
        return found, labels, {}
    if grouping.gap is None or analysis is None:
        unseen = _unseen_floors(sample, method, labels, analysis)
        if seen := " and ".join(kind for kind in unseen if kind != "levels"):
            labels = replace(labels, grouping=replace(grouping, seen=seen))
        return found, labels, unseen
    analysis, factor = _with_long_enough_gap(analysis)
    if factor > 1:
        dependence, outdated = (
            analysis.sample.dependence,
            few_units_notes(sample.dependence, len(sample)),
        )
        notes = [note for note in labels.notes if note not in outdated]
        grouping = replace(grouping, gap=grouping.gap * factor, count=dependence.count)
        labels = replace(
            labels, grouping=grouping, notes=notes + few_units_notes(dependence, len(sample))
        )
    return analysis, labels, {}


def _unseen_floors(
    sample: Sample, method: Method, labels: Labels, seen: Analysis | None
) -> dict[str, Unseen]:
    """By kind, the floors that differ from that of `seen`, which takes rows for independent."""
    default, found = Method(method.learner, method.n_jobs), {}
    for suspect in suspects(sample):
        seen = seen or Analysis(sample, default)
        apart = Analysis(replace(sample, dependence=suspect.dependence), default)
        if _floors_differ(suspect, seen, apart):
            apart = _with_long_enough_gap(apart)[0]
            # Rows that lie closer in time than these may share all of their noise.
            own = 0.0 if suspect.sparse else _unshared_error(apart)
            found[suspect.kind] = _describe(suspect, apart, labels, own)
    if factor := thin_factor(sample):
        others = np.delete(np.arange(sample.x.shape[1]), factor.columns)
        apart = Analysis(replace(sample.columns(others), dependence=factor.dependence), default)
        found[factor.kind] = _describe(factor, apart, labels, None)
    return found


def _floors_differ(suspect: Suspect, seen: Analysis, apart: Analysis) -> bool:
    """Whether it matters that a row may be predicted from the others of its cluster."""
    new, floor = apart.parameters, seen.reference.floor
    if suspect.evident:  # the first fit need not have drawn on what the rows share
        least = min(floor, MATERIAL * _unshared_error(apart))
        return suspect.sparse or new.floor > MATERIAL * least
    # Replicates and fast curves look alike. Their rise is bias, and neighbours predict them well.
    rough = suspect.kind == "periods" and (seen.parameters.attained or 0) > ROUGH * floor
    return new.floor - (0 if rough else new.allowance) > MATERIAL * floor


def _describe(suspect: Suspect, apart: Analysis, labels: Labels, own: float | None) -> Unseen:
    names = [labels.columns[j] for j in suspect.columns]
    return Unseen(names, apart.sample.dependence.count, apart.parameters, own)


def _errors(analysis: Analysis) -> Array:
    """The errors of prediction, of shape (n, k)."""
    return analysis.sample.errors(analysis.reference.predictions)


def _unshared_error(apart: Analysis) -> float:
    """The mean squared error, less what a row has in common with the next of its cluster."""
    dependence, order = apart.sample.dependence, apart.reference.order
    place = dependence.cluster if dependence.time is None else dependence.time
    assert place is not None
    order = order[np.argsort(place[order], kind="stable")]
    errors = (np.sqrt(apart.sample.w)[:, None] * _errors(apart))[order]
    paired = dependence.same_cluster(order[:-1], order[1:])
    alone = ~(np.append(paired, False) | np.append(False, paired))
    within = np.sum(np.diff(errors, axis=0)[paired] ** 2) / (2 * max(paired.sum(), 1))
    return float(within * (1 - alone.mean()) + np.sum(errors[alone] ** 2) / len(errors))


def holding_both(seen: Parameters, unseen: dict[str, Unseen]) -> Parameters:
    """`seen`, with intervals that also hold the floors for new subjects and periods."""
    for new in unseen.values():
        if new.unshared is not None:
            seen = _down_to(seen.up_to(new.parameters), new.unshared)
    return seen


def _down_to(parameters: Parameters, floor: float) -> Parameters:
    """With the allowance for bias starting from `floor`, if that is lower than the estimate."""
    least = (parameters.floor - parameters.allowance) * min(floor / (parameters.floor or 1), 1)
    return replace(parameters, allowance=parameters.floor - least)


def _with_long_enough_gap(analysis: Analysis) -> tuple[Analysis, float]:
    """The fit at a gap over which its errors fade, and the factor by which the gap grew.

    Where a feature tells the time, errors may also persist because a seasonal mean was missed. So
    they must then be rough to count as noise, and the lower limit allows that they are not.
    """
    time, factor = analysis.sample.dependence.time, 1.0
    if time is None or not _errors_persist(analysis):
        return analysis, factor
    with np.errstate(invalid="ignore", divide="ignore"):
        clock = (pd.DataFrame(analysis.sample.x).corrwith(pd.Series(time)).abs() > 0.9).any()
    period, errors = np.unique(time, return_inverse=True)[1], _errors(analysis)[:, 0]
    lengthen = not clock or serial_share(period, errors) > 0 or period.max() < 100
    while lengthen and (step := _step(analysis.sample.dependence)) > 1:
        longer = replace(analysis.sample, dependence=analysis.sample.dependence.with_gap(step))
        analysis, factor = Analysis(longer, analysis.method), factor * step
        lengthen = _errors_persist(analysis)
    if clock:
        analysis.parameters = _down_to(analysis.parameters, _unshared_error(analysis))
    return analysis, factor


def _step(dependence: Dependence) -> float:
    """The factor by which the gap can grow and leave enough stretches of time; else 1."""
    assert dependence.time is not None
    step = min(GAP_STEP, dependence.time.max() / (MIN_TIME_BLOCKS - 1e-6))
    while step >= 1.25 and dependence.with_gap(step).count < MIN_TIME_BLOCKS:
        step /= 1.25  # the times have holes
    return float(step) if step >= 1.25 else 1.0


def _errors_persist(analysis: Analysis) -> bool:
    """Whether the errors are clearly correlated half a gap apart, or else one period apart."""
    sample = analysis.sample
    assert sample.dependence.time is not None
    errors = _errors(analysis)
    times, period = np.unique(sample.dependence.time, return_inverse=True)
    means = np.array([np.bincount(period, e) for e in errors.T]).T / np.bincount(period)[:, None]
    later = np.searchsorted(times, times + 0.5)
    earlier = np.flatnonzero(later < len(times))
    products = np.sum(means[earlier] * means[later[earlier]], axis=1)
    spread = Dependence.from_time(times[earlier], 1).covariance(products - products.mean())
    large = products.mean() > PERSISTENT * np.sum(errors**2) / len(errors)
    return bool(large and products.sum() > 1.5 * np.sqrt(spread))
