"""The inputs of the cabin thesis's deep networks: the signal at 4410 Hz, and its spectrogram (7.1.1)."""

import numpy as np
import soxr

from dinwatch.core.features.frames import framed
from dinwatch.core.units import SAMPLE_RATE_HZ, WINDOW_S, Floats, level_db

NAME = "cabin-1"

_RATE_HZ = 4410
_STEPS, _SIDE = 98, 227
_LENGTH, _HOP = 2 * (_SIDE - 1), 154  # which give the picture's size without resizing it
_WINDOW = np.hanning(_LENGTH).astype(np.float32)
# The same for every picture: one that is scaled to its own brightest point has lost its level.
_BLACK_DB, _WHITE_DB = 10, 110

SHAPES: dict[str, tuple[int, ...]] = {
    "waveform": (_STEPS, _RATE_HZ * WINDOW_S // _STEPS),
    "spectrogram": (_SIDE, _SIDE),
}


def features(pressure_pa: Floats) -> dict[str, Floats]:
    """A sound shorter than a window is repeated to fill it."""
    slow_pa = soxr.resample(np.asarray(pressure_pa, np.float32), SAMPLE_RATE_HZ, _RATE_HZ)
    slow_pa = np.resize(slow_pa, _RATE_HZ * WINDOW_S)
    amplitude = np.abs(np.fft.rfft(framed(slow_pa, _LENGTH, _HOP) * _WINDOW)) * np.sqrt(2) / _WINDOW.sum()
    brightness = np.maximum(level_db(amplitude**2) - _BLACK_DB, 0) / (_WHITE_DB - _BLACK_DB)
    return {"waveform": slow_pa.reshape(SHAPES["waveform"]), "spectrogram": brightness.astype(np.float32)}
