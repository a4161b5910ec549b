"""What road vehicles emit, as sound pressure at 1 m."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from dinwatch.core.synthesis import primitives as make
from dinwatch.core.units import Floats


@dataclass(frozen=True)
class Vehicle:
    cylinders: tuple[int, ...]
    rpm: tuple[float, float]
    engine_db: float  # A-weighted at 1 m
    tyres_db: float  # A-weighted at 1 m and 50 km/h
    exhaust_corner_hz: float
    clatter_db: float  # combustion noise against the engine orders


CAR = Vehicle((3, 4, 4, 6), (1200, 3500), 80, 87, 180, -16)
LORRY = Vehicle((4, 6, 6, 8), (900, 2000), 94, 93, 220, -8)
MOTORCYCLE = Vehicle((1, 2, 2, 4), (2500, 8500), 93, 80, 600, -14)


def engine(rng: Generator, length: int, vehicle: Vehicle) -> Floats:
    """A four-stroke engine: the orders of its cycle, and noise that pulses with each firing."""
    cylinders = int(rng.choice(vehicle.cylinders))
    revving = rng.uniform(0, 0.15) * make.wander(rng, length, 0.6) + 0.004 * make.wander(rng, length, 25)
    cycle_hz = rng.uniform(*vehicle.rpm) / 120 * np.exp(revving)
    orders = np.arange(1, 400)
    # Identical cylinders would leave only multiples of the firing order; real ones differ.
    firing = np.where(orders % cylinders == 0, 1, rng.uniform(0.05, 0.4))
    muffler = 1 / (1 + (orders * cycle_hz.mean() / vehicle.exhaust_corner_hz) ** rng.uniform(1.1, 2))
    amplitudes = firing * muffler * rng.lognormal(0, 0.4, len(orders))
    tones = make.harmonics(cycle_hz, amplitudes, rng.normal(0, rng.uniform(0.3, 2), len(orders)))
    pulses = np.exp(-rng.uniform(0.5, 5) * (make.cycles(cycle_hz) * cylinders % 1))
    clatter = make.unit_rms(pulses * make.band_noise(rng, length, make.log_uniform(rng, 700, 2500), 6))
    return tones + make.gain(vehicle.clatter_db + rng.normal(0, 4)) * clatter


def driving(rng: Generator, length: int, vehicle: Vehicle, speed_m_per_s: float) -> Floats:
    """Engine and tyres. Tyre noise peaks near 1 kHz, grows by 30 lg(speed), and hisses on a wet road."""
    wet_db = rng.uniform(0, 18) * (rng.random() < 0.3)
    tyres = make.noise(
        rng,
        length,
        [20, 80, 400, rng.uniform(750, 1200), 2500, 8000, 24_000],
        [-5, 4, -4, 0, -13 + wet_db / 2, -32 + wet_db, -55 + wet_db],
    )
    tyres_db = vehicle.tyres_db + 30 * np.log10(speed_m_per_s / 13.9) + rng.normal(0, 2)
    engine_db = vehicle.engine_db + rng.normal(0, 3)
    return make.at_level(tyres, tyres_db) + make.at_level(engine(rng, length, vehicle), engine_db)


def horn(rng: Generator, length: int) -> Floats:
    """One or two diaphragms about a third apart, with a resonance near 2 to 3.5 kHz."""
    orders, resonance_hz = np.arange(1, 40), rng.uniform(1500, 3500)
    pitches_hz = rng.uniform(200, 480) * np.array([1, rng.uniform(1.18, 1.27)])[: rng.integers(1, 3)]
    sound = np.zeros(length)
    for pitch_hz in pitches_hz:
        amplitudes = 1 / orders**1.2 + np.exp(-((np.log2(orders * pitch_hz / resonance_hz) / 0.4) ** 2)) / 2
        unsteady_hz = pitch_hz * (1 + 0.003 * make.wander(rng, length, 8))
        sound += make.harmonics(unsteady_hz, amplitudes * rng.lognormal(0, 0.5, 39), rng.uniform(0, 6.3, 39))
    presses = make.bursts(
        rng, length, make.log_uniform(rng, 0.1, 2), make.log_uniform(rng, 0.1, 3), 0.012, 0.5
    )
    return make.at_level(sound, rng.uniform(100, 112)) * presses


def siren(rng: Generator, length: int) -> Floats:
    """A wail, a yelp or two alternating tones."""
    style = rng.integers(3)
    rate_hz = (rng.uniform(0.12, 0.4), rng.uniform(2, 7), rng.uniform(0.5, 1.2))[style]
    sweep = np.sin(2 * np.pi * (rate_hz * make.times_s(length) + rng.random()))
    octaves = 0.2 * np.tanh(30 * sweep) if style == 2 else rng.uniform(0.3, 0.65) * sweep
    orders = np.arange(1, 16)
    amplitudes = np.where(orders % 2, 1, rng.random()) / orders ** rng.uniform(1, 3)
    sound = make.harmonics(rng.uniform(500, 1200) * 2**octaves, amplitudes, rng.uniform(0, 6.3, 15))
    return make.at_level(sound, rng.uniform(105, 118))
