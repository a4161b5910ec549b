"""A test signal moved onto its reference, in time and then in gain. Signals are (channel, sample)."""

from typing import NamedTuple

import numpy as np
import scipy.ndimage
import soxr

from dinwatch.core.errors import UserError
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats
from dinwatch_convert.quality.delays import SHORTEST_S, find_delays

# A delay that stays this close to its middle is only shifted, which leaves the samples as they are.
_STEADY_SAMPLES = 1.0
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
    samples = np.arange(reference.shape[1])
    places = samples + np.interp(samples, at_samples, delays)
    first, end = np.searchsorted(places, [0, test.shape[1] - 0.5])
    reference, places = reference[:, first:end], places[first:end]
    if is_steady:
        test = test[:, int(places[0]) : int(places[-1]) + 1]
    else:
        test = np.array([_read_at(channel, places) for channel in test])
    gain_db, balance_db = _gains_db(reference, test)
    drift_ppm = 0.0 if is_steady else 1e6 * float(np.polyfit(at_samples, delays, 1)[0])
    return Aligned(
        reference,
        test / 10 ** (gain_db / 20),
        float(places[0] - first),
        drift_ppm,
        gain_db,
        balance_db,
        reliable_share,
    )


def _gains_db(reference: Floats, test: Floats) -> tuple[float, float]:
    """From the mean magnitude of the mono mix, as in the paper, which a switch to mono leaves alone.

    Where one channel is off, the one more like its reference sets the gain, or it would be marked down too.
    """

    def gain_db(played: Floats, heard: Floats) -> float:
        sizes = [np.abs(each - each.mean()).mean() + _SILENCE for each in (played, heard)]
        return 20 * float(np.log10(sizes[1] / sizes[0]))

    pairs = list(zip(reference, test, strict=True))
    if abs(balance_db := gain_db(*pairs[-1]) - gain_db(*pairs[0])) < _BALANCED_DB:
        return gain_db(_mono(reference), _mono(test)), balance_db
    likeness = [abs(a @ b) / (np.linalg.norm(a) * np.linalg.norm(b) + _SILENCE) for a, b in pairs]
    return gain_db(*pairs[np.argmax(likeness)]), balance_db


def _mono(signal: Floats) -> Floats:
    """A channel that is wired the wrong way round must not cancel the other."""
    left, right = signal[0], signal[-1]
    is_opposed = left @ right < -0.5 * np.linalg.norm(left) * np.linalg.norm(right)
    mono = (left - right if is_opposed else left + right) / 2
    return np.asarray(mono - mono.mean())


def _read_at(channel: Floats, places: Floats) -> Floats:
    """By a cubic spline."""
    finer = soxr.resample(channel, 1, _OVERSAMPLING, "VHQ")
    return np.asarray(scipy.ndimage.map_coordinates(finer, [_OVERSAMPLING * places], mode="nearest"))
