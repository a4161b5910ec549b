"""A test signal moved onto its reference, in time and then in gain. Signals are (channel, sample)."""

import math
from typing import NamedTuple

import numpy as np
import scipy.ndimage
import soxr

from dinwatch.core.errors import UserError
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats
from dinwatch_convert.quality.delays import SHORTEST_S, find_delays

# A delay that stays this close to its middle is only shifted, which leaves the samples as they are.
_STEADY_SAMPLES = 1.0
_PIECE, _MARGIN = 2**18, 1000  # samples at a time, and those beside them that the filters reach
_BALANCED_DB, _SILENCE = 1, 1e-9
_OVERSAMPLING = 2  # at 48 kHz, the interpolation itself would dull the top octave audibly


class Aligned(NamedTuple):
    """The stretch that both signals cover."""

    reference: Floats
    test: Floats
    delay_samples: float  # where that stretch begins; positive if the test is late
    drift_ppm: float
    gain_db: float  # of the test against the reference
    balance_db: float  # the second channel's gain less the first's
    reliable_share: float  # of the blocks


def align(reference: Floats, test: Floats) -> Aligned:
    if min(reference.shape[1], test.shape[1]) < SHORTEST_S * SAMPLE_RATE_HZ:
        raise UserError(f"each needs at least {SHORTEST_S} s of sound")
    at_samples, delays, reliable_share = find_delays(_mono(reference), _mono(test))
    if is_steady := np.abs(delays - np.median(delays)).max() <= _STEADY_SAMPLES:
        delays = np.full(len(delays), np.round(np.median(delays)))
    first, last = np.interp([0, test.shape[1] - 1], at_samples + delays, at_samples)
    first, end = math.ceil(round(first, 3)), min(math.floor(round(last, 3)) + 1, reference.shape[1])
    delay, reference = float(np.interp(first, at_samples, delays)), reference[:, first:end]
    if is_steady:
        test = test[:, first + int(delay) : end + int(delay)].copy()
    else:
        pieces = (np.arange(start, min(start + _PIECE, end)) for start in range(first, end, _PIECE))
        test = np.hstack([_read_at(test, piece + np.interp(piece, at_samples, delays)) for piece in pieces])
    gain_db, balance_db = _gains_db(reference, test)
    test /= 10 ** (gain_db / 20)
    drift_ppm = 0.0 if is_steady else 1e6 * float(np.polyfit(at_samples, delays, 1)[0])
    return Aligned(reference, test, delay, drift_ppm, gain_db, balance_db, reliable_share)


def _gains_db(reference: Floats, test: Floats) -> tuple[float, float]:
    """From the mean magnitude of the mono mix, as in the paper, which a switch to mono leaves alone.

    Where one channel is off, the one more like its reference sets the gain, or it would be marked down too.
    """

    def gain_db(played: Floats, heard: Floats) -> float:
        sizes = [_mean_magnitude(each) + _SILENCE for each in (played, heard)]
        return 20 * float(np.log10(sizes[1] / sizes[0]))

    pairs = list(zip(reference, test, strict=True))
    if abs(balance_db := gain_db(*pairs[-1]) - gain_db(*pairs[0])) < _BALANCED_DB:
        return gain_db(_mono(reference), _mono(test)), balance_db
    likeness = [abs(a @ b) / (np.linalg.norm(a) * np.linalg.norm(b) + _SILENCE) for a, b in pairs]
    return gain_db(*pairs[np.argmax(likeness)]), balance_db


def _mean_magnitude(signal: Floats) -> float:
    centred = signal - signal.mean()
    return float(np.abs(centred, out=centred).mean())


def _mono(signal: Floats) -> Floats:
    """A channel that is wired the wrong way round must not cancel the other."""
    left, right = signal[0], signal[-1]
    is_opposed = left @ right < -0.5 * np.linalg.norm(left) * np.linalg.norm(right)
    mono: Floats = left - right if is_opposed else left + right
    mono -= mono.mean()
    return mono


def _read_at(signal: Floats, places: Floats) -> Floats:
    """By a cubic spline."""
    start = max(0, int(places[0]) - _MARGIN)
    finer = soxr.resample(signal[:, start : int(places[-1]) + _MARGIN].T, 1, _OVERSAMPLING, "VHQ").T
    at = [_OVERSAMPLING * (places - start)]
    return np.array([scipy.ndimage.map_coordinates(channel, at, mode="nearest") for channel in finer])
