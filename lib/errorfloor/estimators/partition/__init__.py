"""Györfi and Walk's (2015) estimator."""

from errorfloor.estimators.partition.fit import PartitionEstimate, fit_partition, floor_from_sums

__all__ = ["PartitionEstimate", "fit_partition", "floor_from_sums"]
