"""Checks of the theory in Spokoiny (2002) and Györfi and Walk (2015), and their report."""
