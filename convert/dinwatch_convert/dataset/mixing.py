"""One random two-channel clip, from recordings and synthetic sound."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import soxr
from numpy.random import Generator

from dinwatch.core.audio_file import AudioFile
from dinwatch.core.synthesis import primitives as make
from dinwatch.core.synthesis import scenes, sounds
from dinwatch.core.units import SAMPLE_RATE_HZ, WINDOW_S, WINDOW_SAMPLES, Floats
from dinwatch_convert.dataset.corpus import Recording

Shares = dict[str, float]  # each kind of source's share of the A-weighted energy

LEVELS_DB = (30.0, 100.0)
_USUAL_LEVELS_DB = (42.0, 88.0)
_SOUNDS = {
    sounds.impulses: 0.3,
    sounds.calls: 0.28,
    sounds.modulated: 0.18,
    sounds.pure_tone: 0.1,
    sounds.wind: 0.08,
    sounds.rain: 0.06,
}


def random_clip(rng: Generator, recordings: Sequence[Recording]) -> tuple[Floats, list[Shares]]:
    """(channel, sample) in pascals, and what each channel holds."""
    level_db = rng.uniform(*(LEVELS_DB if rng.random() < 0.45 else _USUAL_LEVELS_DB))
    clip, shares = _scene(rng, recordings)
    sources = [shares, shares]
    # Labelling is the cost, so a pair of like channels is often traded for two different sounds.
    if rng.random() < 0.7:
        (_, clip[1]), sources[1] = _scene(rng, recordings)
    levels_db = np.clip(level_db + rng.normal(0, 3, 2), *LEVELS_DB)
    channels = [
        make.at_level(_microphone(rng, channel), db) for channel, db in zip(clip, levels_db, strict=True)
    ]
    return np.stack(channels), sources


def _scene(rng: Generator, recordings: Sequence[Recording]) -> tuple[Floats, Shares]:
    scene, total = np.zeros((2, WINDOW_SAMPLES)), 0.0
    energies: defaultdict[str, float] = defaultdict(float)
    for index in range(rng.choice([1, 2, 3], p=[0.6, 0.28, 0.12])):
        sound, kinds = random_source(rng, recordings)
        below_db = rng.uniform(0, 30) if index else 0
        scene += make.at_level(sound, 70 - below_db)
        total += make.gain(-below_db) ** 2
        for kind in set(kinds):
            energies[kind] += make.gain(-below_db) ** 2
    if rng.random() < 0.22:
        # Edited recordings hold digital silence, at whose edges fluctuation strength is largest.
        gate = make.bursts(rng, WINDOW_SAMPLES, rng.uniform(0.3, 5), rng.uniform(0.5, 4), 0.001, 0.3)
        scene *= gate if (scene * gate).any() else 1
    return scene, {kind: energy / total for kind, energy in sorted(energies.items())}


def random_source(
    rng: Generator, recordings: Sequence[Recording], recorded_share: float = 0.62, spread: float = 2
) -> tuple[Floats, list[str]]:
    """Two channels and what they hold. A recording may be played up to `spread` times slower or faster."""
    if recordings and rng.random() < recorded_share:
        sound, kind = _excerpt(rng, recordings, spread)
    elif (draw := rng.random()) < 0.27:
        traffic = scenes.random_traffic(rng)
        return scenes.street(rng, WINDOW_SAMPLES, traffic), traffic
    elif draw < 0.32:
        return scenes.propeller_cabin(rng, WINDOW_SAMPLES), ["propeller_cabin"]
    else:
        synthesise = list(_SOUNDS)[rng.choice(len(_SOUNDS), p=list(_SOUNDS.values()))]
        sound, kind = synthesise(rng, WINDOW_SAMPLES)[None], synthesise.__name__
        if rng.random() < 0.5:
            sound = sounds.reverberated(rng, sound)
    if rng.random() < 0.15:
        swell = rng.uniform(0.2, 1.2) * make.wander(rng, WINDOW_SAMPLES, make.log_uniform(rng, 0.3, 10))
        sound = sound * np.exp(swell)
    # Noise far below hearing keeps a silent excerpt from having no level to set.
    floor = 1e-9 * (np.abs(sound).max() or 1) * rng.standard_normal(WINDOW_SAMPLES, dtype=np.float32)
    return np.broadcast_to(sound + floor, (2, WINDOW_SAMPLES)), [kind]


def _excerpt(rng: Generator, recordings: Sequence[Recording], spread: float) -> tuple[Floats, str]:
    """8 s of one recording, looped if it is shorter, and often played at another speed."""
    group_sizes = Counter(recording.group for recording in recordings)
    weights = np.sqrt([min(r.duration_s, 600) / group_sizes[r.group] for r in recordings])
    recording = recordings[rng.choice(len(recordings), p=weights / weights.sum())]
    speed = make.log_uniform(rng, 1 / spread, spread) if rng.random() < 0.6 else 1.0
    with AudioFile(recording.path) as audio:
        wanted = round((WINDOW_S + 0.1) * speed * audio.rate_hz)
        samples = audio.read(wanted, int(rng.integers(max(1, audio.frame_count - wanted))))
        samples = soxr.resample(
            samples[:, :2] - samples[:, :2].mean(axis=0), audio.rate_hz * speed, SAMPLE_RATE_HZ
        )
    start = rng.integers(len(samples)) if len(samples) < WINDOW_SAMPLES else 0
    return np.asarray(
        samples.take(start + np.arange(WINDOW_SAMPLES), axis=0, mode="wrap").T
    ), recording.category


def _microphone(rng: Generator, channel: Floats) -> Floats:
    """A random response, a band limit as lossy coding leaves it, and a live microphone's hiss."""
    points_hz = np.geomspace(20, 24_000, 200)
    octaves = np.log2(points_hz / 1000)
    response_db = np.zeros(len(points_hz))
    if rng.random() < 0.7:
        bumps_db = np.interp(octaves, np.linspace(-6, 5, 12), rng.normal(0, rng.uniform(1, 7), 12))
        response_db += bumps_db + rng.normal(0, 2) * octaves
    if rng.random() < 0.25:
        response_db -= np.clip(400 * np.log2(points_hz / make.log_uniform(rng, 3500, 17_000)), 0, 100)
    if rng.random() < 0.2:
        response_db -= np.clip(12 * np.log2(make.log_uniform(rng, 40, 500) / points_hz), 0, 60)
    channel = make.unit_rms(make.equalised(channel, points_hz, response_db))
    if rng.random() < 0.35:
        hiss = make.noise(
            rng, WINDOW_SAMPLES, [20, 1000, 24_000], [rng.uniform(0, 20), 0, rng.uniform(-8, 4)]
        )
        channel = channel + make.gain(rng.uniform(-70, -12)) * hiss
    return channel
