"""Third-octave powers to core loudness (ISO 532-1, 5.4 and A.4)."""

from typing import Literal

import numpy as np

from dinwatch.core.hearing import iso532_tables as iso
from dinwatch.core.units import REFERENCE_PA, Floats

SoundField = Literal["free", "diffuse"]

LOW_BAND_COUNT = 11
_LOW_LIMITS_PA2 = REFERENCE_PA**2 * 10 ** ((iso.LEVEL_RANGE_DB[:-1, None] - iso.LOW_BAND_WEIGHT_DB[:-1]) / 10)
_LOW_WEIGHTS = 10 ** (iso.LOW_BAND_WEIGHT_DB / 10)


def merge_low_bands(power_pa2: Floats) -> Floats:
    """The 11 bands up to 250 Hz, (band, frame), weighted and summed into three critical bands."""
    level_range = (power_pa2 > _LOW_LIMITS_PA2[:, :, None]).sum(axis=0)
    weighted = power_pa2 * _LOW_WEIGHTS[level_range, np.arange(LOW_BAND_COUNT)[:, None]]
    return np.stack([weighted[:6].sum(axis=0), weighted[6:9].sum(axis=0), weighted[9:].sum(axis=0)])


def core_loudness(critical_band_pa2: Floats, field: SoundField = "free") -> Floats:
    """Sone per Bark in each of the 20 critical bands, (band, frame), in the input's precision."""

    def column(values: Floats) -> Floats:
        return values.astype(critical_band_pa2.dtype)[:, None]

    gain_db = -iso.EAR_LOSS_DB - iso.THRESHOLD_DB + (iso.DIFFUSE_GAIN_DB if field == "diffuse" else 0)
    over_threshold = critical_band_pa2 * column(10 ** (gain_db / 10) / REFERENCE_PA**2)
    core: Floats = over_threshold * column(0.25 * 10 ** (-iso.BANDWIDTH_CORRECTION_DB / 10))
    core += 0.75
    np.sqrt(np.sqrt(core, out=core), out=core)
    core -= 1
    core *= column(0.0635 * 10 ** (0.025 * iso.THRESHOLD_DB))
    core *= (over_threshold > 1) & (core > 0)
    core[0] *= np.minimum(1, 0.4 + 0.32 * np.abs(core[0]) ** 0.2)
    return core
