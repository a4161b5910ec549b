"""The sample rate, the window and decibels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]

SAMPLE_RATE_HZ = 48_000
WINDOW_S = 8
WINDOW_SAMPLES = WINDOW_S * SAMPLE_RATE_HZ
REFERENCE_PA = 20e-6  # IEC 61672-1, 3.2


def level_db(mean_square_pa2: ArrayLike) -> Floats:
    """Sound pressure level; silence gives about -200 dB rather than minus infinity."""
    return np.asarray(10 * np.log10(np.maximum(mean_square_pa2, 1e-30) / REFERENCE_PA**2))


def rms_pa(db_spl: ArrayLike) -> Floats:
    return np.asarray(REFERENCE_PA * 10 ** (np.asarray(db_spl) / 20))


def pa_per_unit(full_scale_db: ArrayLike) -> Floats:
    """Pascals for a sample of 1, given the level of a full-scale sine."""
    return np.asarray(np.sqrt(2) * rms_pa(full_scale_db))


def exceeded(values: ArrayLike, percent: int = 5) -> float:
    """The value exceeded `percent` % of the time, as the ISO 532-1 program takes it."""
    ordered = np.sort(values, axis=None)
    above = (100 - percent) * len(ordered) // 100
    return float(ordered[max(above - 1, 0)] + ordered[above]) / 2
