"""What a fit returns. All refitting, for tests and for curves, starts here."""

from errorfloor.results.floor import FloorResults, summary_col

__all__ = ["FloorResults", "summary_col"]
