"""Standard errors, intervals, tests and selection. Arrays in, numbers out."""
