"""Tables, figures and verdicts for the reports."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

REPORTS = Path(__file__).parents[2] / "reports"


def table(frame: pd.DataFrame, digits: int = 2) -> str:
    """A Markdown table, with the index as its first columns."""

    def text(value: object) -> str:
        if isinstance(value, float):
            return "" if np.isnan(value) else f"{value:.{digits}f}"
        return str(value)

    flat = frame.reset_index().astype(object)
    rows = [[*flat.columns], ["---"] * len(flat.columns), *flat.to_numpy().tolist()]
    return "\n".join("| " + " | ".join(map(text, row)) + " |" for row in rows)


def figure(drawn: Figure, name: str, caption: str) -> str:
    (REPORTS / "figures").mkdir(exist_ok=True)
    drawn.savefig(REPORTS / "figures" / f"{name}.png", dpi=100)
    return f"![{caption}](figures/{name}.png)"


def write(name: str, *parts: str) -> None:
    (REPORTS / f"{name}.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def flagged(failures: pd.Series, samples: pd.Series, rate: float) -> pd.Series:
    """Cells that fail more often than `rate`, by exact binomial tests at 5% over all cells."""
    return pd.Series(
        stats.binom.sf(failures - 1, samples, rate) < 0.05 / len(samples), samples.index
    )


def names(flags: pd.Series) -> str:
    return ", ".join(map(str, flags.index[flags])) or "none"
