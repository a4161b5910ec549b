"""Single-channel sounds other than traffic, at an arbitrary scale."""

import numpy as np
from numpy.random import Generator

from dinwatch.core.synthesis import primitives as make
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats


def ringing(rng: Generator, decay_s: float) -> Floats:
    """The response of a struck object: a burst of noise and a few decaying modes."""
    time_s = make.times_s(2400 * int(min(decay_s * 8, 3) * 20 + 1))
    centre_hz = make.log_uniform(rng, 100, 7000)
    sound: Floats = make.band_noise(rng, len(time_s), centre_hz, rng.uniform(1, 12)) * np.exp(
        -time_s / decay_s
    )
    if rng.random() < 0.5:
        sound *= np.exp(-time_s / make.log_uniform(rng, 0.003, 0.3))
        for hz in np.minimum(centre_hz * rng.lognormal(0, 0.7, rng.integers(1, 9)), 18_000):
            sound += (
                rng.random()
                * np.sin(2 * np.pi * hz * time_s)
                * np.exp(-time_s / decay_s / rng.uniform(0.3, 1))
            )
    return sound


def impulses(rng: Generator, length: int) -> Floats:
    """Bangs, steps, bells, hammering or rattling: one object, struck regularly or at random."""
    period = SAMPLE_RATE_HZ / make.log_uniform(rng, 0.4, 60)
    count = int(length / period) + 1
    gaps = period * rng.lognormal(0, rng.choice([0.01, 0.1, 0.8]), count)
    strikes = np.zeros(length)
    strikes[(np.cumsum(gaps) + rng.integers(length)).astype(int) % length] = rng.lognormal(
        0, rng.random(), count
    )
    return make.convolved(strikes, ringing(rng, make.log_uniform(rng, 0.001, 0.5))[:length])


def rain(rng: Generator, length: int) -> Floats:
    count = int(make.log_uniform(rng, 30, 5000) * length / SAMPLE_RATE_HZ)
    sound: Floats = make.band_noise(rng, length, rng.uniform(1500, 6000), 3) * rng.uniform(0.1, 1.5)
    for _ in range(3):
        drops = np.zeros(length)
        drops[rng.integers(length, size=count)] = rng.lognormal(0, 1, count)
        sound = sound + make.unit_rms(make.convolved(drops, ringing(rng, make.log_uniform(rng, 3e-4, 3e-3))))
    return sound


def wind(rng: Generator, length: int) -> Floats:
    """Gusts that buffet the microphone and rustle leaves."""
    gusts = np.exp(rng.uniform(0.3, 0.9) * make.wander(rng, length, 0.7) + 0.3 * make.wander(rng, length, 7))
    buffeting = make.noise(rng, length, [5, rng.uniform(30, 150), 24_000], [0, 0, rng.uniform(-110, -60)])
    rustle = make.band_noise(rng, length, make.log_uniform(rng, 300, 4000), rng.uniform(3, 20))
    return np.asarray(gusts * (buffeting + make.gain(rng.uniform(-45, -5)) * rustle))


def pure_tone(rng: Generator, length: int) -> Floats:
    return np.asarray(np.sin(2 * np.pi * make.log_uniform(rng, 50, 12_000) * make.times_s(length)))


def modulated(rng: Generator, length: int) -> Floats:
    """A tone, a buzz or a band of noise, modulated anywhere from fluctuation to roughness."""
    centre_hz, time_s = make.log_uniform(rng, 80, 8000), make.times_s(length)
    swing = np.sin(2 * np.pi * make.log_uniform(rng, 0.5, 300) * time_s)
    if rng.random() < 0.4:
        carrier = make.band_noise(rng, length, centre_hz, make.log_uniform(rng, 1, 60))
    else:
        deviation = make.log_uniform(rng, 0.003, 0.4) * (rng.random() < 0.4)
        partials = 1 if rng.random() < 0.6 else 30
        amplitudes = np.arange(1, partials + 1) ** -rng.uniform(0, 2)
        carrier = make.harmonics(
            centre_hz * (1 + deviation * swing), amplitudes, rng.uniform(0, 6.3, partials)
        )
    return np.asarray(carrier * (1 + min(1, rng.uniform(0, 1.4)) * swing))


def calls(rng: Generator, length: int) -> Floats:
    """Beeps, chirps and cries: bursts of a harmonic sound whose pitch may glide."""
    on_s = make.log_uniform(rng, 0.02, 1)
    glide = rng.choice([0, 0.03, 0.25]) * make.wander(rng, length, rng.uniform(1, 4) / on_s)
    pitch_hz = make.log_uniform(rng, 100, 6000) * np.exp(glide)
    amplitudes = np.arange(1, 61) ** -make.log_uniform(rng, 0.4, 6) * rng.lognormal(0, 0.8, 60)
    ramp_s = on_s * make.log_uniform(rng, 0.01, 0.5)
    envelope = make.bursts(
        rng, length, on_s, on_s * make.log_uniform(rng, 0.3, 5), ramp_s, rng.choice([0, 0.6])
    )
    return make.harmonics(pitch_hz, amplitudes, rng.normal(0, rng.uniform(0, 3), 60)) * envelope


def reverberated(rng: Generator, signal: Floats) -> Floats:
    """The signal with a diffuse tail, from a porch to a street canyon."""
    time_s = make.times_s(min(SAMPLE_RATE_HZ, signal.shape[-1]))
    response = rng.standard_normal(len(time_s)) * np.exp(-time_s / make.log_uniform(rng, 0.01, 0.25))
    response *= make.gain(rng.uniform(-18, 8)) / np.linalg.norm(response)
    response[0] = 1
    return make.convolved(signal, response)
