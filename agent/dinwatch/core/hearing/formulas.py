"""Closed formulas, written with plain operators so that they also run on tensors inside the model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dinwatch.core.units import Floats

# ISO 532-1, 6.4: total loudness is smoothed by two low-passes, given as (share, time constant in s)
LOUDNESS_SMOOTHING = ((0.47, 0.0035), (0.53, 0.070))


def sharpness_weight(bark: Floats) -> Floats:
    """DIN 45692: sharpness is the mean of this, weighted by specific loudness."""
    return np.asarray(0.11 * bark * np.where(bark > 15.8, 0.15 * np.exp(0.42 * (bark - 15.8)) + 0.85, 1))


def annoyance_terms(
    loudness_sone: Any,
    sharpness_acum: Any,
    roughness_asper: Any,
    fluctuation_vacil: Any,
    log: Callable[[Any], Any] = np.log,
) -> tuple[Any, Any]:
    """Widmann 1992: wS and wFR, where PA = N5 (1 + sqrt(wS² + wFR²)). Loudness must be above 0."""
    excess_acum = sharpness_acum - 1.75
    sharp = 0.25 * (excess_acum + abs(excess_acum)) / 2 * log(loudness_sone + 10) / float(np.log(10))
    modulated = 2.18 * (0.4 * fluctuation_vacil + 0.6 * roughness_asper) / loudness_sone**0.4
    return sharp, modulated
