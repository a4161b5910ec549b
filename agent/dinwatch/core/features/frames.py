"""Overlapping frames of a signal."""

import numpy as np

from dinwatch.core.units import Floats


def framed(signal: Floats, length: int, hop: int) -> Floats:
    """(frame, sample), without copying. Only whole frames."""
    return np.lib.stride_tricks.sliding_window_view(signal, length)[::hop]


def repeated(frames: Floats, count: int) -> Floats:
    """The first `count`, starting again where there are too few."""
    return frames.take(np.arange(count), axis=0, mode="wrap")
