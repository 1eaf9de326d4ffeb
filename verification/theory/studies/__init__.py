"""Simulation studies, each with checks, a table and a figure."""
