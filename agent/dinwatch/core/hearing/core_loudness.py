"""Third-octave powers to core loudness (ISO 532-1, 5.4 and A.4)."""

from functools import cache
from typing import Literal

import numpy as np

from dinwatch.core.hearing import iso532_tables as iso
from dinwatch.core.units import REFERENCE_PA, Floats

SoundField = Literal["free", "diffuse"]

LOW_BAND_COUNT = 11
_LOW_LIMITS_PA2 = REFERENCE_PA**2 * 10 ** ((iso.LEVEL_RANGE_DB[:-1, None] - iso.LOW_BAND_WEIGHT_DB[:-1]) / 10)
_LOW_WEIGHTS = 10 ** (iso.LOW_BAND_WEIGHT_DB / 10)
_LOW_BANDS = np.arange(LOW_BAND_COUNT, dtype=np.uint8)[:, None]
_LOW_GROUPS = np.repeat(np.eye(3), [6, 3, 2], axis=1)


def merge_low_bands(power_pa2: Floats) -> Floats:
    """The 11 bands up to 250 Hz, (band, frame), weighted and summed into three critical bands."""
    precision = power_pa2.dtype
    level_range = (power_pa2 > _LOW_LIMITS_PA2.astype(precision)[:, :, None]).sum(axis=0, dtype=np.uint8)
    weights = _LOW_WEIGHTS.astype(precision).take(level_range * LOW_BAND_COUNT + _LOW_BANDS)
    return np.asarray(_LOW_GROUPS.astype(precision) @ (power_pa2 * weights))


@cache
def _constants(field: SoundField) -> Floats:
    """The standard's k ((0.75 + 0.25 x)^0.25 - 1), rearranged to scale (power + offset)^0.25 - k."""
    gain_db = -iso.EAR_LOSS_DB - iso.THRESHOLD_DB + (iso.DIFFUSE_GAIN_DB if field == "diffuse" else 0)
    threshold_pa2 = REFERENCE_PA**2 * 10 ** (-gain_db / 10)
    unit_pa2 = threshold_pa2 * 10 ** (iso.BANDWIDTH_CORRECTION_DB / 10)  # where x is 1
    k = 0.0635 * 10 ** (0.025 * iso.THRESHOLD_DB)
    audible_pa2 = np.maximum(threshold_pa2, unit_pa2 * (1 + 1e-5))
    return np.stack([3 * unit_pa2, k / (4 * unit_pa2) ** 0.25, k, audible_pa2])[:, :, None]


def core_loudness(critical_band_pa2: Floats, field: SoundField = "free") -> Floats:
    """Sone per Bark in each of the 20 critical bands, (band, frame), in the input's precision."""
    offset_pa2, scale, k, audible_pa2 = _constants(field).astype(critical_band_pa2.dtype)
    core: Floats = critical_band_pa2 + offset_pa2
    np.sqrt(np.sqrt(core, out=core), out=core)
    core *= scale
    core -= k
    np.copyto(core, 0, where=critical_band_pa2 <= audible_pa2)
    core[0] *= np.minimum(1, 0.4 + 0.32 * core[0] ** 0.2)
    return core
