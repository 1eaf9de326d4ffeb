"""Test that many scores all have mean zero, by flipping the signs of independent units."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from scipy.special import ndtri

from errorfloor.core.arrays import Array, IntArray, inverse
from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.inference.coordinates import single
from errorfloor.inference.probes import Probe, View

DRAWS = 1000
FIRST_DRAWS, FAR_FROM_SMALL = 200, 0.25  # so many suffice for a p-value above this
TAIL = 0.02  # below this the draws are too few, and the harmonic mean's own tail takes over
SETTLED = 12.0  # below exp(-12), the harmonic mean is its own p-value and needs no draws
MIN_ENERGY = 0.01  # of a probe's direction; with less left, misfit would outweigh noise
FEW_ROWS = 4.0  # times the kurtosis of the residuals
UNITS = 1000
WEIGHT_SKEW = 20.0
MOST_CLASSES = 8
UNRESOLVED = 6.0  # over the cube root of the rows: the share of a drift that may be left as bias
LEVEL = 0.05  # at which the allowance for a random bias is exact
MOST_STEPS = 10
CACHED_ROWS = 200  # of a table of probes, that are worked on at once


def units(dependence: Dependence, order: IntArray) -> IntArray:
    """For each row its independent unit, of at most `UNITS`. `order` is a shuffle of the rows.

    A unit holds whole clusters, and a series is cut into runs of three gaps or more. The result
    has a column for each margin, so a panel's variance is the sum of both, which errs high.
    """
    place, most = inverse(order), UNITS // len(dependence.margins)

    def deal(margin: Dependence) -> IntArray:
        if margin.cluster is None:
            return place % most
        if margin.time is None:  # numbered as they come, since their labels are arbitrary
            return np.asarray(pd.factorize(margin.cluster[order])[0][place] % most)
        run = np.unique(margin.cluster // 3, return_inverse=True)[1]
        return run // -(-(int(run.max()) + 1) // most)

    return np.column_stack([k * most + deal(each) for k, each in enumerate(dependence.margins)])


def weighting_inflation(sample: Sample) -> float:
    """A factor on the scores' variance, for the skew that unequal weights give to few units."""
    if sample.weights is None:
        return 1.0
    even, uneven = (
        np.sum(sample.dependence.totals(w / w.sum()) ** 2) for w in (np.ones(len(sample)), sample.w)
    )
    return 1 + WEIGHT_SKEW * max(float(uneven - even), 0.0)


def fewer_classes(values: Array) -> Array:
    """`values` with the classes on its last axis added up, in turn, into `MOST_CLASSES` or less."""
    count = values.shape[-1]
    if count <= MOST_CLASSES:
        return values
    return values @ np.eye(MOST_CLASSES)[np.arange(count) % MOST_CLASSES]


def drift_sums(crude: Array, rough: Array, contrasts: Array, residuals: Array) -> Array:
    """The sum and the sum of squares, over the rows, of `crude * rough - contrasts * residuals`."""
    sums = np.zeros((2, crude.shape[1]))
    for start in range(0, len(crude), CACHED_ROWS):
        rows = slice(start, start + CACHED_ROWS)
        drift = np.ascontiguousarray(crude[rows] * rough[rows, None])
        drift -= contrasts[rows] * residuals[rows, None]
        ones = np.ones(len(drift), drift.dtype)
        sums[0] += ones @ drift
        sums[1] += ones @ np.square(drift, out=drift)
    return sums


class Scores:
    """The scores of some probes for one response, over part of a sample. Parts add up.

    Parameters
    ----------
    weights : ndarray, shape (rows, functions)
        The weight of each row's noise in each score.
    total : ndarray
        The scores.
    unit : ndarray
        What `units` gives for these rows.
    drift : ndarray, shape (2, functions), optional
        The `drift_sums`: by how much cruder fits would raise the scores, and its variance.
    """

    def __init__(
        self,
        probes: Sequence[Probe],
        weights: Array,
        total: Array,
        residuals: Array,
        unit: IntArray,
        drift: Array | None = None,
    ) -> None:
        self.probes = [(probe.views, probe.columns) for probe in probes]
        ends = np.cumsum([0] + [probe.values.shape[1] for probe in probes])
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.grams = _diagonal_blocks(weights, self.spans)
        squares = residuals**2
        self.moments = np.array([len(residuals), squares.sum(), squares @ squares])
        # The scores, their drift, and the variance of that.
        self.sums = np.zeros((3, len(total)))
        self.sums[0] = total
        if drift is not None:
            self.sums[1:] = drift
        (n, margins), entries = unit.shape, single(residuals).repeat(unit.shape[1])
        summing = csc_array((entries, unit.ravel(), margins * np.arange(n + 1)), (UNITS, n))
        self.terms = summing @ _by_rows(weights)

    def __add__(self, other: "Scores") -> "Scores":
        both = object.__new__(Scores)
        both.probes, both.spans = self.probes, self.spans
        both.grams = [a + b for a, b in zip(self.grams, other.grams, strict=True)]
        both.moments, both.sums = self.moments + other.moments, self.sums + other.sums
        both.terms = self.terms + other.terms
        return both


def _by_rows(values: Array) -> Array:
    """With contiguous rows. Copying a few at a time keeps them in the cache."""
    if values.flags.c_contiguous:
        return single(values)
    copy = single(np.empty(values.shape, np.float32))
    for start in range(0, len(values), CACHED_ROWS):
        copy[start : start + CACHED_ROWS] = np.asfortranarray(values[start : start + CACHED_ROWS])
    return copy


def _diagonal_blocks(weights: Array, spans: list[slice]) -> list[Array]:
    """Those of weights'weights. Narrow neighbours share a product, to save passes over the rows."""
    blocks: list[Array] = []
    for _, neighbours in groupby(spans, lambda span: (span.start // 24, (span.stop - 1) // 24)):
        run = list(neighbours)
        part, edges = weights[:, run[0].start : run[-1].stop], [0]
        gram = (part.T @ part).astype(float)
        edges += [span.stop - run[0].start for span in run]
        blocks += [gram[a:b, a:b] for a, b in pairwise(edges)]
    return blocks


class Outcome(NamedTuple):
    """The log p-value, and the kind of effect that scored highest."""

    log_pvalue: float = 0.0
    strongest: str = "none"
    share: float = 0.0  # of the level, when several outcomes are pooled
    column: int | None = None  # if it tests that one alone


def pooled(outcomes: Sequence[Outcome]) -> Outcome:
    """The harmonic mean of some p-values, weighted by their shares (Wilson 2019)."""
    outcomes = [outcome for outcome in outcomes if outcome.share]
    if not outcomes:
        return Outcome()
    share = sum(outcome.share for outcome in outcomes)
    evidence = [np.log(outcome.share / share) - outcome.log_pvalue for outcome in outcomes]
    log_pvalue = -float(np.logaddexp.reduce(evidence))
    return Outcome(log_pvalue, outcomes[np.argmax(evidence)].strongest, share)


def log_odds(z: Array, skew: Array) -> Array:
    """About minus the log of the chance above `z`, for a standardised gamma law of that skew."""
    above = np.maximum(z, 0)
    rise = above * (skew / 2)
    return (rise - np.log(1 + rise)) * (4 / skew**2) + np.log(1.5 + 2.5 * above) + (z - above) / 2


class Forms:
    """The quadratic forms of one view of like probes, with their moments under flips of signs.

    A form is the sum of squares that some functions explain, as in the numerator of an F test.
    """

    def __init__(
        self, responses: Sequence[Scores], terms: Array, places: list[int], view: View
    ) -> None:
        self.kind, first = view.kind, responses[0]
        self.functions = np.add.outer(
            [first.spans[k].start for k in places], np.arange(len(first.grams[places[0]]))
        )
        self.maps = np.stack([_whitener(scores, places, view.tests) for scores in responses])
        self.columns = [first.probes[k][1] for k in places for _ in range(self.maps.shape[2])]
        self.df = np.any(self.maps, axis=4).sum(axis=(0, 3)).ravel()
        self.terms = self.whiten(terms)
        squares = np.einsum("tsu,tsu->tu", self.terms, self.terms)
        spread = self.terms @ self.terms.mT
        leverage = np.einsum("tsu,tsu->tu", spread @ self.terms, self.terms)
        self.mean, fourth = squares.sum(axis=1) + 1e-6, np.vecdot(squares, squares)
        # Products of a unit with itself do not change under a flip.
        self.sd = np.sqrt(2 * (np.sum(spread**2, axis=(1, 2)) - 0.9 * fourth) + 1e-12)
        third = np.sum(spread @ spread * spread, axis=(1, 2))
        third -= np.vecdot(squares, 3 * leverage - 2 * squares**2)
        self.skew = np.clip(8 * third / self.sd**3, 0.1, 2.83)
        # A probe that rests on few rows may meet only small residuals there, as when a rare flag
        # meets a rare event. Its variance is then not trusted to fall far below the pooled one.
        rows, second, fourths = np.transpose([scores.moments for scores in responses])
        few = FEW_ROWS * np.max(rows * fourths / second**2)
        least = self.df * few / (few + self.mean**2 / (fourth + 1e-12))
        self.shrink = np.sqrt(self.mean / np.maximum(self.mean, least))
        # The sum of squares that the drift has by chance.
        drifts = sum(scores.sums[2, self.functions].sum(axis=1) for scores in responses)
        own = np.einsum("rfu,rfu->f", terms, terms)[self.functions].sum(axis=1) + 1e-12
        self.chance = self.mean * np.repeat(drifts / own, self.maps.shape[2])

    def whiten(self, scores: Array) -> Array:
        """From (responses, functions, draws) to (tests, size, draws), at unit pooled variance."""
        count, probes, tests, size, width = self.maps.shape
        maps, scores = self.maps.reshape(count, probes, -1, width), scores[:, self.functions]
        whitened = (maps * scores if width == 1 else maps @ scores).reshape(
            count, probes * tests, size, -1
        )
        return whitened.transpose(1, 0, 2, 3).reshape(probes * tests, count * size, -1)

    def evidence(self, whitened: Array) -> Array:
        """About minus the log p-value, of shape (draws, tests)."""
        forms = np.einsum("tsd,tsd->td", whitened, whitened).T
        return log_odds((forms - self.mean) / self.sd, self.skew)

    def observed(self, sums: Array, unresolved: float, allowance: float) -> Array:
        """The evidence of the scores, less the bias that their drift may signal.

        Where closer fits to the kept columns took much out of a score, they have left some in.
        """
        score, drift = np.moveaxis(self.whiten(sums), 2, 0)
        length = np.linalg.norm(score, axis=1) + 1e-30
        raised = np.minimum(np.vecdot(score, drift) / length, 0)  # that part is no sign of bias
        bias = unresolved * np.sqrt((np.vecdot(drift, drift) - raised**2 - self.chance).clip(0))
        bias += allowance * np.sqrt(self.mean / self.df.clip(1))
        kept = np.maximum(1 - bias / length, 0) * self.shrink
        return self.evidence((score * kept[:, None])[..., None])[0]


def _whitener(scores: Scores, places: list[int], tests: Array | None) -> Array:
    """Of shape (probes, tests, size, functions). Directions with too little energy get zeros."""
    grams, (rows, noise, _) = np.array([scores.grams[k] for k in places]), scores.moments
    turned = np.eye(grams.shape[1])[None] if tests is None else tests.transpose(1, 2, 0)
    energy, axes = np.linalg.eigh(turned @ grams[:, None] @ turned.mT)
    scale = np.where(energy > MIN_ENERGY * rows, energy * noise / rows, np.inf) ** -0.5
    return np.asarray(scale[..., None] * axes.mT @ turned, np.float32)


class ScoreTest:
    """Tests the scores of all responses together, with their variance times `inflation`.

    `bias` is the likely size of the scores' bias in any one direction, in standard deviations.
    The weighted harmonic mean of the forms' p-values is calibrated on fixed flips of the signs.
    Scores that were summed over `pieces` have the bias of one.
    """

    def __init__(
        self,
        responses: Sequence[Scores],
        shares: dict[str, float],
        inflation: float = 1.0,
        bias: float = 0.0,
        pieces: int = 1,
    ) -> None:
        self.forms: list[Forms] = []
        responses = [scores for scores in responses if scores.moments[1] > 1e-12]
        if not (responses and any(scores.terms.any() for scores in responses)):
            return
        used = np.any([scores.terms.any(axis=1) for scores in responses], axis=0)
        self.terms = np.ascontiguousarray([scores.terms[used].T for scores in responses])
        alike: dict[tuple[str, int], tuple[list[int], View]] = {}
        for place, (views, _) in enumerate(responses[0].probes):
            width = len(responses[0].grams[place])
            for view in views:
                alike.setdefault((view.kind, width), ([], view))[0].append(place)
        every = (Forms(responses, self.terms, *group) for group in alike.values())
        self.forms = [forms for forms in every if forms.df.any()]
        counts: Counter[str] = Counter()
        for forms in self.forms:
            counts[forms.kind] += int(np.count_nonzero(forms.df))
        self.share = sum(shares[kind] for kind in counts)
        self.weights = [
            (f.df > 0) * shares[f.kind] / self.share / counts[f.kind] for f in self.forms
        ]
        self.sums = np.stack([scores.sums[:2].T for scores in responses]) / np.sqrt(inflation)
        self.widening = np.hypot(1, bias) - 1
        self.unresolved = min(UNRESOLVED / np.cbrt(responses[0].moments[0] / pieces), 1)
        self.evidence = self._evidence(self.sums)

    def _evidence(self, sums: Array) -> list[Array]:
        """The log of weight / p for each test."""
        pairs = zip(self.forms, self.weights, strict=True)
        found = []
        for forms, w in pairs:
            # As much as the critical value of one score would rise, were the bias random.
            allowance = -ndtri(LEVEL / 2 * w.max()) * self.widening if w.any() else 0.0
            found.append(forms.observed(sums, self.unresolved, allowance) + np.log(w + 1e-300))
        return found

    def outcome(self) -> Outcome:
        if not self.forms:
            return Outcome()
        combined = float(np.logaddexp.reduce(np.concatenate(self.evidence)))
        strongest = self.forms[int(np.argmax([found.max() for found in self.evidence]))].kind
        if combined > SETTLED:
            return Outcome(-combined, strongest, self.share)
        null = self._null(slice(FIRST_DRAWS))
        if np.mean(null >= combined) <= FAR_FROM_SMALL:
            null = np.append(null, self._null(slice(FIRST_DRAWS, None)))
        return Outcome(_calibrated(combined, null), strongest, self.share)

    def each_of(self, columns: Collection[int]) -> list[Outcome]:
        """For each of `columns`, the harmonic mean of the tests that hold no other of them."""
        if not self.forms:
            return []
        held = [[j for j in own if j in columns] for forms in self.forms for own in forms.columns]
        owner = np.array([own[0] if len(set(own)) == 1 else -1 for own in held])
        evidence, weights = np.concatenate(self.evidence), np.concatenate(self.weights)
        return [
            Outcome(np.log(w) - np.logaddexp.reduce(evidence[owner == j]), "", w * self.share, j)
            for j in columns
            if (w := weights[owner == j].sum())
        ]

    def _null(self, draws: slice) -> Array:
        """The combined evidence under some of the flips."""
        flipped = self.terms @ _signs()[: self.terms.shape[2], draws]
        null = sum(
            np.exp(forms.evidence(forms.whiten(flipped)).clip(-50, 50)) @ w.astype(np.float32)
            for forms, w in zip(self.forms, self.weights, strict=True)
        )
        return np.asarray(np.log(null))

    def columns(self) -> tuple[int, ...]:
        """The columns of the best test, then of the best without that, while any is clear."""
        tests = [(f, k) for f in self.forms for k in range(len(f.df))]
        named = np.array([bool(forms.columns[k]) for forms, k in tests])
        if not named.any():
            return ()
        columns: list[int] = []
        sums, evidence = self.sums.copy(), np.where(named, np.inf, -np.inf)
        for _ in range(MOST_STEPS):
            evidence = np.minimum(evidence, np.concatenate(self._evidence(sums)))
            forms, k = tests[int(evidence.argmax())]
            if evidence.max() < np.log(100 if columns else 5):
                break
            columns += forms.columns[k]
            own = forms.terms[k] - forms.terms[k].mean(axis=1, keepdims=True)
            sums[..., 0] -= self.terms @ np.linalg.lstsq(own, forms.whiten(sums)[k, :, 0], 1e-3)[0]
        return tuple(dict.fromkeys(columns))


@lru_cache(maxsize=1)
def _signs() -> Any:
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (UNITS, DRAWS))


def _calibrated(combined: float, null: Array) -> float:
    """The log p-value. Far out it is the harmonic mean itself, and never less than that."""
    edge = np.quantile(null, 1 - TAIL)
    if combined <= edge + 1e-4:
        return float(np.log((1 + np.count_nonzero(null >= combined - 1e-4)) / (1 + len(null))))
    settling = max(-np.log(TAIL) - edge, 0.0) * (1 - np.exp(edge - combined))
    return float(np.log(TAIL) + min(edge - combined + settling, 0.0))
