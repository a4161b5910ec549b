"""How late a test signal is against its reference, moment by moment. Both are mono, at 48 kHz."""

from typing import NamedTuple

import numpy as np
import scipy.fft
import scipy.ndimage

from dinwatch.core.errors import UserError
from dinwatch.core.features.frames import framed
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats

SHORTEST_S = 0.7

_ENVELOPE_STEP, _ENVELOPE_FRAME = SAMPLE_RATE_HZ // 1000, 384
_ENVELOPE_BANDS = np.array([1, 2, 4, 6, 10, 15, 22, 33])  # edges, in bins of 125 Hz
_TREND_STEPS = 250  # slower changes are alike in unrelated sounds too
_RELATED = 0.6  # correlation of the envelopes
_BLOCK = SAMPLE_RATE_HZ // 4
_SEARCH_S, _LARGEST_DRIFT = 0.05, 500e-6
_PROMINENT = 8  # a block's peak against the RMS of its correlation
_AGREEING_SAMPLES = 3  # between neighbouring blocks, beyond the largest drift
_RELIABLE_SHARE = 0.1  # the paper's threshold
_SMOOTHING_BLOCKS = 9
_LEAST_DRIFT_SAMPLES = 1


class Delays(NamedTuple):
    """In samples, at some of the reference's samples. Between these the delay changes linearly."""

    at_samples: Floats
    samples: Floats
    reliable_share: float


def find_delays(reference: Floats, test: Floats) -> Delays:
    """Envelopes give the delay to a millisecond, whatever the drift, and even if the waveform is not kept.
    Blocks of the waveform then give it to a fraction of a sample.
    """
    coarse, likeness = _envelope_delay(reference, test)
    first, end = max(0, -coarse), min(len(reference), len(test) - coarse)
    reach = round(_SEARCH_S * SAMPLE_RATE_HZ + _LARGEST_DRIFT * (end - first))
    starts, padded = np.arange(first, end - _BLOCK + 1, _BLOCK), np.pad(test, reach)
    total, peaks = np.zeros(2 * reach + 1), []
    for start in starts:
        around = padded[start + coarse : start + coarse + _BLOCK + 2 * reach]
        total += (correlation := _correlation(reference[start : start + _BLOCK], around))
        peaks.append(_peak(correlation))
    lags, prominences = np.transpose(peaks)
    weights = np.where(_are_reliable(lags, prominences), prominences**2, 0)
    ends, share = np.array([0.0, len(reference)]), float(np.mean(weights > 0))
    if share >= _RELIABLE_SHARE:
        centres = np.concatenate([ends[:1], starts + _BLOCK / 2, ends[1:]])
        return Delays(
            centres, coarse - reach + _smoothed(centres, np.pad(lags, 1), np.pad(weights, 1)), share
        )
    lag, prominence = _peak(total)
    if prominence > 2 * _PROMINENT:
        return Delays(ends, np.full(2, coarse - reach + lag), share)
    if likeness > _RELATED:
        return Delays(ends, np.full(2, coarse), share)
    raise UserError(
        "they do not hold the same sound: no delay makes their waveforms or their envelopes agree"
    )


def _envelopes(signal: Floats) -> Floats:
    """(step, band), without their slow trends, and standardised."""
    frames, window = framed(signal, _ENVELOPE_FRAME, _ENVELOPE_STEP), np.hanning(_ENVELOPE_FRAME)
    turns = np.outer(np.arange(_ENVELOPE_FRAME), np.arange(*_ENVELOPE_BANDS[[0, -1]])) / _ENVELOPE_FRAME
    lowest_bins = (np.exp(2j * np.pi * turns) * window[:, None]).astype(np.complex64).view(np.float32)
    edges = 2 * (_ENVELOPE_BANDS[:-1] - _ENVELOPE_BANDS[0])
    parts = (frames[at : at + 500].copy() @ lowest_bins for at in range(0, len(frames), 500))
    envelopes = np.concatenate([np.add.reduceat(part**2, edges, axis=1) for part in parts]) ** 0.3
    envelopes -= scipy.ndimage.uniform_filter1d(envelopes, _TREND_STEPS, axis=0)
    return np.asarray(envelopes / (envelopes.std(axis=0) + 1e-20))


def _envelope_delay(reference: Floats, test: Floats) -> tuple[int, float]:
    """In samples, and the correlation of the envelopes where they overlap."""
    early, late = _envelopes(reference), _envelopes(test)
    length = scipy.fft.next_fast_len(len(early) + len(late), real=True)
    products = scipy.fft.rfft(early, length, axis=0).conj() * scipy.fft.rfft(late, length, axis=0)
    overlap = round(1000 * SHORTEST_S) - _ENVELOPE_FRAME // _ENVELOPE_STEP
    lags = np.arange(overlap - len(early), len(late) - overlap + 1)
    lag = int(lags[scipy.fft.irfft(products.sum(axis=1), length)[lags].argmax()])
    early, late = early[max(0, -lag) :], late[max(0, lag) :]
    early, late = early[: len(late)], late[: len(early)]
    likeness = np.vdot(early, late) / (np.linalg.norm(early) * np.linalg.norm(late) + 1e-20)
    return lag * _ENVELOPE_STEP, float(likeness)


def _correlation(block: Floats, around: Floats) -> Floats:
    """At each place where `block` fits. Every frequency counts alike, unless only one signal has it."""
    length, lag_count = scipy.fft.next_fast_len(len(around), real=True), len(around) - len(block) + 1
    # Abrupt ends would match each other, in any two sounds.
    tapered = block * np.hanning(len(block)).astype(np.float32)
    ours, theirs = (
        scipy.fft.rfft(each / (np.linalg.norm(each) + 1e-20), length) for each in (tapered, around)
    )
    whitened = theirs * ours.conj() / (np.abs(ours) ** 2 + np.abs(theirs) ** 2 + 1e-14)
    return np.asarray(scipy.fft.irfft(whitened, length)[:lag_count])


def _peak(correlation: Floats) -> tuple[float, float]:
    """Its place, by a parabola, and its prominence. A reversed polarity makes no difference."""
    size = np.abs(correlation)
    place = 1 + int(size[1:-1].argmax())
    before, peak, after = correlation[place - 1 : place + 2] * np.sign(correlation[place])
    offset = np.clip((after - before) / (2 * (2 * peak - before - after) + 1e-30), -0.5, 0.5)
    return float(place + offset), float(peak / (np.sqrt(np.mean(size**2)) + 1e-30))


def _are_reliable(lags: Floats, prominences: Floats) -> np.ndarray:
    """The prominent blocks that agree with the prominent one before or after."""
    blocks, reliable = np.flatnonzero(prominences > _PROMINENT), np.zeros(len(lags), bool)
    agrees = np.abs(np.diff(lags[blocks])) <= _AGREEING_SAMPLES + _LARGEST_DRIFT * _BLOCK * np.diff(blocks)
    reliable[blocks[:-1][agrees]] = reliable[blocks[1:][agrees]] = True
    return reliable


def _smoothed(places: Floats, lags: Floats, weights: Floats) -> Floats:
    """Where the weights are 0, the delay is bridged, and at the ends carried on, in straight lines."""
    reliable, window = weights > 0, np.hanning(_SMOOTHING_BLOCKS + 2)
    slope = np.polyfit(places, lags, 1, w=np.sqrt(weights))[0]
    # A slope that moves the delay this little is noise, which carrying on would magnify.
    drift = places * slope * (abs(slope) * np.ptp(places[reliable]) > _LEAST_DRIFT_SAMPLES)
    sums, totals = (scipy.ndimage.convolve1d(each, window) for each in (weights * (lags - drift), weights))
    rest = sums[reliable] / totals[reliable]
    # So is a wander smaller than the scatter between neighbours.
    if 2 * rest.var() < np.mean(np.diff((lags - drift)[reliable]) ** 2):
        rest[:] = np.average(lags - drift, weights=weights)
    return np.asarray(drift + np.interp(places, places[reliable], rest))
