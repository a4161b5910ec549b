"""The input of the shipped microphone grader: MFCC in steps of 120 ms, and what they smooth away.

A cepstrum shows neither one click, nor a flat top, nor that a tone lies at exactly 50 Hz.
"""

import numpy as np

from dinwatch.core.features import cepstra
from dinwatch.core.features.frames import repeated
from dinwatch.core.features.pooling import pooled
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats

NAME = "fault-cues-1"

_FRAMES_PER_STEP = 8
_STEP = _FRAMES_PER_STEP * cepstra.HOP
_BLOCK = SAMPLE_RATE_HZ // 1000
_COEFFICIENTS, _BAND_GROUPS, _HARMONICS = 24, 4, 9
_MAINS_HZ, _MAINS_TOLERANCE = (50, 60), 0.002
_SPECTRUM_POINTS = 4000  # of the signal at 1 kHz

SHAPES: dict[str, tuple[int, ...]] = {
    "cues": (
        cepstra.SHAPES["cepstra"][0] // _FRAMES_PER_STEP,
        _COEFFICIENTS + 2 * _BAND_GROUPS + 12 + 2 * _HARMONICS,
    )
}


def features(samples: Floats) -> dict[str, Floats]:
    signal = cepstra.excerpt(samples)
    steep = cepstra.emphasised(signal)
    log_power = np.log(cepstra.band_power(steep, "mfcc"))
    steps = len(log_power) // _FRAMES_PER_STEP
    by_step = log_power[: steps * _FRAMES_PER_STEP].reshape(steps, _FRAMES_PER_STEP, -1)
    groups = pooled(by_step, cepstra.BANDS // _BAND_GROUPS)
    cues = [
        cepstra.cepstra(by_step.mean(axis=1), _COEFFICIENTS),
        groups.max(axis=1) - groups.mean(axis=1),
        groups.min(axis=1) - groups.mean(axis=1),
        _waveform_cues(*(each[: steps * _STEP].reshape(steps, _STEP) for each in (signal, steep))),
        np.tile(_mains_cues(signal), (steps, 1)),
    ]
    return {"cues": repeated(np.hstack(cues, dtype=np.float32), SHAPES["cues"][0])}


def _waveform_cues(signal: Floats, steep: Floats) -> Floats:
    """(step, cue), from (step, sample): the marks of clicks, of gaps and of flat tops."""
    tops, bottoms, power = (
        signal.max(axis=1),
        signal.min(axis=1),
        np.einsum("st,st->s", signal, signal) / _STEP,
    )
    steep_power = steep * steep
    in_turn = pooled(steep_power, _BLOCK) + 1e-12  # of each millisecond
    blocks = np.sort(in_turn, axis=1)
    middle = blocks[:, blocks.shape[1] // 2]
    ratios = [
        power + 1e-10,
        (steep_power.max(axis=1) + 1e-12) / blocks[:, -1],
        blocks[:, -1] / middle,
        blocks[:, -6] / middle,
        blocks[:, 2] / middle,
        # No real sound stops within a millisecond.
        (np.minimum(in_turn[:, :-4], in_turn[:, 1:-3]) / np.maximum(in_turn[:, 3:-1], in_turn[:, 4:])).max(
            axis=1
        ),
        (tops**2 + 1e-10) / (power + 1e-10),
        (bottoms**2 + 1e-10) / (power + 1e-10),
        np.full(len(signal), max(tops.max(), -bottoms.min()) + 1e-10),
        1 + np.count_nonzero(signal > 0.95 * tops.max(), axis=1),
        1 + np.count_nonzero(signal < 0.95 * bottoms.min(), axis=1),
        1 + np.count_nonzero(np.diff(np.signbit(signal)), axis=1),
    ]
    return np.log(ratios).T


def _mains_cues(signal: Floats) -> Floats:
    """For each harmonic of the likelier mains frequency: its prominence, and its share of all power."""
    slow = pooled(signal[: len(signal) // _BLOCK * _BLOCK], _BLOCK)
    window = np.hanning(len(slow))
    power = np.abs(np.fft.rfft(slow * window / window.sum(), _SPECTRUM_POINTS)) ** 2 + 1e-12
    tried_hz = np.outer(_MAINS_HZ, 1 + _MAINS_TOLERANCE * np.linspace(-1, 1, 5)).reshape(-1, 1)
    bins = np.round(tried_hz * np.arange(1, _HARMONICS + 1) * _SPECTRUM_POINTS / 1000).astype(int)
    bins = np.minimum(bins, _SPECTRUM_POINTS - bins)  # 540 Hz is seen at 460
    prominence = np.log(power[bins] / np.median(power[bins[..., None] + np.arange(-24, 25, 2)], axis=-1))
    likeliest = prominence.sum(axis=1).argmax()
    return np.concatenate([prominence[likeliest], np.log(power[bins[likeliest]])])
