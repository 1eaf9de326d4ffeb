"""What every layer shares: the sample, its dependence, the protocols and the validators."""
