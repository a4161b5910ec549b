"""Sharpness from specific loudness."""

from typing import Literal

import numpy as np

from dinwatch.core.hearing.formulas import sharpness_weight
from dinwatch.core.units import Floats
from dinwatch_convert.psychoacoustics.loudness import Loudness, StationaryLoudness
from dinwatch_convert.psychoacoustics.masking import BARK


def sharpness(
    of: Loudness | StationaryLoudness, weighting: Literal["din", "bismarck", "aures"] = "din"
) -> Floats:
    """Acum by DIN 45692: one value for a stationary loudness, or one every 2 ms. Silence gives 0."""
    specific = of.specific_sone_per_bark
    total = np.maximum(specific.sum(axis=-1), 1e-12)
    match weighting:
        case "din":
            weighted = specific @ sharpness_weight(BARK)
        case "bismarck":
            emphasis = np.where(BARK > 15, 0.2 * np.exp(0.308 * (BARK - 15)) + 0.8, 1)
            weighted = specific @ (0.11 * BARK * emphasis)
        case "aures":
            sone = total * 0.1
            weighted = specific @ (0.11 * 0.078 * np.exp(0.171 * BARK)) * sone / np.log1p(0.05 * sone)
        case _:
            raise ValueError(f"weighting must be 'din', 'bismarck' or 'aures', got {weighting!r}")
    return np.asarray(weighted / total)
