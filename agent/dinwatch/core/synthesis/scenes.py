"""Streets and cabins as two microphones hear them: (channel, sample), in pascals."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from dinwatch.core.synthesis import primitives as make
from dinwatch.core.synthesis import vehicles
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats

TRAFFIC = ("car", "lorry", "motorcycle", "horn", "siren")
_TRAFFIC_SHARES = (0.5, 0.15, 0.17, 0.09, 0.09)
_SOUND_M_PER_S = 343.0
_MICROPHONE_X_M = (-0.1, 0.1)
_LEAD_SAMPLES = 2 * SAMPLE_RATE_HZ  # emitted before the scene starts, and still on its way
_GEOMETRY_STEP = 120  # samples between exact solutions of the geometry


def passing(
    emitted_pa: Floats,
    speed_m_per_s: float,
    closest_s: float,
    distance_m: float,
    microphone_height_m: float = 4.0,
    ground_reflection: float = 0.5,
) -> Floats:
    """A source on a straight road; the result is 2 s shorter than `emitted_pa`.

    Each path is delayed by its length at the moment of emission, which gives the Doppler shift and the
    time difference between the microphones, and weakened by that length.
    """
    samples = np.arange(len(emitted_pa) - _LEAD_SAMPLES)
    knots = np.arange(0, len(samples) + _GEOMETRY_STEP, _GEOMETRY_STEP)
    mach = speed_m_per_s / _SOUND_M_PER_S
    heard = np.zeros((2, len(samples)))
    for channel, microphone_x_m in enumerate(_MICROPHONE_X_M):
        along_m = speed_m_per_s * (knots / SAMPLE_RATE_HZ - closest_s) - microphone_x_m
        for source_height_m, strength in ((0.4, 1.0), (-0.4, ground_reflection)):
            across_m2 = distance_m**2 + (microphone_height_m - source_height_m) ** 2
            path_m = (np.sqrt(along_m**2 + (1 - mach**2) * across_m2) - mach * along_m) / (1 - mach**2)
            path_m = np.interp(samples, knots, path_m)
            emission = np.maximum(samples + _LEAD_SAMPLES - path_m * (SAMPLE_RATE_HZ / _SOUND_M_PER_S), 0)
            heard[channel] += make.resampled_at(emitted_pa, emission) * (strength / path_m)
    return heard


def random_traffic(rng: Generator) -> list[str]:
    return [str(kind) for kind in rng.choice(TRAFFIC, rng.integers(1, 4), p=_TRAFFIC_SHARES)]


def street(rng: Generator, length: int, traffic: Sequence[str] | None = None) -> Floats:
    """The named members of TRAFFIC, or a random few, passing over the hum of a distant city."""
    traffic = random_traffic(rng) if traffic is None else traffic
    hum = np.stack([make.noise(rng, length, [20, 60, 1000, 24_000], [0, 8, -16, -70]) for _ in range(2)])
    scene = make.at_level(hum, rng.uniform(40, 55))
    for kind in traffic:
        speed_m_per_s, emitted_length = rng.uniform(4, 25), length + _LEAD_SAMPLES
        vehicle = {"lorry": vehicles.LORRY, "motorcycle": vehicles.MOTORCYCLE}.get(kind, vehicles.CAR)
        emitted_pa = vehicles.driving(rng, emitted_length, vehicle, speed_m_per_s)
        if warning := {"horn": vehicles.horn, "siren": vehicles.siren}.get(kind):
            emitted_pa = emitted_pa + warning(rng, emitted_length)
        scene = scene + passing(
            emitted_pa,
            speed_m_per_s * rng.choice([-1, 1]),
            closest_s=rng.uniform(0, length / SAMPLE_RATE_HZ),
            distance_m=make.log_uniform(rng, 3, 30),
            microphone_height_m=rng.uniform(1.5, 5),
            ground_reflection=rng.uniform(0.2, 0.8),
        )
    return scene


def propeller_cabin(rng: Generator, length: int, beat_hz: float | None = None) -> Floats:
    """Two propellers whose blade-passing tones differ by `beat_hz`, over boundary-layer noise."""
    blade_hz = rng.uniform(65, 125) * (1 + 0.0005 * make.wander(rng, length, 0.5))
    offsets_hz = (0, make.log_uniform(rng, 0.1, 6) if beat_hz is None else beat_hz)
    orders, fall_db = np.arange(1, 13), rng.uniform(4, 9)
    tones_db, airflow_db = rng.uniform(70, 82), rng.uniform(68, 78)
    channels = []
    for _ in range(2):
        # The cabin's modes give each tone its own strength and phase at each microphone.
        tones = sum(
            make.harmonics(
                blade_hz + offset_hz,
                10 ** ((rng.normal(0, 3, 12) - fall_db * orders) / 20),
                rng.uniform(0, 6.3, 12),
            )
            for offset_hz in offsets_hz
        )
        airflow = make.noise(rng, length, [20, 200, 900, 4000, 24_000], [-3, 0, -10, -32, -65])
        channels.append(make.at_level(np.asarray(tones), tones_db) + make.at_level(airflow, airflow_db))
    return np.stack(channels)
