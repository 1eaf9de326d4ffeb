"""What every model says about values and columns of its sample that seem not to be data."""

import numpy as np

from errorfloor.core.errors import Option, OptionError
from errorfloor.core.sample import Sample
from errorfloor.data.artefacts import missing_codes
from errorfloor.data.labels import Labels
from errorfloor.data.leaks import computed_from

MOST_ROWS = 100_000


def sentinel_notes(sample: Sample, labels: Labels, sentinels: str) -> list[str]:
    """A note on each feature with a code for missing. One in the response raises, unless kept.

    A code in a feature marks its rows as a gap would, so the floor is the same.
    """
    if sentinels != "keep" and not sample.classes and (codes := missing_codes(sample.y)):
        words = [f"{code:.15g}" for code in codes]
        raise OptionError(
            f"The response {labels.response!r} is {' or '.join(words)} in "
            f"{np.isin(sample.y, codes).sum():,} of {len(sample):,} rows, far from its other "
            "values. As a number, a code for missing would make the floor too high: ",
            Option("na", [f"{labels.response}={word}" for word in words], "mark it as missing"),
            ", or give ",
            Option("sentinels", "keep"),
            " if it is a true value.",
        )
    x = sample.x[:: len(sample) // MOST_ROWS + 1]
    return [
        f"{name!r} holds {codes[0]:.15g}, far from its other values, and it was used as a number. "
        "If it is a code, mark it as missing."
        for j, name in enumerate(labels.columns)
        if not sample.is_factor[j] and (codes := missing_codes(x[:, j]))
    ]


def leak_notes(sample: Sample, labels: Labels) -> list[str]:
    """A note that names the features from which the response can be worked out, if any."""
    found = computed_from(sample.y, list(sample.x.T), list(sample.is_factor))
    names = ", ".join(repr(labels.columns[j]) for j in found)
    return [
        f"{labels.response!r} can be worked out from {names}. A feature that was computed from "
        "the response makes the floor far too low: leave it out."
    ] * bool(found)
