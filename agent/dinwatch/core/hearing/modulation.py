"""From the envelopes of auditory channels to roughness and fluctuation strength.

Arrays run (channel, frame, ...). Channels are evenly spaced, and each is compared with those 1 Bark away.
"""

import numpy as np

from dinwatch.core.hearing.curves import FLUCTUATION_WEIGHT_BY_BARK, ROUGHNESS_WEIGHT_BY_BARK
from dinwatch.core.units import Floats

ROUGHNESS_FRAME_S, ROUGHNESS_HOP_S = 0.2, 0.1
FLUCTUATION_FRAME_S, FLUCTUATION_HOP_S = 2.0, 0.2
_FLUCTUATION_RAMP_S = 0.05
_TINY = 1e-18


def roughness_window(length: int) -> Floats:
    return np.blackman(length + 1)[:-1]


def fluctuation_window(length: int, rate_hz: float) -> Floats:
    from_edge_s = (np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5) / rate_hz
    return np.asarray(np.sin(np.pi / 2 * np.minimum(from_edge_s / _FLUCTUATION_RAMP_S, 1)) ** 2)


def depth_and_correlation(filtered: Floats, mean: Floats, apart: int) -> tuple[Floats, Floats]:
    """Modulation depth, and correlation with the channel `apart` higher; 0 where there is no sound.

    The squares along the last axis of `filtered` must sum to the filtered envelope's mean square.
    """
    rms = np.sqrt(np.einsum("cfs,cfs->cf", filtered, filtered))
    cross = np.einsum("cfs,cfs->cf", filtered[:-apart], filtered[apart:])
    return rms / (mean + _TINY), cross / (rms[:-apart] * rms[apart:] + _TINY)


def specific_roughness(depth: Floats, correlation: Floats, centres_bark: Floats) -> Floats:
    """Each channel's share in asper (Daniel and Weber 1997)."""
    apart = len(depth) - len(correlation)
    edge = np.ones_like(correlation[:apart])
    both = np.concatenate([edge, correlation]) * np.concatenate([correlation, edge])
    weight = 0.5 / apart * ROUGHNESS_WEIGHT_BY_BARK(centres_bark)
    return np.asarray(weight[:, None] * (np.minimum(depth, 1) * both) ** 2)


def specific_fluctuation(depth: Floats, correlation: Floats, centres_bark: Floats) -> Floats:
    """Each channel's share in vacil (Osses et al. 2016)."""
    apart = len(depth) - len(correlation)
    below, above = correlation[[apart] * apart], correlation[[-1] * apart]
    both = np.concatenate([below, correlation]) * np.concatenate([correlation, above])
    compressed = np.minimum(np.minimum(depth, 0.7 + 0.3 * (depth - 0.7)), 1)
    weight = 0.498 / apart * FLUCTUATION_WEIGHT_BY_BARK(centres_bark)
    return np.asarray(weight[:, None] * np.sign(both) * (compressed * np.abs(both)) ** 1.7)
