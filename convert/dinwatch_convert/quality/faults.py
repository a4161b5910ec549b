"""Simulated faults of a microphone or its cable. Severity runs from 0, just there, to 1, ruinous.

Each takes one channel with an RMS of 1.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from dinwatch.core.synthesis import primitives as make
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats


def _between(mild: float, severe: float, severity: float) -> float:
    return float(mild * (severe / mild) ** severity)


def muffling(rng: Generator, sound: Floats, severity: float) -> Floats:
    """Water in the port: a low-pass from 8 kHz down to 300 Hz, of second to fourth order."""
    points_hz = np.geomspace(20, 24_000, 100)
    ratio, order = points_hz / _between(8000, 300, severity), rng.uniform(2, 4)
    return make.equalised(sound, points_hz, -10 * np.log10(1 + ratio ** (2 * order)))


def crackle(rng: Generator, sound: Floats, severity: float) -> Floats:
    """A bad contact: from 1 to 100 clicks a second, of 1 to 8 times the sound's RMS."""
    count = 1 + rng.poisson(_between(1, 100, severity) * len(sound) / SAMPLE_RATE_HZ)
    clicks = np.zeros(len(sound))
    clicks[rng.integers(len(sound), size=count)] = rng.laplace(0, _between(1, 8, severity), count)
    decay = np.exp(-np.arange(64) / make.log_uniform(rng, 0.2, 12))
    shape = decay * (rng.standard_normal(64) if rng.random() < 0.4 else 1)
    return np.asarray(sound + np.convolve(clicks, shape / np.abs(shape).max(), "same"))


def hum(rng: Generator, sound: Floats, severity: float) -> Floats:
    """50 or 60 Hz with harmonics, from 25 dB below the sound to 10 dB above."""
    mains_hz = np.full(len(sound), rng.choice([50, 60]) * (1 + rng.uniform(-0.001, 0.001)))
    orders = np.arange(1, rng.choice([2, 4, 8, 20, 60]))
    amplitudes = orders ** -rng.uniform(0.3, 2) * rng.lognormal(0, 0.6, len(orders))
    amplitudes[1::2] *= rng.choice([1, 1, 0.1])
    wave = make.harmonics(mains_hz, amplitudes, rng.uniform(0, 2 * np.pi, len(orders)))
    return np.asarray(sound + make.gain(-25 + 35 * severity) * wave)


def dropouts(rng: Generator, sound: Floats, severity: float) -> Floats:
    """Gaps of 5 to 150 ms that take from 0.5 % to 40 % of the time."""
    typical = make.log_uniform(rng, 0.005, 0.15) * SAMPLE_RATE_HZ
    result, left = sound.copy(), rng.choice([0, 0, make.gain(-50), make.gain(-30)])
    for start in rng.integers(
        len(sound), size=1 + int(_between(0.005, 0.5, severity) * len(sound) / typical)
    ):
        gap = np.s_[start : start + int(typical * rng.uniform(0.5, 1.5))]
        result[gap] = left * sound[gap]
    return result


def hiss(rng: Generator, sound: Floats, severity: float) -> Floats:
    """A noisy amplifier: white or nearly so, from 30 dB below the sound to 10 dB above."""
    noise = make.noise(rng, len(sound), [20, 24_000], [0, rng.choice([0, rng.uniform(-15, 5)])])
    return np.asarray(sound + make.gain(-30 + 40 * severity) * noise)


def distortion(rng: Generator, sound: Floats, severity: float) -> Floats:
    """Hard or soft clipping, often lopsided, of from 0.5 % to 70 % of the samples."""
    limit = np.quantile(np.abs(sound[::7]), 1 - _between(0.005, 0.7, severity)) + 1e-9
    driven = sound / limit + rng.choice([0, rng.uniform(-0.7, 0.7)])
    return np.asarray(limit * (np.clip(driven, -1, 1) if rng.random() < 0.6 else np.tanh(driven)))


FAULTS: dict[str, Callable[[Generator, Floats, float], Floats]] = {
    fault.__name__: fault for fault in (muffling, crackle, hum, dropouts, hiss, distortion)
}


def with_fault(rng: Generator, sound: Floats, floor: Floats, fault: str, grade: int) -> Floats:
    """Each of the grades 4 to 1 is a quarter of the severities. `floor` is the microphone's own noise."""
    severity = (4 - grade + rng.random()) / 4
    if fault == "muffling":  # which comes before that noise, as no other fault does
        return muffling(rng, sound, severity) + floor
    return FAULTS[fault](rng, sound + floor, severity)
