"""Estimators of L* = E Var(Y | X). Arrays in, arrays out."""
