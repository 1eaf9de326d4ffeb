"""Inequalities, checked on examples that hypothesis generates."""
