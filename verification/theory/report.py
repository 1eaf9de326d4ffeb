"""Run every check in the deep profile and write the theory report."""

from dataclasses import dataclass
from pathlib import Path

from verification.theory.catalogue import CHECKS, STATEMENTS, STUDIES
from verification.theory.check import FALSE_ALARM, VACUOUS_FROM, Check, Fault, deep_profile
from verification.theory.studies.presentation import markdown_table

REPORTS = Path(__file__).resolve().parents[2] / "reports"

KINDS = f"""\
| Kind of check | What it establishes |
| --- | --- |
| symbolic, all n | A proof of that step by sympy, for every size or parameter value. |
| exact, cases | Symbolic or rational arithmetic, on the cases named only. |
| numerical, cases | Floating point, on the cases named only. |
| generated | Examples from hypothesis, steered towards the tightest. |
| generated, exact law | The same, against the inverted transform of the Gaussian form. |
| generated, enumerated | The same, against the sum over every sample of a discrete noise. |
| simulation | A seeded study at level {FALSE_ALARM:g}. A flagged law gets one rerun, as noted. |

No theorem is machine-proved from end to end: sympy proves steps, and the rest is evidence.
Equations that only define a symbol, quote a textbook or mark a step inside a proof have no row
of their own."""

SLACK = f"""\
Each inequality is made stronger by a factor until its check fails. A factor of 1 means that some
case attains it. The planted factor, just beyond that, is rejected in every test run. From a factor
of {VACUOUS_FROM} on, no case comes near the bound: the check rules out a gross error only, and the
bound is **not counted as confirmed**. It then rests on its proof."""


@dataclass(frozen=True)
class Outcome:
    check: Check
    holds: bool
    note: str
    caught: list[tuple[Fault, bool]]
    slack: list[tuple[Fault, float]]

    @property
    def vacuous(self) -> bool:
        return any(factor >= VACUOUS_FROM for _, factor in self.slack)

    @property
    def confirmed(self) -> bool:
        return self.sound and not self.vacuous

    @property
    def sound(self) -> bool:
        return self.holds and all(caught for _, caught in self.caught)


def examine(check: Check) -> Outcome:
    try:
        holds, note = True, check.run() or ""
    except AssertionError:
        holds, note = False, ""
    caught = [(fault, check.catches(fault)) for fault in check.faults]
    slack = [(f, check.slack(f)) for f, rejected in caught if holds and rejected and f.factor]
    return Outcome(check, holds, note, caught, slack)


def _result_row(result: str, statement: str, outcomes: list[Outcome]) -> list[str]:
    own = [outcome for outcome in outcomes if outcome.check.result == result]
    kinds = dict.fromkeys(outcome.check.kind for outcome in own)
    errata = sorted({f.erratum for o in own for f, caught in o.caught if caught and f.erratum})
    verdict = f"{sum(outcome.confirmed for outcome in own)} of {len(own)} confirm"
    if vacuous := sum(outcome.vacuous for outcome in own):
        verdict += f", {vacuous} vacuous"
    if not own or not all(outcome.sound for outcome in own):
        verdict = f"FAILS: {verdict}"
    return [result, statement, "; ".join(kinds), verdict, ", ".join(map(str, errata))]


def _fault_name(fault: Fault, caught: bool) -> str:
    erratum = f"erratum {fault.erratum}, " if fault.erratum else ""
    factor = f" tightened by {fault.factor:g}" if fault.factor else ""
    place = " (library)" if fault.change else ""
    return erratum + fault.name + factor + place + ("" if caught else " (NOT REJECTED)")


def _check_row(outcome: Outcome) -> list[str]:
    check = outcome.check
    verdict = "FAILS" if not outcome.holds else "vacuous" if outcome.vacuous else "holds"
    verdict += f": {outcome.note}" if outcome.note else ""
    faults = "; ".join(_fault_name(*each) for each in outcome.caught)
    return [check.result, check.claim, check.kind, verdict, faults]


def _slack_table(outcomes: list[Outcome]) -> str:
    rows = [
        (
            each.check.result,
            fault.name,
            factor,
            f"{fault.factor:g}",
            "yes" if factor < VACUOUS_FROM else "no",
        )
        for each in outcomes
        for fault, factor in each.slack
    ]
    return markdown_table(["Result", "Inequality", "Passes up to", "Planted", "Confirmed"], rows)


def render(outcomes: list[Outcome]) -> str:
    caught = [was_caught for outcome in outcomes for _, was_caught in outcome.caught]
    in_library = sum(bool(fault.change) for each in outcomes for fault in each.check.faults)
    parts = [
        "# Theory report",
        "Written by `python -m verification.theory` from a run of every check. "
        f"Of {len(outcomes)} checks, "
        f"{sum(each.confirmed for each in outcomes)} confirm their claim, "
        f"{sum(each.vacuous for each in outcomes)} are vacuous and "
        f"{sum(not each.sound for each in outcomes)} fail. They reject {sum(caught)} of "
        f"{len(caught)} wrong versions. Of those, {in_library} are planted in the library's code, "
        "and the rest alter the statement that is checked. "
        "Results are checked in corrected form; [the manual](../docs/theory.md) lists the errata "
        "by number. The simulations have [their own page](theory_studies.md).",
        KINDS,
    ]
    for paper, statements in STATEMENTS.items():
        header = ["Result", "Statement", "Kinds of check", "Outcome", "Errata that fail as printed"]
        rows = [_result_row(*entry, outcomes) for entry in statements.items()]
        parts += [f"## {paper}", markdown_table(header, rows)]
    order = [result for statements in STATEMENTS.values() for result in statements]
    ordered = sorted(outcomes, key=lambda outcome: order.index(outcome.check.result))
    parts += ["## How far each inequality can be tightened", SLACK, _slack_table(ordered)]
    header = ["Result", "Claim", "Kind", "Outcome", "Wrong versions rejected"]
    parts += ["## Every check", markdown_table(header, map(_check_row, ordered))]
    return "\n\n".join(parts) + "\n"


def write_studies(reports: Path) -> None:
    parts = [
        "# Simulation studies of the theory",
        "Written by `python -m verification.theory`. Verdicts are in [the report](theory.md).",
    ]
    for study in STUDIES:
        section = study.section()
        figure = f"figures/theory_{section.figure_name}.png"
        section.figure.savefig(reports / figure, dpi=110)
        parts += [
            f"## {section.title}",
            section.text,
            section.table,
            f"![{section.title}]({figure})",
        ]
    (reports / "theory_studies.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def main(reports: Path = REPORTS) -> None:
    """Rebuild the reports, then exit with an error if any check failed or missed a fault."""
    (reports / "figures").mkdir(parents=True, exist_ok=True)
    with deep_profile():
        outcomes = [examine(check) for check in CHECKS]
        write_studies(reports)
    (reports / "theory.md").write_text(render(outcomes), encoding="utf-8")
    if failed := [outcome.check.name for outcome in outcomes if not outcome.sound]:
        raise SystemExit(f"These checks failed: {', '.join(failed)}. See {reports / 'theory.md'}.")
