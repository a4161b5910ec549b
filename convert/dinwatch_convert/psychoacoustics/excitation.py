"""The 47 half-Bark excitation channels that roughness and fluctuation strength share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from dinwatch.core.hearing.curves import (
    BARK_TO_HZ,
    HZ_TO_BARK,
    LOWER_SLOPE_DB_PER_BARK,
    THRESHOLD_DB_BY_BARK,
    Curve,
)
from dinwatch.core.units import REFERENCE_PA, SAMPLE_RATE_HZ, Floats
from dinwatch_convert.psychoacoustics.compiled import kernel

CHANNEL_BARK = np.arange(1, 48) / 2
FRAME_MULTIPLE = 96  # every decimation below divides this

# A channel is synthesised at 8 times its centre frequency or more. What rectifying then aliases is
# at most 3 % of the mean; the tests hold the result against the method at the full rate.
_DECIMATIONS = [
    max([1] + [d for d in (2, 3, 4, 6, 8, 12) if SAMPLE_RATE_HZ / d >= 8 * hz])
    for hz in BARK_TO_HZ(CHANNEL_BARK)
]
_EDGE_THRESHOLD = (10 ** (THRESHOLD_DB_BY_BARK(np.arange(49) / 2) / 20)).astype(np.float32)
_LOWER_REACH_BARK = 6  # 162 dB down the lower slope


@dataclass(frozen=True)
class _Bins:
    """What depends only on the frame length. Amplitudes are RMS, in units of the reference pressure."""

    ear_gain: Floats
    threshold: Floats
    slope_at_0_db: Floats
    bark_to_next_edge: Floats
    own_bins: list[tuple[int, int]]
    lower_weights: list[Floats]


@lru_cache(maxsize=4)
def _bins(length: int, ear_db: Curve) -> _Bins:
    hz = np.fft.rfftfreq(length, 1 / SAMPLE_RATE_HZ)
    hz = hz[hz <= 20_000]
    bark = HZ_TO_BARK(hz)
    own_bins, lower_weights = [], []
    for centre, decimation in zip(CHANNEL_BARK, _DECIMATIONS, strict=True):
        first = int(np.searchsorted(bark, centre - 0.5, side="right"))
        end, reach = np.searchsorted(bark, [centre + 0.5, centre + 0.5 + _LOWER_REACH_BARK])
        above = bark[end : min(reach, length // decimation // 2)] - (centre + 0.5)
        weights = 10 ** (-LOWER_SLOPE_DB_PER_BARK * above / 20) if centre + 0.5 <= 23.5 else above[:0]
        own_bins.append((first, int(end)))
        lower_weights.append(weights.astype(np.float32))
    return _Bins(
        (10 ** (ear_db(bark) / 20) * (hz >= 20)).astype(np.float32),
        (10 ** (THRESHOLD_DB_BY_BARK(bark) / 20)).astype(np.float32),
        (-24 - 230 / np.maximum(hz, 20)).astype(np.float32),
        (np.ceil(2 * bark) / 2 - bark).astype(np.float32),
        own_bins,
        lower_weights,
    )


def channel_signals(windowed_pa: Floats, window_sum: float, ear_db: Curve) -> Iterator[Floats]:
    """Each channel's signal in turn, (frame, sample), at its own rate and an arbitrary scale."""
    count, length = windowed_pa.shape
    bins = _bins(length, ear_db)
    gain = bins.ear_gain * np.float32(np.sqrt(2) / (window_sum * REFERENCE_PA))
    spectrum = scipy.fft.rfft(windowed_pa)[:, : len(gain)].astype(np.complex64) * gain
    amplitude = np.abs(spectrum)
    audible = amplitude > bins.threshold
    spectrum *= audible
    upper_slope_db = np.minimum(0, bins.slope_at_0_db + 4 * np.log10(np.maximum(amplitude, 1e-3)))
    amplitude *= audible
    upper_slope_neper = upper_slope_db * np.float32(np.log(10) / 20)
    upper_weight = np.exp(upper_slope_neper * bins.bark_to_next_edge)
    upper_step = np.exp(upper_slope_neper / 2)
    weighted = np.zeros((count, length // 2 + 1), np.complex64)
    for index, decimation in enumerate(_DECIMATIONS):
        _weigh(
            weighted.view(np.float32),
            spectrum.view(np.float32),
            amplitude,
            upper_weight,
            upper_step,
            bins.own_bins[index],
            bins.lower_weights[index],
            _EDGE_THRESHOLD[index],
            _EDGE_THRESHOLD[index + 2],
        )
        yield scipy.fft.irfft(weighted[:, : length // decimation // 2 + 1], norm="forward")


@kernel
def _weigh(
    weighted: NDArray[np.float32],
    spectrum: NDArray[np.float32],
    amplitude: Floats,
    upper_weight: Floats,
    upper_step: Floats,
    own_bins: tuple[int, int],
    lower_weight: Floats,
    threshold_below: np.float32,
    threshold_above: np.float32,
) -> None:
    """Fill one channel's spectrum, and move the upper slopes of the bins below it on by half a Bark."""
    first, end = own_bins
    zero = np.float32(0)
    for frame in range(len(spectrum)):
        out, bins, level = weighted[frame], spectrum[frame], amplitude[frame]
        weights, steps = upper_weight[frame], upper_step[frame]
        for k in range(first):
            weight = weights[k] if weights[k] * level[k] > threshold_below else zero
            out[2 * k] = weight * bins[2 * k]
            out[2 * k + 1] = weight * bins[2 * k + 1]
            weights[k] = weights[k] * steps[k] if weights[k] > 1e-12 else zero
        for k in range(2 * first, 2 * end):
            out[k] = bins[k]
        out, bins, level = out[2 * end :], bins[2 * end :], level[end:]
        for k in range(len(lower_weight)):
            weight = lower_weight[k] if lower_weight[k] * level[k] > threshold_above else zero
            out[2 * k] = weight * bins[2 * k]
            out[2 * k + 1] = weight * bins[2 * k + 1]
        out[2 * len(lower_weight) :] = zero
