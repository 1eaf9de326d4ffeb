"""The summary of Shapley shares."""

from errorfloor.core.records import Record
from errorfloor.reporting.document import Cell, Summary, Table
from errorfloor.reporting.wording import assumptions, percent


def shapley_summary(shares: Record) -> Summary:
    """Lay out `ShapleyShares.to_dict`."""
    rows: list[list[Cell]] = [
        [str(row["term"]), row["share"], [row["ci_lower"], row["ci_upper"]]]
        for row in sorted(shares["terms"], key=lambda row: -row["share"])
    ]
    header = ["Term", "Share of R-squared", f"{percent(1 - shares['alpha'])} interval"]
    subsets = f"{shares['subsets']:,} subsets of the terms, each fitted to {shares['nobs']:,} rows"
    reading = (
        "A term's share is what it adds to the best R-squared, on average over all orders of "
        "adding the terms. Terms that stand in for each other split their share, so a term can "
        "have one and still be safe to drop. The shares add up to ErrorFloor's R-squared of "
        f"{shares['rsquared']:.3f}. They come from "
        + (f"all {subsets}." if shares["exact"] else f"{subsets}; the intervals allow for that.")
    )
    return Summary(
        f"Shapley shares of the terms in {shares['response']}",
        [Table(rows, header), reading, assumptions(shares["dependence"])],
    )
