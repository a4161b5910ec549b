"""Psychoacoustic annoyance: Zwicker's, and the tonal variants of Di et al. 2016 and More 2010."""

import math
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.hearing.formulas import annoyance_terms
from dinwatch.core.units import SAMPLE_RATE_HZ, exceeded
from dinwatch_convert.psychoacoustics.loudness import loudness
from dinwatch_convert.psychoacoustics.modulation import fluctuation_strength, roughness
from dinwatch_convert.psychoacoustics.sharpness import sharpness
from dinwatch_convert.psychoacoustics.signal import prepared
from dinwatch_convert.psychoacoustics.tonality import tonality


@dataclass(frozen=True)
class Metrics:
    """The annoyance of one channel, and the values exceeded 5 % of the time from which it follows."""

    psychoacoustic_annoyance: float
    loudness_sone: float
    sharpness_acum: float
    roughness_asper: float
    fluctuation_vacil: float
    tonality_tu: float
    psychoacoustic_annoyance_di: float
    psychoacoustic_annoyance_more: float


def psychoacoustic_annoyance(
    loudness_sone: float,
    sharpness_acum: float,
    roughness_asper: float,
    fluctuation_vacil: float,
    tonality_tu: float = 0.0,
    variant: Literal["zwicker", "di", "more"] = "zwicker",
) -> float:
    """Annoyance from its parts. Zwicker's own formula ignores tonality."""
    if loudness_sone < 0:
        raise ValueError(f"loudness_sone cannot be negative, got {loudness_sone}")
    if loudness_sone == 0:
        return 0.0
    sharp, modulated = annoyance_terms(loudness_sone, sharpness_acum, roughness_asper, fluctuation_vacil)
    match variant:
        case "zwicker":
            squares = sharp**2 + modulated**2
        case "di":
            squares = sharp**2 + modulated**2 + (6.41 * tonality_tu / loudness_sone**0.52) ** 2
        case "more":
            tonal = (1 - math.exp(-0.29 * loudness_sone)) * (1 - math.exp(-5.49 * tonality_tu))
            # The sum is negative for smooth, dull, toneless sounds, whose annoyance is then their loudness.
            squares = max(0, -0.16 + 11.48 * sharp**2 + 0.84 * modulated**2 + 1.25 * tonal**2)
        case _:
            raise ValueError(f"variant must be 'zwicker', 'di' or 'more', got {variant!r}")
    return loudness_sone * (1 + math.sqrt(squares))


def metrics(pressure_pa: ArrayLike, sample_rate_hz: float, field: SoundField = "free") -> Metrics:
    """Every metric of one channel, 0.25 s or longer."""
    signal = prepared(pressure_pa, sample_rate_hz, 0.25)
    loud = loudness(signal, SAMPLE_RATE_HZ, field)
    parts = (
        loud.n5_sone,
        exceeded(sharpness(loud)),
        exceeded(roughness(signal, SAMPLE_RATE_HZ).asper),
        exceeded(fluctuation_strength(signal, SAMPLE_RATE_HZ).vacil),
        exceeded(tonality(signal, SAMPLE_RATE_HZ, field).tu),
    )
    return Metrics(
        psychoacoustic_annoyance(*parts),
        *parts,
        psychoacoustic_annoyance(*parts, variant="di"),
        psychoacoustic_annoyance(*parts, variant="more"),
    )
