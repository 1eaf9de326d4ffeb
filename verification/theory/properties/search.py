"""Run a property on generated examples and say how close they came to breaking it."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from hypothesis import HealthCheck, Phase, given, settings, target
from hypothesis.strategies import SearchStrategy, fixed_dictionaries

from verification.theory.check import example_budget


def search(
    ratio: Callable[..., float],
    examples: int,
    bound: str = "the bound",
    tight: Sequence[dict[str, Any]] = (),
    **inputs: SearchStrategy[Any],
) -> str:
    """`ratio` asserts the inequality and returns its left side over its right.

    Hypothesis is steered towards large ratios. The deep profile tries ten times as many examples.
    The `tight` examples come first, so that catching a near miss is never left to chance.
    """
    ratios = [float(ratio(**example)) for example in tight]

    @settings(
        max_examples=example_budget(examples),
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        phases=[Phase.generate, Phase.target],  # no shrinking: the planted faults fail by design
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(fixed_dictionaries(inputs))
    def holds(example: dict[str, Any]) -> None:
        ratios.append(target(float(ratio(**example))))

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Generating overly large repr")
        holds()
    return f"reaches {max(ratios):.3g} of {bound} in {len(ratios)} examples"
