"""The feature set of the shipped model: estimates of the four sensations, with cues to correct them."""

import numpy as np

from dinwatch.core.features import loudness, modulation
from dinwatch.core.features.filter_bank import CHANNEL_BARK, band_powers
from dinwatch.core.features.pooling import pooled
from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.hearing.iso532_tables import THIRD_OCTAVE_HZ
from dinwatch.core.hearing.modulation import FLUCTUATION_FRAME_S
from dinwatch.core.units import SAMPLE_RATE_HZ, WINDOW_SAMPLES, Floats, level_db
from dinwatch.core.weighting import a_weighting

NAME = "auditory-1"
SHORTEST_S = FLUCTUATION_FRAME_S
SHAPES: dict[str, tuple[int, ...]] = {
    "loudness_estimate": (loudness.BLOCK_COUNT, loudness.STEPS_PER_BLOCK, 2),
    "loudness_cues": (loudness.BLOCK_COUNT, loudness.CUE_COUNT),
    "roughness_estimate": (modulation.ROUGHNESS_FRAMES, len(CHANNEL_BARK)),
    "roughness_cues": (modulation.ROUGHNESS_FRAMES, len(CHANNEL_BARK), modulation.ROUGHNESS_CUE_COUNT),
    "fluctuation_estimate": (modulation.FLUCTUATION_FRAMES, len(CHANNEL_BARK)),
    "fluctuation_cues": (modulation.FLUCTUATION_FRAMES, len(CHANNEL_BARK), modulation.FLUCTUATION_CUE_COUNT),
    "laeq_db": (1,),
    "missing_s": (1,),  # how far the sound falls short of a whole window
}

_A_WEIGHTS = (a_weighting(THIRD_OCTAVE_HZ) ** 2).astype(np.float32)


def features(pressure_pa: Floats, field: SoundField = "free") -> dict[str, Floats]:
    powers = band_powers(pressure_pa)
    envelope_pa = np.sqrt(powers.channels)
    bands_pa2 = np.concatenate(
        [pooled(p, p.shape[1]) for p in (powers.low_third_octaves, powers.third_octaves)]
    )
    mean_square_pa2 = _A_WEIGHTS @ bands_pa2 * WINDOW_SAMPLES / len(pressure_pa)
    arrays = (
        *loudness.loudness_features(powers, field),
        *modulation.roughness_features(envelope_pa, powers.channels),
        *modulation.fluctuation_features(envelope_pa, powers.channels),
        level_db(mean_square_pa2),
        np.array([(WINDOW_SAMPLES - len(pressure_pa)) / SAMPLE_RATE_HZ]),
    )
    return {name: array.astype(np.float32, copy=False) for name, array in zip(SHAPES, arrays, strict=True)}
