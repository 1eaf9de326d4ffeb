"""From what users pass in to a validated `Sample` and its labels."""
