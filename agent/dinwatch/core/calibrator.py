"""Recognising a sound calibrator's 1 kHz tone (IEC 60942)."""

import msgspec
import numpy as np

from dinwatch.core.units import SAMPLE_RATE_HZ, Floats

CALIBRATOR_LEVELS_DB = (94, 114)
NEAR_DB = 3  # how far from those a tone may read and still be taken for a calibrator

_BLOCK_S = 0.0625
_BLOCK_SAMPLES = round(_BLOCK_S * SAMPLE_RATE_HZ)
_WINDOW = np.hanning(_BLOCK_SAMPLES).astype(np.float32)
_TONE_BINS = slice(round(1000 * _BLOCK_S) - 3, round(1000 * _BLOCK_S) + 4)  # takes 1 kHz ± 2 % whole
_LOWEST_BIN = round(100 * _BLOCK_S)  # wind and handling rumble lie below
_PURITY = 0.97
_STEADY_S = 2


class Tone(msgspec.Struct):
    """The 1 kHz content of one window of one channel."""

    duration_s: float
    level_dbfs: float  # 0 for a full-scale sine
    spread_db: float  # from its lowest moment to its highest
    pure_share: float  # of the time
    clipped: bool


def _tone_blocks(samples: Floats) -> tuple[Floats, np.ndarray]:
    """For each block, the level near 1 kHz in dBFS, and whether that is nearly all there is."""
    blocks = samples[: len(samples) // _BLOCK_SAMPLES * _BLOCK_SAMPLES].reshape(-1, _BLOCK_SAMPLES)
    power = np.abs(np.fft.rfft(blocks * _WINDOW, norm="ortho")) ** 2
    tone = power[:, _TONE_BINS].sum(axis=1)
    level_dbfs = 10 * np.log10(4 * tone / np.sum(_WINDOW**2) + 1e-20)
    return level_dbfs, tone > _PURITY * power[:, _LOWEST_BIN:].sum(axis=1)


def find_tone(samples: Floats, clipped: bool) -> Tone:
    level_dbfs, pure = _tone_blocks(samples)
    mean_dbfs = 10 * np.log10(np.mean(10 ** (level_dbfs / 10)))
    return Tone(
        len(samples) / SAMPLE_RATE_HZ,
        float(mean_dbfs),
        float(np.ptp(level_dbfs)),
        float(pure.mean()),
        clipped,
    )


def sounds_like_calibrator(samples: Floats, full_scale_db: float, follows_one: bool) -> bool:
    """A pure tone at a calibrator's level, held for 2 s or running over the window's edge."""
    level_dbfs, pure = _tone_blocks(samples)
    near = np.abs(level_dbfs[:, None] + full_scale_db - CALIBRATOR_LEVELS_DB).min(axis=1) <= NEAR_DB
    held = pure & near
    run = round(_STEADY_S / _BLOCK_S)
    return bool(held[-1] or (follows_one and held[0]) or np.convolve(held, np.ones(run)).max() >= run)
