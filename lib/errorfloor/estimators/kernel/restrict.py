"""Carry a prior over to fewer columns, where it has no use for the others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from errorfloor.estimators.kernel.columns import Columns
from errorfloor.estimators.kernel.prior import Boundary, Jump, Patch, Prior

Value = TypeVar("Value")


def restrict(prior: Prior, keep: Sequence[int], width: int) -> Prior | None:
    """`prior` for the columns `keep` of `width`, or None if it must be learnt anew."""
    shared = prior.having("lines") or prior.having("products") or prior.having("bends")
    relevance = prior.relevance(width)
    if shared or any(relevance[j] for j in range(width) if j not in keep):
        return None
    old = prior.columns
    number = {column: place for place, column in enumerate(keep)}
    numeric = [position for position, column in enumerate(old.warps) if column in number]
    position = {before: after for after, before in enumerate(numeric)}

    def renumbered(values: dict[int, Value]) -> dict[int, Value]:
        return {number[column]: value for column, value in values.items() if column in number}

    def moved(jump: Jump | Boundary) -> Jump | Boundary:
        if isinstance(jump, Boundary):
            return replace(jump, positions=tuple(position[p] for p in jump.positions))
        sides = tuple((position[p], threshold, above) for p, threshold, above in jump.sides)
        return Jump(sides, None if jump.slope is None else position[jump.slope])

    columns = Columns(
        renumbered(old.warps),
        renumbered(old.levels),
        renumbered(old.waves),
        *(values[numeric] for values in (old.low, old.high, old.mean, old.deviation)),
    )
    weights = {
        (kind, number[index] if kind in ("scale", "curve") else index): weight
        for (kind, index), weight in prior.without("jump").weights.items()
    }
    restricted = Prior(
        columns,
        weights,
        patches=tuple(Patch(tuple(number[j] for j in p.members), p.size) for p in prior.patches),
        directions=None if prior.directions is None else prior.directions[numeric],
        noise=prior.noise,
    )
    for index, jump in prior.active_jumps.items():
        restricted = restricted.with_jump(moved(jump), prior.weights["jump", index])
    return restricted
