"""Noise, oscillators and filters from which the sources are built."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from dinwatch.core.units import SAMPLE_RATE_HZ, Floats, rms_pa
from dinwatch.core.weighting import a_weighting

_WAVETABLE_POINTS = 32_768


def times_s(length: int) -> Floats:
    return np.arange(length) / SAMPLE_RATE_HZ


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def unit_rms(signal: Floats) -> Floats:
    return np.asarray(signal / (np.sqrt(np.mean(signal**2)) + 1e-20))


def gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def equalised(signal: Floats, points_hz: ArrayLike, points_db: ArrayLike) -> Floats:
    """Filter along the last axis by a response that is linear in decibels over log frequency."""
    hz = np.fft.rfftfreq(signal.shape[-1], 1 / SAMPLE_RATE_HZ)
    response_db = np.interp(np.log(hz + 1e-3), np.log(points_hz), np.asarray(points_db))
    spectrum = np.fft.rfft(signal.astype(np.float32), norm="ortho")
    spectrum *= np.exp(response_db.astype(np.float32) * np.float32(np.log(10) / 20))
    return np.fft.irfft(spectrum, signal.shape[-1], norm="ortho")


def noise(rng: Generator, length: int, points_hz: ArrayLike, points_db: ArrayLike) -> Floats:
    """Gaussian noise of unit RMS with this spectral density."""
    return unit_rms(equalised(rng.standard_normal(length, dtype=np.float32), points_hz, points_db))


def band_noise(rng: Generator, length: int, centre_hz: float, db_per_octave: float) -> Floats:
    return noise(
        rng,
        length,
        [centre_hz / 256, centre_hz, centre_hz * 256],
        [-8 * db_per_octave, 0, -8 * db_per_octave],
    )


def wander(rng: Generator, length: int, rate_hz: float) -> Floats:
    """A random curve of about unit size that changes course `rate_hz` times a second."""
    knots = rng.standard_normal(int(length / SAMPLE_RATE_HZ * rate_hz) + 3)
    return np.interp(times_s(length) * rate_hz + rng.random(), np.arange(len(knots)), knots)


def cycles(frequency_hz: Floats) -> Floats:
    return np.cumsum(frequency_hz) / SAMPLE_RATE_HZ


def harmonics(fundamental_hz: Floats, amplitudes: Floats, phases: Floats) -> Floats:
    """A periodic wave of unit RMS that follows a changing pitch. Partials past 20 kHz are left out."""
    count = max(1, min(len(amplitudes), int(20_000 / fundamental_hz.max())))
    table = np.fft.irfft(np.append(0, (amplitudes * np.exp(1j * phases))[:count]), _WAVETABLE_POINTS)
    position = cycles(fundamental_hz) % 1 * _WAVETABLE_POINTS
    return resampled_at(unit_rms(np.append(table, table[:2])), position)


def resampled_at(signal: Floats, positions: Floats) -> Floats:
    before = positions.astype(np.intp)
    return np.asarray(signal[before] + (signal[before + 1] - signal[before]) * (positions - before))


def bursts(rng: Generator, length: int, on_s: float, off_s: float, ramp_s: float, jitter: float) -> Floats:
    """An envelope that switches between 0 and 1."""
    count = int(length / SAMPLE_RATE_HZ / (on_s + off_s) * 2) + 3
    spans_s = np.tile([ramp_s, on_s, ramp_s, off_s], count) * np.exp(jitter * rng.standard_normal(4 * count))
    start_s = rng.uniform(0, on_s + off_s)
    return np.asarray(np.interp(times_s(length) + start_s, np.cumsum(spans_s), np.tile([1, 1, 0, 0], count)))


def convolved(signal: Floats, response: Floats) -> Floats:
    """Circular convolution along the last axis."""
    length = signal.shape[-1]
    spectrum = np.fft.rfft(signal.astype(np.float32), norm="ortho")
    spectrum *= np.fft.rfft(response.astype(np.float32), length, norm="ortho")
    return np.fft.irfft(spectrum, length, norm="ortho")


def at_level(signal: Floats, laeq_db: float) -> Floats:
    """The signal in pascals, scaled so that the energy mean of its channels has this A-weighted level."""
    spectrum = np.fft.rfft(signal.astype(np.float32), norm="ortho")
    weights = a_weighting(np.fft.rfftfreq(signal.shape[-1], 1 / SAMPLE_RATE_HZ))
    mean_square = np.mean(np.abs(spectrum * weights) ** 2)
    return np.asarray(signal * float(rms_pa(laeq_db) / np.sqrt(mean_square + 1e-30)))
