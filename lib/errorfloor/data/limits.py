"""How much and how little data the package takes."""

MAX_ROWS = 100_000_000
MAX_COLUMNS = 200
MAX_VALUES = 500_000_000
MAX_CLASSES = 50
MAX_LEVELS = 100_000
MIN_GROUPS = 5
MIN_TIME_BLOCKS = 8
# Standard errors need the fourth power of y, which must stay within float64.
MAX_SPREAD = 1e60


def check_size(rows: int, columns: int) -> None:
    """Refuse a table that is too large, before any work is done on it."""
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"There are {columns:,} feature columns, and the limit is {MAX_COLUMNS}. Choose fewer "
            "features, and pass a factor as one column instead of as dummies."
        )
    allowed = min(MAX_ROWS, MAX_VALUES // max(columns, 1))
    if rows > allowed:
        raise ValueError(
            f"There are {rows:,} rows, and the limit with {columns} feature columns is "
            f"{allowed:,}. Use a random sample of the rows."
        )
