"""The input of the road-noise paper's models: the amplitude spectrum (its section 2.3)."""

import numpy as np

from dinwatch.core.features.frames import framed
from dinwatch.core.units import WINDOW_SAMPLES, Floats

NAME = "spectrum-1"

_LENGTH, _HOP = 512, 256
_BINS = _LENGTH // 2 + 1
# Times the root of the length, which undoes the scaling that keeps numpy's FFT in single precision
_WINDOW = (np.hamming(_LENGTH) * np.sqrt(_LENGTH)).astype(np.float32)

SHAPES: dict[str, tuple[int, ...]] = {
    "amplitude": ((WINDOW_SAMPLES - _LENGTH) // _HOP + 1, _BINS),
    "mean_amplitude": (_BINS,),
}


def features(pressure_pa: Floats) -> dict[str, Floats]:
    """A sound shorter than a window is repeated to fill it."""
    frames = framed(np.resize(pressure_pa, WINDOW_SAMPLES), _LENGTH, _HOP)
    amplitude = np.abs(np.fft.rfft(frames * _WINDOW, norm="ortho")).astype(np.float32, copy=False)
    return {"amplitude": amplitude, "mean_amplitude": amplitude.mean(axis=0)}
