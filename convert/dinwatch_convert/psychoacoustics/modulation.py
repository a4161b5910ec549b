"""Roughness (Daniel and Weber 1997) and fluctuation strength (Osses, García and Kohlrausch 2016)."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
import scipy.signal
from numpy.typing import ArrayLike

from dinwatch.core.hearing import curves
from dinwatch.core.hearing.modulation import (
    FLUCTUATION_FRAME_S,
    FLUCTUATION_HOP_S,
    ROUGHNESS_FRAME_S,
    ROUGHNESS_HOP_S,
    depth_and_correlation,
    fluctuation_window,
    roughness_window,
    specific_fluctuation,
    specific_roughness,
)
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats
from dinwatch_convert.psychoacoustics.compiled import kernel
from dinwatch_convert.psychoacoustics.excitation import CHANNEL_BARK, FRAME_MULTIPLE, channel_signals
from dinwatch_convert.psychoacoustics.signal import frame_batches, frame_centres_s, prepared

_MODULATION_HZ = np.arange(0, 645, 1 / ROUGHNESS_FRAME_S)  # every weighting is 0 beyond this
_ENVELOPE_RATE_HZ = SAMPLE_RATE_HZ / FRAME_MULTIPLE
_ENVELOPE_FILTER = np.concatenate(
    [
        scipy.signal.butter(2, curves.FLUCTUATION_HIGH_PASS_HZ, "high", fs=_ENVELOPE_RATE_HZ, output="sos"),
        scipy.signal.butter(4, curves.FLUCTUATION_LOW_PASS_HZ, fs=_ENVELOPE_RATE_HZ, output="sos"),
    ]
)


@dataclass(frozen=True)
class Roughness:
    time_s: Floats
    asper: Floats
    channel_asper: Floats  # (time, CHANNEL_BARK); each row sums to the total


@dataclass(frozen=True)
class Fluctuation:
    time_s: Floats
    vacil: Floats
    channel_vacil: Floats  # (time, CHANNEL_BARK); each row sums to the total


def roughness(pressure_pa: ArrayLike, sample_rate_hz: float) -> Roughness:
    """Roughness of 200 ms frames, every 100 ms."""
    signal = prepared(pressure_pa, sample_rate_hz, ROUGHNESS_FRAME_S)
    length, hop = round(ROUGHNESS_FRAME_S * SAMPLE_RATE_HZ), round(ROUGHNESS_HOP_S * SAMPLE_RATE_HZ)
    window = roughness_window(length)
    weights = np.stack([curves.roughness_modulation_weight(z, _MODULATION_HZ) for z in CHANNEL_BARK])
    parts = []
    for frames in frame_batches(signal, length, hop, batch=16):
        channels = channel_signals(frames * window, window.sum(), curves.ROUGHNESS_EAR_DB_BY_BARK)
        spectra = np.stack(
            [scipy.fft.rfft(np.abs(c, out=c), norm="forward")[:, : len(_MODULATION_HZ)] for c in channels]
        )
        # By Parseval's theorem the weighted spectra stand for the filtered envelopes.
        filtered = (spectra * (np.sqrt(2) * weights[:, None])).view(np.float64)
        depth, correlation = depth_and_correlation(filtered, spectra[..., 0].real, apart=2)
        parts.append(specific_roughness(depth, correlation, CHANNEL_BARK))
    specific = np.concatenate(parts, axis=1).T
    return Roughness(frame_centres_s(len(specific), length, hop), specific.sum(axis=1), specific)


def fluctuation_strength(pressure_pa: ArrayLike, sample_rate_hz: float) -> Fluctuation:
    """Fluctuation strength of 2 s frames, every 200 ms. A shorter signal is one frame."""
    signal = prepared(pressure_pa, sample_rate_hz, FLUCTUATION_HOP_S)
    length = min(round(FLUCTUATION_FRAME_S * SAMPLE_RATE_HZ), len(signal) - len(signal) % FRAME_MULTIPLE)
    hop, steps = round(FLUCTUATION_HOP_S * SAMPLE_RATE_HZ), length // FRAME_MULTIPLE
    window = fluctuation_window(length, SAMPLE_RATE_HZ)
    parts = []
    for frames in frame_batches(signal, length, hop, batch=4):
        channels = channel_signals(frames * window, length, curves.FLUCTUATION_EAR_DB_BY_BARK)
        envelopes = np.stack([_mean_magnitudes(channel, steps) for channel in channels])
        mean = envelopes.mean(axis=-1)
        filtered = scipy.signal.sosfilt(_ENVELOPE_FILTER, envelopes - mean[..., None]) / np.sqrt(steps)
        depth, _ = depth_and_correlation(filtered, mean, apart=2)
        _, correlation = depth_and_correlation(filtered - filtered.mean(-1, keepdims=True), mean, apart=2)
        parts.append(specific_fluctuation(depth, correlation, CHANNEL_BARK))
    specific = np.concatenate(parts, axis=1).T
    return Fluctuation(frame_centres_s(len(specific), length, hop), specific.sum(axis=1), specific)


@kernel
def _mean_magnitudes(signal: Floats, steps: int) -> Floats:
    """Rectify each row and average it down to `steps` values."""
    blocks = signal.reshape(len(signal) * steps, -1)
    result = np.empty(len(blocks))
    for block in range(len(blocks)):
        total = np.float32(0)
        for sample in range(blocks.shape[1]):
            total += abs(blocks[block, sample])
        result[block] = total / blocks.shape[1]
    return result.reshape(len(signal), steps)
