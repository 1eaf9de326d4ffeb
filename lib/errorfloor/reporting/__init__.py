"""Summaries, plots and the HTML page."""
