"""A quick estimate of time-varying loudness and sharpness, and the cues from which a network corrects it."""

from itertools import pairwise

import numpy as np

from dinwatch.core.features.filter_bank import FRAME_COUNT, FRAME_RATE_HZ, LOW_FRAME_RATE_HZ, BandPowers
from dinwatch.core.features.pooling import pooled
from dinwatch.core.hearing.core_loudness import LOW_BAND_COUNT, SoundField, core_loudness, merge_low_bands
from dinwatch.core.hearing.formulas import LOUDNESS_SMOOTHING, sharpness_weight
from dinwatch.core.hearing.iso532_tables import BAND_TOP_BARK, THIRD_OCTAVE_HZ
from dinwatch.core.units import Floats

ESTIMATE_RATE_HZ = FRAME_RATE_HZ // 2
ESTIMATE_START_S = 0.0065  # the moment of the standard's trace that the first estimate stands for
STEPS_PER_BLOCK = 3
BLOCK_COUNT = FRAME_COUNT * ESTIMATE_RATE_HZ // FRAME_RATE_HZ // STEPS_PER_BLOCK
CUE_COUNT = 20 + 20 + 2 * STEPS_PER_BLOCK + 2

_FRAMES_PER_BLOCK = FRAME_COUNT // BLOCK_COUNT
_DECAY_S = 0.008  # between the standard's 5 and 15 ms
_SMOOTHED_BANDS = 16  # up to 800 Hz; above, the smoothing is shorter than a frame
# The upper slopes of ISO 532-1, Table A.9, follow N'^0.75, so the fourth root of N' falls in a straight line.
_BARK_PER_ROOT = 7.3
_WIDTH_BARK = np.diff(BAND_TOP_BARK, prepend=0).astype(np.float32)[:, None]
_ROOT_FALL = (BAND_TOP_BARK[:, None] / _BARK_PER_ROOT).astype(np.float32)
_TOTALS = np.stack([np.ones(21), sharpness_weight(BAND_TOP_BARK - _WIDTH_BARK[:, 0] / 2)]).astype(np.float32)


class _Smoother:
    """Filters each row by its own causal impulse response, which must die away within `block` steps."""

    def __init__(self, responses: Floats) -> None:
        self._block = block = responses.shape[1]
        delay = np.arange(block, 2 * block) - np.arange(2 * block)[:, None]
        matrices = responses[:, delay % block] * ((delay >= 0) & (delay < block))
        self._earlier, self._own = np.split(
            np.where(matrices > 1e-9, matrices, 0).astype(np.float32), 2, axis=1
        )

    def __call__(self, rows: Floats) -> Floats:
        blocks = rows.reshape(len(rows), -1, self._block)
        result = blocks @ self._own
        result[:, 1:] += blocks[:, :-1] @ self._earlier
        return result.reshape(rows.shape)


def _band_smoother(bands: slice, rate_hz: float, block: int) -> _Smoother:
    """ISO 532-1, 6.3: three low-passes in series, of time constant 2 / (3 fc)."""
    time_s = (np.arange(8 * block) + 0.5) / (8 * rate_hz)
    scaled = time_s * 1.5 * THIRD_OCTAVE_HZ[bands, None]
    # The bank's filters run one frame early, which takes up part of this delay.
    steps = np.clip(np.round((time_s - 1 / FRAME_RATE_HZ) * rate_hz), 0, block - 1)
    responses = (scaled**2 * np.exp(-scaled)) @ (steps[:, None] == np.arange(block))
    return _Smoother(responses / responses.sum(axis=1, keepdims=True))


def _loudness_smoother(block: int) -> _Smoother:
    edges_s = np.maximum(np.arange(block + 1) - 0.5, 0) / ESTIMATE_RATE_HZ
    risen = sum(share * -np.exp(-edges_s / time_constant_s) for share, time_constant_s in LOUDNESS_SMOOTHING)
    return _Smoother(np.diff(risen)[None])


_SMOOTH_LOW = _band_smoother(slice(0, LOW_BAND_COUNT), LOW_FRAME_RATE_HZ, 20)
_SMOOTH_MIDDLE = _band_smoother(slice(LOW_BAND_COUNT, _SMOOTHED_BANDS), FRAME_RATE_HZ, 8)
_SMOOTH_LOUDNESS = _loudness_smoother(75)


def _core(powers: BandPowers, field: SoundField) -> Floats:
    low = merge_low_bands(_SMOOTH_LOW(powers.low_third_octaves))
    smoothed = _SMOOTHED_BANDS - LOW_BAND_COUNT
    middle, upper = powers.third_octaves[:smoothed], powers.third_octaves[smoothed:]
    parts = [np.repeat(low, FRAME_RATE_HZ // LOW_FRAME_RATE_HZ, axis=1), _SMOOTH_MIDDLE(middle), upper]
    return core_loudness(np.concatenate(parts), field)


def _decayed(core: Floats) -> Floats:
    """Peaks held and let fall, as the mean of each pair of frames."""
    fall = np.exp(-1 / FRAME_RATE_HZ / _DECAY_S).item()
    first, second = core[:, ::2].copy(), core[:, 1::2].copy()
    np.maximum(second, first * fall, out=second)
    for distance in (1, 2, 4, 8):
        earlier = second[:, :-distance] * fall ** (2 * distance)
        np.maximum(second[:, distance:], earlier, out=second[:, distance:])
    np.maximum(first[:, 1:], second[:, :-1] * fall, out=first[:, 1:])
    first += second
    first *= 0.5
    return first


def _band_sone(core: Floats) -> Floats:
    """The area under each band's part of the pattern, upper slopes included."""
    floor = np.concatenate([core, np.zeros_like(core[:1])])
    root = np.sqrt(np.sqrt(floor))
    top = root + _ROOT_FALL
    for below, above in pairwise(top):
        np.maximum(below, above, out=above)
    top -= _ROOT_FALL
    np.maximum(top, root, out=top)  # the pattern's root at each band's upper edge
    start, end = np.maximum(top[:-1], root[1:]), top[1:]
    start_4, end_4 = np.square(np.square(start)), np.square(np.square(end))
    above_floor = (start_4 * start - end_4 * end) / 5 - floor[1:] * (start - end)
    floor *= _WIDTH_BARK
    floor[1:] += _BARK_PER_ROOT * above_floor
    return floor


def loudness_features(powers: BandPowers, field: SoundField) -> tuple[Floats, Floats]:
    """Estimates of loudness and sharpness, (block, step, 2), and cues between -1 and 1, (block, cue)."""
    core = _core(powers, field)
    held = _decayed(core)
    instant_sone, weighted = _TOTALS @ _band_sone(held)
    acum = weighted / (instant_sone + 1e-9)
    sone = _SMOOTH_LOUDNESS(instant_sone[None])[0]
    estimates = np.stack([sone, acum], axis=-1).reshape(BLOCK_COUNT, STEPS_PER_BLOCK, 2)

    block_core, block_held = pooled(core, _FRAMES_PER_BLOCK), pooled(held, STEPS_PER_BLOCK)
    block_sone = pooled(sone, STEPS_PER_BLOCK) + 0.01
    peak = block_held.max(axis=0)
    cues = np.concatenate(
        [
            2 * np.sqrt(block_held / (peak + 1e-6)) - 1,
            2 * np.sqrt(np.abs(block_held - block_core) / (block_held + 1e-3)) - 0.5,
            np.log((instant_sone.reshape(BLOCK_COUNT, -1).T + 0.01) / block_sone),
            estimates[..., 1].T / 3 - 0.6,
            [np.log(block_sone) / 4 - 0.3, np.log(peak + 0.003) / 4],
        ]
    )
    return estimates, np.clip(cues.T, -1, 1)
