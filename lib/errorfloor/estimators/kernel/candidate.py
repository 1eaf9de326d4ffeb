"""Compare priors by their likelihood, less what searching could gain on noise."""

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.likelihood import Block, evaluate, tail_weight
from errorfloor.estimators.kernel.prior import Prior


class Candidate:
    """A prior, solved on the checking rows."""

    def __init__(self, prior: Prior, sample: Sample) -> None:
        self.block = Block(sample, prior)
        fit = evaluate(prior, [self.block])
        self.prior, self.log_likelihood = fit.prior, fit.log_likelihood
        self.residuals = self.block.alpha / np.linalg.norm(self.block.inverse, axis=1)

    def beats(self, rival: "Candidate") -> bool:
        extra = search_cost(self.prior) - search_cost(rival.prior)
        unevenness = max(tail_weight(self.residuals), tail_weight(rival.residuals))
        return self.log_likelihood - rival.log_likelihood > 0.5 + extra * unevenness

    @property
    def merit(self) -> float:
        """The log likelihood less the gain that chance typically gives, not the most it may."""
        return self.log_likelihood - search_cost(self.prior) / 2

    def predict(self, x: Array) -> Array:
        """The posterior mean."""
        prior, known = self.prior, self.block.coordinates
        weights = prior.weighted_features(self.block.sample.x, known).T @ self.block.alpha
        means = []
        for part in np.array_split(x, -(-len(x) // 500)):
            u = prior.columns.coordinates(part)
            local = (
                prior.local_kernel(prior.metric(u), prior.metric(known), np.float64)
                @ self.block.alpha
            )
            means.append(local + prior.weighted_features(part, u) @ weights)
        return np.concatenate(means)


def search_cost(prior: Prior) -> float:
    """Nats that the choices behind `prior` could gain on pure noise."""
    choice = np.log(len(set(prior.columns.owner.tolist())) + 1) / 2
    costs = {"shared noise": 0.0, "matern": 0.5}
    weights = sum(costs.get(kind, 1.0) for kind, _ in prior.weights)
    weights += choice * len(prior.having("scale").keys() | prior.having("curve").keys())
    weights += 3.0 * len(prior.active_jumps) + 2.0 * len(prior.cuts)
    return weights + 1.4 * _tilts(prior) + 1.8 * _boundary_coefficients(prior)


def learnt_parameters(prior: Prior) -> float:
    placed = len(prior.cuts) + _boundary_coefficients(prior)
    return len(prior.weights) + _tilts(prior) + 2 * placed


def _tilts(prior: Prior) -> int:
    return 0 if prior.directions is None else int(np.count_nonzero(prior.directions))


def _boundary_coefficients(prior: Prior) -> int:
    return sum(boundary.coefficients.size for boundary in prior.boundaries.values())
