"""The summary of one fit, and of several side by side."""

from errorfloor.core.records import Record
from errorfloor.reporting.document import Cell, Summary, Table
from errorfloor.reporting.wording import assumptions, gap, listing, number, percent

QUANTITIES = {
    "floor": "Floor (MSE)",
    "rmse": "Floor (RMSE)",
    "rsquared": "Best R-squared",
    "second_moment": "Second moment S*",
}
METRICS = {"error_rate": "Error rate", "log_loss": "Log-loss", "auc": "AUC"}
WIDE = 0.5  # a lower limit below this share of the estimate, or an upper one as far above it
SAMPLING_ONLY = (
    "These intervals hold sampling error only. They ignore smoothing bias, which raises the "
    "estimate, so the true floor may lie below them."
)
UNSEEN = {
    "subjects": (
        "Rows that agree in {} share noise, as those of one subject do.",
        "Settle which you want with groups= (--groups) or independent=True (--independent).",
    ),
    "periods": (
        "Rows that are close in {} share noise, as those of a time series do.",
        "Settle which you want with time= (--time) or independent=True (--independent).",
    ),
    "levels": ("{} has few rows a level.", "The floor's interval is for the levels seen."),
}


def fit_summary(fit: Record) -> Summary:
    """Lay out `FloorResults.to_dict`."""
    level = percent(1 - fit["alpha"])
    header = ["", "Estimate", "Sampling s.e.", "Bias allowance", f"{level} interval"]
    rows: list[list[Cell]] = [
        [label, fit[name], *(fit[key].get(name) for key in ["bse", "bias_allowance", "conf_int"])]
        for name, label in QUANTITIES.items()
    ]
    unit = "Brier" if fit["response_type"] == "classes" else "MSE"
    if unit == "Brier":
        rows = [["Floor (Brier)", *rows[0][1:]], rows[2]]
    if fit["variance"] == 0:
        rows = [row for row in rows if row[0] != QUANTITIES["rsquared"]]
    for kind, new in reversed(fit["unseen"].items()):
        cells = (new[key] for key in ["floor", "bse", "bias_allowance", "conf_int"])
        rows.insert(1, [f"  for new {kind}", *cells])
    if fit["attained"] is not None:
        label = f"Attained ({unit})" if fit["method"] == "ErrorFloor" else "Attained by ErrorFloor"
        rows.insert(1 + len(fit["unseen"]), [label, fit["attained"], None, None, None])
    blocks: list[str | Table] = [
        *_classification(fit),
        f"{meaning(fit)} {reached(fit)}".strip(),
        *unseen_floors(fit),
        Table(rows, header),
        Table(_facts(fit)),
    ]
    if fit["kind"] == "sampling":
        blocks.append(SAMPLING_ONLY)
    if fit["minimax_share"] is not None:
        blocks.append(
            f"With {fit['nobs']:,} independent rows, every estimator of the floor is off by at "
            f"least {100 * fit['minimax_share']:.2g}% on average in the worst case, even if it "
            "knows the mean (minimax lower bound). That is no error bar for this fit."
        )
    blocks += [assumptions(fit["dependence"]), *(f"Note: {note}" for note in fit["notes"])]
    return Summary(f"Error floor of {fit['response']}", blocks)


def _classification(fit: Record) -> list[str | Table]:
    """A sentence on the best accuracy, and the table of the metrics other than the floor."""
    if not fit["metrics"] or fit["variance"] == 0:
        return []
    level, errors = percent(1 - fit["alpha"]), fit["metrics"]["error_rate"]
    best, high, low, attained = (f"{1 - rate:.1%}" for rate in errors.values())
    seen = fit["dependence"].get("seen")
    lead = (
        f"The best possible accuracy in predicting {fit['response']} from these features is about "
        f"{best}{f' for the {seen} seen' if seen else ''} ({level} interval: {low} to {high}). "
        f"Always guessing the commonest class gives {1 - fit['baseline_error_rate']:.1%}, and "
        f"ErrorFloor's own predictor has reached {attained}."
    )
    rows: list[list[Cell]] = [
        [METRICS[name], row["estimate"], [row["ci_lower"], row["ci_upper"]], row["attained"]]
        for name, row in fit["metrics"].items()
        if name in METRICS
    ]
    return [lead, Table(rows, ["", "Best possible", f"{level} interval", "Attained"])]


def is_wide(fit: Record) -> bool:
    """Whether the floor's interval supports no more than an upper limit."""
    low, high = fit["conf_int"]["floor"]
    return bool(high) and (low <= WIDE * fit["floor"] or WIDE * high >= fit["floor"])


def meaning(fit: Record) -> str:
    """The result in one plain sentence."""
    low, high = fit["conf_int"]["floor"]
    if fit["variance"] == 0:
        floor = f"at most {number(high)}" if is_wide(fit) else "0"
        return (
            f"{fit['response']} is constant, so its floor is {floor} and R-squared has no meaning."
        )
    limits = f"at least {number(low)}" if high is None else f"{number(low)} to {number(high)}"
    floor, rsquared = f"about {number(fit['floor'])}", f"about {fit['rsquared']:.3f}"
    if fit["dependence"].get("seen"):
        floor += f" for the {fit['dependence']['seen']} seen"
    elif is_wide(fit):
        # A one-sided interval bounds R-squared on the same side as the floor, so not from below.
        least = fit["conf_int"]["rsquared"][0]
        floor, rsquared = f"at most {number(high)}", f"at least {least:.3f}" if least else rsquared
    return (
        f"The best possible predictor of {fit['response']} from these features has a {_loss(fit)} "
        f"of {floor} ({percent(1 - fit['alpha'])} interval: {limits}), and an R-squared of "
        f"{rsquared}."
    )


def unseen_floors(fit: Record) -> list[str]:
    """A paragraph on each floor for new subjects, periods or levels."""
    paragraphs = []
    for kind, new in fit["unseen"].items():
        columns = listing([repr(name) for name in new["columns"]], 6)
        cause, remedy = UNSEEN[kind]
        both = f"The floor is about {number(fit['floor'])} for rows like those seen, and about "
        both += f"{number(new['floor'])} for new {kind}."
        if kind != "levels" and fit["kind"] == "honest":
            both += " The interval holds both."
        paragraphs.append(f"{cause.format(columns)} {both} {remedy}")
    return paragraphs


def reached(fit: Record) -> str:
    """A sentence that sets the attained error beside the floor, or nothing."""
    if fit["attained"] is None or fit["variance"] == 0:
        return ""
    builder = "this fit" if fit["method"] == "ErrorFloor" else "ErrorFloor, the default estimator,"
    text = f"The predictor that {builder} built has reached {number(fit['attained'])} out of sample"
    if fit["attained"] <= fit["floor"]:
        return f"{text}, which is already as low as the estimate."
    return f"{text}, and {number(fit['floor'])} may be possible."


def _loss(fit: Record) -> str:
    return "Brier score" if fit["response_type"] in ("binary", "classes") else "mean squared error"


def _facts(fit: Record) -> list[list[Cell]]:
    rows = [f"{fit['nobs']:,} used", f"{fit['dropped_missing']:,} dropped for missing values"]
    if fit["kept_missing"]:
        rows.append(f"{fit['kept_missing']:,} kept with missing features")
    if fit["dropped_copies"]:
        rows.append(f"{fit['dropped_copies']:,} dropped as exact copies")
    if fit["kept_copies"]:
        noun = "copy" if fit["kept_copies"] == 1 else "copies"
        rows.append(f"{fit['kept_copies']:,} exact {noun} kept")
    facts: list[list[Cell]] = [
        ["Method", fit["method"]],
        ["Features", listing(fit["features"]) or "none"],
        ["Rows", ", ".join(rows)],
        ["Variance of y", fit["variance"]],
    ]
    if fit["response_type"] == "classes":
        facts.insert(1, ["Classes", listing(fit["classes"])])
    if weights := fit["weights"]:
        worth = f"the rows count as {weights['effective_rows']:,.0f} of equal weight"
        facts.append(["Weights", f"{weights['name']}; {worth}"])
    dependence = fit["dependence"]
    if dependence["kind"] == "groups":
        facts.append(["Groups", f"{dependence['count']:,}, by {dependence['name']}"])
    elif dependence["kind"] == "panel":
        facts.append(["Groups", f"{dependence['group_count']:,}, by {dependence['groups']}"])
    if dependence["gap"] is not None:
        facts.append(["Time", f"{dependence['name']}, with a gap of {gap(dependence)}"])
    return facts + [[name[:1].upper() + name[1:], text] for name, text in fit["settings"].items()]


def side_by_side(fits: list[Record], names: list[str]) -> Summary:
    """One column a fit."""
    level = percent(1 - fits[0]["alpha"])
    rows: list[list[Cell]] = []
    for name, label in QUANTITIES.items():
        rows.append([label, *(fit[name] for fit in fits)])
        if name == "floor":
            rows.append(["  sampling s.e.", *(fit["bse"][name] for fit in fits)])
            rows.append(["  bias allowance", *(f["bias_allowance"][name] for f in fits)])
        rows.append([f"  {level} interval", *(fit["conf_int"][name] for fit in fits)])
        for kind in UNSEEN if name == "floor" else []:
            floors = [fit["unseen"].get(kind, {}).get("floor") for fit in fits]
            rows += [[f"  for new {kind}", *floors]] * any(floors)
    rows += [
        ["Attained by ErrorFloor", *(fit["attained"] for fit in fits)],
        ["Response", *(fit["response"] for fit in fits)],
        ["Method", *(fit["method"] for fit in fits)],
        ["Features", *(str(len(fit["features"])) for fit in fits)],
        ["Rows used", *(f"{fit['nobs']:,}" for fit in fits)],
        ["Rows dropped", *(f"{f['dropped_missing'] + f['dropped_copies']:,}" for f in fits)],
    ]
    paragraphs = [SAMPLING_ONLY] if fits[0]["kind"] == "sampling" else []
    paragraphs += dict.fromkeys(assumptions(fit["dependence"]) for fit in fits)
    for name, fit in zip(names, fits, strict=True):
        paragraphs += [f"Note on {name}: {note}" for note in fit["notes"]]
    return Summary("Error floors", [Table(rows, ["", *names]), *paragraphs])
