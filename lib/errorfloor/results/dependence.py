"""The fits that follow when rows share more noise than the model was told of."""

from dataclasses import replace

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.dependence import Dependence
from errorfloor.core.protocols import rows_needed
from errorfloor.core.sample import Sample
from errorfloor.data.encoding import few_units_notes
from errorfloor.data.labels import Labels
from errorfloor.data.limits import MIN_TIME_BLOCKS
from errorfloor.data.shared_noise import Suspect, suspects, thin_factor
from errorfloor.inference.analysis import Analysis, Method
from errorfloor.inference.figures import Figures, Unseen
from errorfloor.inference.parameters import Parameters

PERSISTENT = 0.2  # the correlation at half a gap, if the gap is three times the noise's memory
GAP_STEP = 4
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
        apart = _with_long_enough_gap(apart)[0]
        new, own = apart.parameters, _unshared_error(apart)
        own *= not suspect.sparse  # rows closer in time than these may share yet more
        if suspect.evident:
            differs = new.floor > min(MATERIAL * seen.reference.floor, MATERIAL**2 * own)
        else:  # replicates or a rough curve look the same, so bias must not explain the rise
            differs = new.floor - new.allowance > MATERIAL * seen.reference.floor
        if differs:
            found[suspect.kind] = _describe(suspect, apart, labels, own)
    if factor := thin_factor(sample):
        others = np.delete(np.arange(sample.x.shape[1]), factor.columns)
        apart = Analysis(replace(sample.columns(others), dependence=factor.dependence), default)
        found[factor.kind] = _describe(factor, apart, labels, None)
    return found


def _describe(suspect: Suspect, apart: Analysis, labels: Labels, own: float | None) -> Unseen:
    names = [labels.columns[j] for j in suspect.columns]
    return Unseen(names, apart.sample.dependence.count, apart.parameters, own)


def _errors(analysis: Analysis) -> Array:
    """The errors of prediction, of shape (n, k)."""
    responses = analysis.sample.responses
    return responses - analysis.reference.predictions.reshape(responses.shape)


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
            # The fit may not have drawn on all that rows share.
            least = (seen.floor - seen.allowance) * min(new.unshared / (seen.floor or 1), 1)
            seen = replace(seen.up_to(new.parameters), allowance=seen.floor - least)
    return seen


def _with_long_enough_gap(analysis: Analysis) -> tuple[Analysis, float]:
    """The fit at a gap over which its errors fade, and the factor by which the gap grew."""
    factor = 1.0
    while (time := analysis.sample.dependence.time) is not None:
        sample, step = analysis.sample, min(GAP_STEP, time.max() / MIN_TIME_BLOCKS * (1 + 1e-6))
        if step < 1.25 or not _errors_persist(analysis):
            break
        while (longer := sample.dependence.with_gap(step)).count < MIN_TIME_BLOCKS and step > 1:
            step /= 1.25  # the times have holes
        if step <= 1:
            break
        analysis = Analysis(replace(sample, dependence=longer), analysis.method)
        factor *= step
    return analysis, factor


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
