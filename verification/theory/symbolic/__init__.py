"""Identities, checked with sympy."""
