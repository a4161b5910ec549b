"""Exact psychoacoustics of one channel of sound pressure in pascals; see docs/psychoacoustics.md."""

from dinwatch.core.units import exceeded
from dinwatch_convert.psychoacoustics.annoyance import Metrics, metrics, psychoacoustic_annoyance
from dinwatch_convert.psychoacoustics.excitation import CHANNEL_BARK
from dinwatch_convert.psychoacoustics.loudness import (
    Loudness,
    StationaryLoudness,
    loudness,
    loudness_from_levels,
    stationary_loudness,
)
from dinwatch_convert.psychoacoustics.masking import BARK
from dinwatch_convert.psychoacoustics.modulation import (
    Fluctuation,
    Roughness,
    fluctuation_strength,
    roughness,
)
from dinwatch_convert.psychoacoustics.sharpness import sharpness
from dinwatch_convert.psychoacoustics.tonality import Tonality, tonality

__all__ = [
    "BARK",
    "CHANNEL_BARK",
    "Fluctuation",
    "Loudness",
    "Metrics",
    "Roughness",
    "StationaryLoudness",
    "Tonality",
    "exceeded",
    "fluctuation_strength",
    "loudness",
    "loudness_from_levels",
    "metrics",
    "psychoacoustic_annoyance",
    "roughness",
    "sharpness",
    "stationary_loudness",
    "tonality",
]
