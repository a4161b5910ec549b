"""Loudness by ISO 532-1, stationary and time-varying."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from dinwatch.core.hearing.core_loudness import LOW_BAND_COUNT, SoundField, core_loudness, merge_low_bands
from dinwatch.core.hearing.formulas import LOUDNESS_SMOOTHING
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats, exceeded, rms_pa
from dinwatch_convert.psychoacoustics import masking
from dinwatch_convert.psychoacoustics.compiled import DENORMAL_GUARD, kernel
from dinwatch_convert.psychoacoustics.signal import prepared
from dinwatch_convert.psychoacoustics.third_octaves import SAMPLES_PER_FRAME, band_power_pa2

_FRAMES_PER_RESULT = 4  # results come every 2 ms (6.4)
_STEP_S = _FRAMES_PER_RESULT * SAMPLES_PER_FRAME / SAMPLE_RATE_HZ


@dataclass(frozen=True)
class StationaryLoudness:
    sone: float
    specific_sone_per_bark: Floats  # at BARK

    @property
    def phon(self) -> float:
        return float(40 + 10 * np.log2(self.sone) if self.sone >= 1 else 40 * (self.sone + 0.0005) ** 0.35)


@dataclass(frozen=True)
class Loudness:
    time_s: Floats
    sone: Floats
    specific_sone_per_bark: Floats  # (time, BARK)

    @property
    def n5_sone(self) -> float:
        return exceeded(self.sone)


def loudness(pressure_pa: ArrayLike, sample_rate_hz: float, field: SoundField = "free") -> Loudness:
    """Time-varying loudness (clause 6), every 2 ms."""
    power_pa2 = band_power_pa2(prepared(pressure_pa, sample_rate_hz, _STEP_S), smoothed=True)
    total, specific = masking.spread(masking.decayed(_core(power_pa2, field)), _FRAMES_PER_RESULT)
    sone = sum(share * _low_passed(total, time_constant_s) for share, time_constant_s in LOUDNESS_SMOOTHING)
    return Loudness(np.arange(len(specific)) * _STEP_S, np.asarray(sone)[::_FRAMES_PER_RESULT], specific)


def stationary_loudness(
    pressure_pa: ArrayLike, sample_rate_hz: float, field: SoundField = "free"
) -> StationaryLoudness:
    """Loudness of a steady sound (clause 5), from each band's mean square over the whole signal."""
    power_pa2 = band_power_pa2(prepared(pressure_pa, sample_rate_hz, _STEP_S), smoothed=False)
    return _stationary(power_pa2.mean(axis=1), field)


def loudness_from_levels(third_octave_db: ArrayLike, field: SoundField = "free") -> StationaryLoudness:
    """Loudness of a steady sound from its 28 third-octave levels, 25 Hz to 12.5 kHz."""
    power_pa2 = rms_pa(third_octave_db) ** 2
    if power_pa2.shape != (28,) or not np.isfinite(power_pa2).all():
        raise ValueError("expected 28 finite third-octave levels, 25 Hz to 12.5 kHz")
    return _stationary(power_pa2, field)


def stationary_patterns(power_pa2: Floats, field: SoundField) -> tuple[Floats, Floats]:
    """Total and specific loudness of each column of third-octave powers."""
    return masking.spread(_core(power_pa2, field), 1)


def _stationary(power_pa2: Floats, field: SoundField) -> StationaryLoudness:
    total, specific = stationary_patterns(power_pa2[:, None], field)
    return StationaryLoudness(float(total[0]), specific[0])


def _core(power_pa2: Floats, field: SoundField) -> Floats:
    if field not in get_args(SoundField):
        raise ValueError(f"field must be 'free' or 'diffuse', got {field!r}")
    power_pa2 = power_pa2 + 1e-12  # the standard's floor
    critical = np.concatenate([merge_low_bands(power_pa2[:LOW_BAND_COUNT]), power_pa2[LOW_BAND_COUNT:]])
    return np.ascontiguousarray(core_loudness(critical, field).T)


@kernel
def _low_passed(sone: Floats, time_constant_s: float) -> Floats:
    """A first-order low-pass at 48 kHz on the linear interpolation of a 2 kHz trace."""
    keep = np.exp(-1 / (SAMPLE_RATE_HZ * time_constant_s))
    result = np.empty_like(sone)
    state = 0.0
    for frame in range(len(sone)):
        rise = (sone[min(frame + 1, len(sone) - 1)] - sone[frame]) / SAMPLES_PER_FRAME
        for step in range(SAMPLES_PER_FRAME):
            state = keep * state + (1 - keep) * (sone[frame] + step * rise)
            if step == 0:
                result[frame] = state
        if state < DENORMAL_GUARD:
            state = 0.0
    return result
