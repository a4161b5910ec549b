"""Tonality by Aures 1985."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.units import REFERENCE_PA, SAMPLE_RATE_HZ, Floats
from dinwatch_convert.psychoacoustics.compiled import kernel
from dinwatch_convert.psychoacoustics.loudness import stationary_patterns
from dinwatch_convert.psychoacoustics.signal import frame_batches, frame_centres_s, prepared
from dinwatch_convert.psychoacoustics.third_octaves import power_response

_FRAME_S = 0.25
_LENGTH = round(_FRAME_S * SAMPLE_RATE_HZ)
_WINDOW = np.hanning(_LENGTH + 1)[:-1]
_WINDOW_BANDWIDTH_BINS = 1.5  # equivalent noise bandwidth of the Hann window
_HZ = np.fft.rfftfreq(_LENGTH, 1 / SAMPLE_RATE_HZ)
_BARK = 13 * np.arctan(0.00076 * _HZ) + 3.5 * np.arctan((_HZ / 7500) ** 2)
_FIRST_BIN, _LAST_BIN = round(20 * _FRAME_S), round(5000 * _FRAME_S)
_BAND_RESPONSE = power_response(_HZ) * REFERENCE_PA**2 / _WINDOW_BANDWIDTH_BINS
_PROMINENCE = 10**0.7  # a tone stands 7 dB above the bins two and three away


@dataclass(frozen=True)
class Tonality:
    time_s: Floats
    tu: Floats


def tonality(pressure_pa: ArrayLike, sample_rate_hz: float, field: SoundField = "free") -> Tonality:
    """Tonality of 250 ms frames, every 125 ms."""
    parts = []
    for frames in frame_batches(prepared(pressure_pa, sample_rate_hz, _FRAME_S), _LENGTH, _LENGTH // 2, 16):
        spectra = scipy.fft.rfft(frames * (_WINDOW * np.sqrt(2) / (_WINDOW.sum() * REFERENCE_PA)))
        intensity = spectra.real**2 + spectra.imag**2
        with_tones, _ = stationary_patterns(_BAND_RESPONSE @ intensity.T, field)
        tonal_weight = np.array([_remove_tones(row) for row in intensity])
        without_tones, _ = stationary_patterns(_BAND_RESPONSE @ intensity.T, field)
        tonal_share = np.maximum(with_tones - without_tones, 0) / np.maximum(with_tones, 1e-12)
        parts.append(1.09 * tonal_weight**0.29 * tonal_share**0.79)
    tu = np.concatenate(parts)
    return Tonality(frame_centres_s(len(tu), _LENGTH, _LENGTH // 2), tu)


@kernel
def _remove_tones(intensity: Floats) -> float:
    """Replace one spectrum's audible tones by the noise beside them, and return their weighting."""
    tones = [
        k
        for k in range(_FIRST_BIN, _LAST_BIN + 1)
        if intensity[k] > max(1.0, intensity[k - 1])
        and intensity[k] >= intensity[k + 1]
        and intensity[k]
        >= _PROMINENCE * max(intensity[k - 3], intensity[k - 2], intensity[k + 2], intensity[k + 3])
    ]
    original, noise = intensity.copy(), intensity.copy()
    for k in tones:
        noise[k - 2 : k + 3] = 0
    levels_db = [10 * np.log10(original[k]) for k in tones]
    weighting = 0.0
    for index, k in enumerate(tones):
        masking = 0.0
        for other, j in enumerate(tones):
            slope = 27 if j > k else -24 - 230 / _HZ[j] + 0.2 * levels_db[other]
            masking_db = levels_db[other] - slope * (_BARK[j] - _BARK[k])
            if j != k and masking_db > -80:
                masking += np.exp(masking_db * np.log(10) / 20)
        low, high = np.searchsorted(_BARK, _BARK[k] - 0.5), np.searchsorted(_BARK, _BARK[k] + 0.5)
        khz = _HZ[k] / 1000
        threshold_db = 3.64 * khz**-0.8 - 6.5 * np.exp(-0.6 * (khz - 3.3) ** 2) + 0.001 * khz**4
        masker = masking**2 + noise[low:high].sum() + 10 ** (threshold_db / 10)
        excess_db = levels_db[index] - 10 * np.log10(masker)
        if excess_db > 0:
            # Components that pass the test above are as narrow as the window, so Aures's w1 is 1.
            by_frequency = (1 + 0.2 * (_HZ[k] / 700 + 700 / _HZ[k]) ** 2) ** -0.5
            weighting += (by_frequency * (1 - np.exp(-excess_db / 15))) ** 2
            intensity[k - 2 : k + 3] = (original[k - 3] + original[k + 3]) / 2
    return float(np.sqrt(weighting))
