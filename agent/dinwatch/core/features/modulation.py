"""Quick estimates of roughness and fluctuation strength, and the cues from which a network corrects them.

The published models are applied to 23 envelopes at 300 Hz, in place of 47 at the audio rate. What they
most lack is the threshold of hearing, which the models apply to each spectral line.
"""

import numpy as np

from dinwatch.core.features.filter_bank import CHANNEL_BARK, FRAME_RATE_HZ
from dinwatch.core.features.pooling import pooled
from dinwatch.core.hearing import curves, modulation
from dinwatch.core.units import WINDOW_S, Floats, level_db

ROUGHNESS_FRAMES = round((WINDOW_S - modulation.ROUGHNESS_FRAME_S) / modulation.ROUGHNESS_HOP_S) + 1
FLUCTUATION_FRAMES = round((WINDOW_S - modulation.FLUCTUATION_FRAME_S) / modulation.FLUCTUATION_HOP_S) + 1
ROUGHNESS_CUE_COUNT, FLUCTUATION_CUE_COUNT = 10, 12

_SLOW_RATE_HZ = 50  # enough for modulation up to 13 Hz
_TINY = 1e-12
_POSITION = ((CHANNEL_BARK[:, None] - 12) / 11).astype(np.float32)


def _main_components(matrix: Floats, count: int) -> Floats:
    """A narrower matrix whose outputs have nearly the same inner products, slowest component first."""
    vectors, sizes, _ = np.linalg.svd(matrix, full_matrices=False)
    kept = vectors[:, :count] * sizes[:count]
    return np.asarray(kept[:, np.argsort(np.linalg.norm(np.diff(vectors[:, :count], axis=0), axis=0))])


def _roughness_matrices() -> tuple[Floats, Floats]:
    """A frame's envelope to its weighted modulation, and to its mean."""
    length = round(modulation.ROUGHNESS_FRAME_S * FRAME_RATE_HZ)
    window = modulation.roughness_window(length) / length
    weight = curves.roughness_modulation_weight(12, np.fft.rfftfreq(length, 1 / FRAME_RATE_HZ))
    filtered = np.fft.irfft(np.fft.rfft(np.diag(window)) * weight) * np.sqrt(length)
    return _main_components(filtered, 48).astype(np.float32), window.astype(np.float32)


def _fluctuation_matrices() -> tuple[Floats, Floats]:
    """A frame's envelope to its band-passed modulation, from rest, and to its mean."""
    length = round(modulation.FLUCTUATION_FRAME_S * _SLOW_RATE_HZ)
    window = modulation.fluctuation_window(length, _SLOW_RATE_HZ)
    hz = np.fft.rfftfreq(4 * length, 1 / _SLOW_RATE_HZ)
    high, low = 1j * hz / curves.FLUCTUATION_HIGH_PASS_HZ, 1j * hz / curves.FLUCTUATION_LOW_PASS_HZ
    response = high**2 / (high**2 + np.sqrt(2) * high + 1)
    for damping in np.cos(np.pi / 8), np.cos(3 * np.pi / 8):
        response = response / (low**2 + 2 * damping * low + 1)
    centred = np.diag(window) - window[:, None] / length
    filtered = np.fft.irfft(np.fft.rfft(centred, 4 * length) * response)[:, :length] / np.sqrt(length)
    return _main_components(filtered, 64).astype(np.float32), (window / length).astype(np.float32)


def _line_threshold_db(frame_s: float, ear_db: curves.Curve) -> Floats:
    """The level at which a channel's noise has its spectral lines at the threshold of hearing."""
    lines = frame_s * (curves.BARK_TO_HZ(CHANNEL_BARK + 0.5) - curves.BARK_TO_HZ(CHANNEL_BARK - 0.5))
    threshold_db = curves.THRESHOLD_DB_BY_BARK(CHANNEL_BARK) - ear_db(CHANNEL_BARK) + 10 * np.log10(lines)
    return np.asarray(threshold_db[:, None], np.float32)


_TO_ROUGH, _TO_ROUGH_MEAN = _roughness_matrices()
_TO_SLOW, _TO_SLOW_MEAN = _fluctuation_matrices()
_ROUGH_WEIGHT = _TO_ROUGH_MEAN / _TO_ROUGH_MEAN.sum()
_TO_ROUGH_SQUARE = (_ROUGH_WEIGHT**2 / np.sum(_ROUGH_WEIGHT**2)).reshape(2, -1).T.copy()
_TO_SLOW_SQUARE = np.array(
    [np.pad(_TO_SLOW_MEAN**2 * 100, (10 * frame, 300 - 10 * frame)) for frame in range(FLUCTUATION_FRAMES)]
).T
_ROUGH_THRESHOLD_DB = _line_threshold_db(modulation.ROUGHNESS_FRAME_S, curves.ROUGHNESS_EAR_DB_BY_BARK)
_SLOW_THRESHOLD_DB = _line_threshold_db(modulation.FLUCTUATION_FRAME_S, curves.FLUCTUATION_EAR_DB_BY_BARK)
_SLOWEST_ROUGH_COMPONENTS = 12


def _framed(rows: Floats, length: int, count: int) -> Floats:
    hop = (rows.shape[1] - length) // (count - 1)
    return np.ndarray(
        (len(rows), count, length), np.float32, rows, strides=(rows.strides[0], 4 * hop, 4)
    ).copy()


def _through(frames: Floats, matrix: Floats) -> Floats:
    """`frames @ matrix` as one product, where numpy would make one for each channel."""
    return (frames.reshape(-1, len(matrix)) @ matrix).reshape(*frames.shape[:2], *matrix.shape[1:])


def _cues(
    depth: Floats, correlation: Floats, mean_square_pa2: Floats, threshold_db: Floats, *others: Floats
) -> Floats:
    """What a network is told about each channel and its neighbours, as (frame, channel, cue)."""
    level = level_db(mean_square_pa2)
    cues = np.zeros((7 + len(others), *depth.shape), np.float32)
    cues[0] = np.sqrt(depth) * 1.3 - 1
    cues[1, 1:] = cues[2, :-1] = correlation
    cues[3] = (level - 45) / 60
    cues[4] = (level - threshold_db - 3) / 20
    cues[5, 1:] = (level[1:] - level[:-1]) / 20
    cues[6] = _POSITION
    cues[7:] = others
    return np.clip(cues, -1, 1, out=cues).T


def _peakiness(mean_pa: Floats, mean_square_pa2: Floats) -> Floats:
    return np.asarray(np.sqrt(np.abs(np.log((mean_square_pa2 + _TINY**2) / (mean_pa + _TINY) ** 2))) - 1)


def roughness_features(envelope_pa: Floats, power_pa2: Floats) -> tuple[Floats, Floats]:
    """Estimated asper, (frame, channel), and cues between -1 and 1, (frame, channel, cue)."""
    frames = _framed(envelope_pa, len(_TO_ROUGH), ROUGHNESS_FRAMES)
    filtered, mean_pa = _through(frames, _TO_ROUGH), _through(frames, _TO_ROUGH_MEAN)
    depth, correlation = modulation.depth_and_correlation(filtered, mean_pa, apart=1)
    slow = filtered[..., :_SLOWEST_ROUGH_COMPONENTS]
    slow_depth = np.sqrt(np.einsum("cfs,cfs->cf", slow, slow)) / (mean_pa + _TINY)
    halves = _through(power_pa2.reshape(len(power_pa2), ROUGHNESS_FRAMES + 1, -1), _TO_ROUGH_SQUARE)
    mean_square_pa2 = halves[:, :-1, 0] + halves[:, 1:, 1]
    estimate = modulation.specific_roughness(depth, correlation, CHANNEL_BARK).astype(np.float32)
    return estimate.T, _cues(
        depth,
        correlation,
        mean_square_pa2,
        _ROUGH_THRESHOLD_DB,
        _peakiness(mean_pa / _TO_ROUGH_MEAN.sum(), mean_square_pa2),
        np.sqrt(estimate) * 3 - 1,
        2 * slow_depth / (depth + _TINY) - 1,
    )


def fluctuation_features(envelope_pa: Floats, power_pa2: Floats) -> tuple[Floats, Floats]:
    """Estimated vacil, (frame, channel), and cues between -1 and 1, (frame, channel, cue)."""
    run = FRAME_RATE_HZ // _SLOW_RATE_HZ
    slow_pa = pooled(envelope_pa, run)
    frames = _framed(slow_pa, len(_TO_SLOW), FLUCTUATION_FRAMES)
    mean_pa, mean_square_pa2 = _through(frames, _TO_SLOW_MEAN), pooled(power_pa2, run) @ _TO_SLOW_SQUARE
    depth, correlation = modulation.depth_and_correlation(_through(frames, _TO_SLOW), mean_pa, apart=1)
    estimate = modulation.specific_fluctuation(depth, correlation, CHANNEL_BARK).astype(np.float32)
    return estimate.T, _cues(
        depth,
        correlation,
        mean_square_pa2,
        _SLOW_THRESHOLD_DB,
        _peakiness(mean_pa, mean_square_pa2),
        np.cbrt(estimate) * 2 - 0.5,
        # How steady the envelope is within 20 ms tells tones from noise.
        4 * (np.square(slow_pa) @ _TO_SLOW_SQUARE / (mean_square_pa2 + _TINY**2) - 0.75),
        np.log(depth + 0.01) / 3,
        # How much of the frame is quiet
        np.log((np.sqrt(slow_pa) @ _TO_SLOW_SQUARE) ** 2 / (mean_pa + _TINY) + 0.01) / 1.5 + 1,
    )
