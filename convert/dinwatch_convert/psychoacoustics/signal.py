"""What every metric takes: one channel of sound pressure in pascals."""

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from dinwatch.core.units import SAMPLE_RATE_HZ, Floats


def prepared(pressure_pa: ArrayLike, sample_rate_hz: float, shortest_s: float) -> Floats:
    """The signal in double precision at 48 kHz, or a ValueError that says what is wrong with it."""
    signal = np.ascontiguousarray(pressure_pa, dtype=np.float64)
    if signal.ndim != 1:
        raise ValueError(f"expected one channel as a 1-D array, got shape {signal.shape}")
    if not 8_000 <= sample_rate_hz <= 768_000:
        raise ValueError(f"sample_rate_hz must be from 8000 to 768000, got {sample_rate_hz}")
    if not np.isfinite(signal).all():
        raise ValueError("the signal holds NaN or infinite samples")
    if sample_rate_hz != SAMPLE_RATE_HZ:
        signal = soxr.resample(signal, sample_rate_hz, SAMPLE_RATE_HZ)
    if len(signal) < round(shortest_s * SAMPLE_RATE_HZ):
        raise ValueError(
            f"this metric needs {shortest_s} s of sound, got {len(signal) / SAMPLE_RATE_HZ:.3g} s"
        )
    return signal


def frame_batches(signal: Floats, length: int, hop: int, batch: int) -> list[Floats]:
    """Views of the whole frames, a few at a time, so that working memory does not grow with the signal."""
    frames = sliding_window_view(signal, length)[::hop]
    return [frames[first : first + batch] for first in range(0, len(frames), batch)]


def frame_centres_s(count: int, length: int, hop: int) -> Floats:
    return (np.arange(count) * hop + length / 2) / SAMPLE_RATE_HZ
