"""The summaries of a test, of the table of terms, and of a selection."""

from errorfloor.core.records import Record
from errorfloor.reporting.document import Cell, Summary, Table
from errorfloor.reporting.wording import PValue, assumptions, listing, number, percent


def hypothesis_summary(test: Record) -> Summary:
    """Lay out `HypothesisTest.to_dict`."""
    level = percent(1 - test["alpha"])
    law = "z" if test["df"] is None else f"chi-square, {test['df']} df"
    facts: list[list[Cell]] = [
        ["Null", test["null"]],
        ["Alternative", test["alternative"]],
        [f"Statistic ({law})", test["statistic"]],
        ["p-value", PValue(test["pvalue"])],
    ]
    if test["mse"] is not None:
        facts += [["Model (MSE)", test["mse"]], ["Floor (MSE)", test["floor"]]]
    if test["effect"] is not None:
        facts.append(["Estimate" if test["loss"] is None else "Effect", test["effect"]])
        facts.append([f"{level} interval", test["conf_int"]])
    paragraphs = list(test["notes"])
    if test["loss"] is not None:
        facts.append(["In R-squared", test["rsquared_lost"]])
        facts.append([f"{level} interval", test["rsquared_conf_int"]])
        if test["strongest"] and test["pvalue"] < test["alpha"]:
            facts.append(["Strongest signal", test["strongest"]])
        paragraphs.insert(0, verdict(test))
    return Summary(test["title"], [Table(facts), *paragraphs, assumptions(test["dependence"])])


def tests_side_by_side(tests: list[Record], names: list[str]) -> Summary:
    """One column a test, without the rows that no test has."""
    limits = f"  {percent(1 - tests[0]['alpha'])} interval"
    labels = {
        "mse": "Model (MSE)",
        "floor": "Floor (MSE)",
        "effect": "Effect" if all(test["loss"] for test in tests) else "Estimate",
        "conf_int": limits,
        "rsquared_lost": "R-squared lost",
        "rsquared_conf_int": limits,
        "statistic": "Statistic",
    }
    rows: list[list[Cell]] = [
        [label, *(test[key] for test in tests)]
        for key, label in labels.items()
        if any(test[key] is not None for test in tests)
    ]
    rows.append(["  law", *("z" if t["df"] is None else f"chi-square({t['df']})" for t in tests)])
    rows.append(["p-value", *(PValue(test["pvalue"]) for test in tests)])
    nulls: dict[str, list[str]] = {}
    notes = []
    for name, test in zip(names, tests, strict=True):
        nulls.setdefault(f"{test['null']}. Alternative: {test['alternative']}.", []).append(name)
        notes += [f"Note on {name}: {note}" for note in test["notes"]]
    paragraphs = [f"Null for {listing(same, len(same))}: {null}" for null, same in nulls.items()]
    paragraphs.append("The p-values are not adjusted for the number of tests.")
    paragraphs += dict.fromkeys(assumptions(test["dependence"]) for test in tests)
    title = "; ".join(dict.fromkeys(test["title"] for test in tests))
    return Summary(title, [Table(rows, ["", *names]), *paragraphs, *notes])


def verdict(test: Record) -> str:
    """What a subset or lack-of-fit test shows, and how large the loss can still be."""
    rejected, subject = test["pvalue"] < test["alpha"], test["loss"][:1].upper() + test["loss"][1:]
    if test["conf_int"][1] == 0 and test["mse"] is None:
        return f"{subject} costs exactly nothing: the other features hold the same information."
    finding = (
        f"At the {percent(test['alpha'])} level, the data {'show' if rejected else 'do not show'} "
        f"that {test['alternative']}."
    )
    if not rejected and test["margin"] is None:
        finding += " That does not prove the loss to be zero."
    if rejected and test["margin"] is None and test["features"]:
        finding += f" The model errs along {listing(test['features'])}."
    high, share = test["conf_int"][1], test["rsquared_conf_int"][1]
    if high is None:
        return f"{finding} The data put no upper limit on the loss."
    return (
        f"{finding} {subject} costs at most {number(high)} in "
        f"mean squared error, or {number(share)} in R-squared (the upper end of the interval)."
    )


def terms_summary(tests: Record) -> Summary:
    """Lay out `TermTests.to_dict`."""
    level = percent(1 - tests["alpha"])
    header = ["Term", "Effect", f"{level} interval", "R-squared lost", "p-value", "Adjusted p"]
    rows = [
        [
            str(row["term"]),
            row["effect"],
            [row["ci_lower"], row["ci_upper"]],
            row["rsquared_lost"],
            PValue(row["pvalue"]),
            PValue(row["pvalue_adjusted"]),
        ]
        for row in tests["terms"]
    ]
    reading = (
        "A term's effect is how much the floor rises when that term alone is dropped. A large "
        "p-value does not show that a term is useless: dropping it costs at most the upper end "
        f"of its interval. The p-values are adjusted by the method {tests['method']!r}; the "
        "intervals are not adjusted."
    )
    notes = [f"Note: {note}" for note in tests["notes"]]
    return Summary(
        f"What each term tells about {tests['response']}",
        [Table(rows, header), *notes, reading, assumptions(tests["dependence"])],
    )


def selection_summary(selection: Record) -> Summary:
    """Lay out `Selection.to_dict`."""
    header = ["Step", "Effect", "p-value", "Terms left"]
    rows = [
        [
            step["action"] if step["term"] is None else f"{step['action']} {step['term']}",
            step["effect"],
            PValue(step["pvalue"]),
            str(step["size"]),
        ]
        for step in selection["path"]
    ]
    kept, dropped = selection["kept"], selection["dropped"]
    facts = [
        ["Kept", listing(kept, len(kept)) or "none"],
        ["Dropped", listing(dropped, len(dropped)) or "none"],
        ["Loss", selection["effect"]],
        [f"{percent(1 - selection['alpha'])} interval", selection["conf_int"]],
    ]
    reading = (
        f"Each step is tested at {selection['threshold']:.3g}: the family-wise level "
        f"{selection['alpha']:g} over the number of terms. The p-values and the interval of the "
        "loss take each subset as fixed in advance, so they describe the search; confirm a "
        "finding on new rows. A dropped term may have an effect too small to detect, or a "
        "stand-in that was kept. Terms that were dropped together share the figures of one test."
    )
    return Summary(
        f"Terms that suffice for {selection['response']}",
        [Table(facts), Table(rows, header), reading, assumptions(selection["dependence"])],
    )
