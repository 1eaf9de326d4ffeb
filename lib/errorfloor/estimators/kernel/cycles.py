"""Periods with which the mean repeats along a numeric column."""

from itertools import accumulate, repeat

import numpy as np
from scipy.fft import next_fast_len, rfft

from errorfloor.core.arrays import Array

FEWEST_CYCLES = 8  # slower waves are within reach of the covariance
FEWEST_VALUES = 50
MOST_CYCLES = 2
GRID = 1 << 16
OVERSAMPLING = 4
NEIGHBOURS = 101
FALSE_ALARM = 1e-6


def find_periods(values: Array, residuals: Array) -> list[float]:
    """The periods of the narrow peaks in the periodogram of `residuals` along `values`."""
    distinct = np.unique(values)
    if len(distinct) < FEWEST_VALUES:
        return []
    low, high = distinct[np.rint(np.array([0.002, 0.998]) * (len(distinct) - 1)).astype(np.intp)]
    inside = (low <= values) & (values <= high)
    # On a lattice, such as whole hours, the grid is the lattice itself.
    step = max(np.diff(distinct).min(), (high - low) / min(GRID - 1, 16 * len(values)))
    place = (values[inside] - low) / step
    residuals = residuals[inside]
    periods: list[float] = []
    while len(periods) < MOST_CYCLES and (period := _strongest(place, residuals)):
        periods.append(float(period * step))
        phase = (place / period % 1 * 48 + 0.25).astype(np.intp)
        residuals = residuals - np.bincount(phase, residuals)[phase] / np.bincount(phase)[phase]
    return periods


def _strongest(place: Array, residuals: Array) -> float | None:
    """The period of the highest peak that stands out from the frequencies around it."""
    series = np.bincount(np.rint(place).astype(np.intp), residuals - residuals.mean())
    length = next_fast_len(OVERSAMPLING * len(series), real=True)
    least = np.log((length // 2 + 1) / FALSE_ALARM)
    # In units of the level that noise alone would give, single precision is ample.
    unit = float(np.linalg.norm(residuals)) or 1.0
    power = np.abs(rfft((series / unit).astype(np.float32), length)) ** 2
    if power[FEWEST_CYCLES * OVERSAMPLING :].max(initial=0) <= least:
        return None
    from scipy.ndimage import median_filter  # slow to import, and seldom needed

    # Steps and trends raise whole bands of frequencies, and with them the local median.
    local = median_filter(power[::OVERSAMPLING], NEIGHBOURS, mode="mirror") / np.log(2)
    power[power <= np.maximum(local, 1).repeat(OVERSAMPLING)[: len(power)] * least] = 0
    power[: FEWEST_CYCLES * OVERSAMPLING] = 0
    if not power.any():
        return None
    frequencies = (power.argmax() + np.linspace(-1, 1, 81)) / length
    first, turn = np.exp(2j * np.pi * np.outer([frequencies[0], np.diff(frequencies)[0]], place))
    waves = accumulate(repeat(turn, len(frequencies) - 1), np.multiply, initial=first * residuals)
    amplitudes = [abs(wave.sum()) for wave in waves]
    period = 1 / frequencies[np.argmax(amplitudes)]
    drift = abs(1 / period - 1 / round(period)) * len(series)  # in cycles, over the whole range
    return float(round(period) if drift < 0.1 else period)
