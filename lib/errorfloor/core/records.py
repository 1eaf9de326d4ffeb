"""Results as plain data, which both `to_dict` and the summaries use."""

import math
from typing import Any

import numpy as np

Record = dict[str, Any]


def plain(value: Any) -> Any:
    """Only what strict JSON holds: an infinite or undefined number becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
