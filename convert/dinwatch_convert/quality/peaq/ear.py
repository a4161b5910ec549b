"""PEAQ's ear: spectra, 109 bands, and spreading over frequency and time. Bands are the last axis.

Only the spectra need double precision, since a bandwidth is judged against a recording's quietest bins.
"""

import math

import numpy as np

from dinwatch.core.units import SAMPLE_RATE_HZ, Floats

FRAME, HOP, BANDS = 2048, 1024, 109
FRAME_RATE_HZ = SAMPLE_RATE_HZ / HOP

_PLAYBACK_DB = 92  # of a full-scale sine
_PEAK_OF_SINE = 0.84971762641205 * (FRAME - 1) / 4  # in the windowed spectrum, at 1019.5 Hz
_WINDOW = np.hanning(FRAME) * 10 ** (_PLAYBACK_DB / 20) / _PEAK_OF_SINE
_BIN_HZ = SAMPLE_RATE_HZ / FRAME
_BAND_BARK = 0.25
_HEARD_BINS = 769  # up to 18 kHz

_EDGES_BARK = np.minimum(
    7 * np.arcsinh(80 / 650) + np.arange(BANDS + 1) * _BAND_BARK, 7 * np.arcsinh(18_000 / 650)
)
_EDGES_HZ = 650 * np.sinh(_EDGES_BARK / 7)
CENTRE_HZ = (650 * np.sinh((_EDGES_BARK[:-1] + _EDGES_BARK[1:]) / 14)).astype(np.float32)
INTERNAL_NOISE = 10 ** (0.1456 * (CENTRE_HZ / 1000) ** -0.8)

_KHZ = np.arange(1, _HEARD_BINS) * _BIN_HZ / 1000
_OUTER_EAR_DB = -2.184 * _KHZ**-0.8 + 6.5 * np.exp(-0.6 * (_KHZ - 3.3) ** 2) - 0.001 * _KHZ**3.6
_BIN_TOPS_HZ = (np.arange(_HEARD_BINS)[:, None] + 0.5) * _BIN_HZ
_OVERLAP_HZ = np.minimum(_EDGES_HZ[1:], _BIN_TOPS_HZ) - np.maximum(_EDGES_HZ[:-1], _BIN_TOPS_HZ - _BIN_HZ)
_GROUPING = np.maximum(_OVERLAP_HZ, 0) / _BIN_HZ * np.append(0, 10 ** (_OUTER_EAR_DB / 10))[:, None]
# Most of that matrix is zeros, so it is applied in pieces: some bands, and just the bins that they cover.
_PIECES = [
    (np.s_[bins[0] : bins[-1] + 1], _GROUPING[bins[0] : bins[-1] + 1, bands].astype(np.float32))
    for bands in np.split(np.arange(BANDS), [48, 72, 88, 100])
    for bins in [np.flatnonzero(_GROUPING[:, bands].any(axis=1))]
]

_BANDS_BELOW = np.arange(BANDS) - np.arange(BANDS)[:, None]  # (target, source)
_DOWNWARD = np.where(_BANDS_BELOW > 0, 10 ** (-27 * _BAND_BARK * _BANDS_BELOW / 10), 0)  # 27 dB a Bark
_SPREAD_POWER = 0.4
_DOWNWARD_SUMS = _DOWNWARD.sum(axis=0).astype(np.float32)[:, None]
_DOWNWARD_TERMS = (_DOWNWARD**_SPREAD_POWER + np.eye(BANDS)).astype(np.float32)


def power_spectra(frames: Floats) -> Floats:
    spectra = np.fft.rfft(frames * _WINDOW).view(np.float64).astype(np.float32)
    spectra *= spectra
    return spectra[..., ::2] + spectra[..., 1::2]


def in_bands(power: Floats) -> Floats:
    """Through the outer and middle ear."""
    rows = power.reshape(-1, power.shape[-1])
    bands = np.hstack([rows[:, bins] @ piece for bins, piece in _PIECES])
    return np.reshape(np.maximum(bands, 1e-12), (*power.shape[:-1], BANDS))


def error_in_bands(reference: Floats, test: Floats) -> Floats:
    return in_bands(np.square(np.sqrt(reference[..., :_HEARD_BINS]) - np.sqrt(test[..., :_HEARD_BINS])))


def _spread(pitch: Floats) -> Floats:
    """(band, frame). The upward slopes are geometric series, with a ratio that follows the level."""
    log_ratio = (-24 - 230 / CENTRE_HZ[:, None] + 2 * np.log10(pitch)) * (_BAND_BARK * math.log(10) / 10)
    upward_sum = np.expm1(log_ratio * np.arange(BANDS, 0, -1, dtype=np.float32)[:, None]) / np.expm1(
        log_ratio
    )
    term = (pitch / (upward_sum + _DOWNWARD_SUMS)) ** _SPREAD_POWER
    total, ratio = _DOWNWARD_TERMS @ term, np.exp(_SPREAD_POWER * log_ratio)
    for distance in range(1, BANDS):
        term = term[:-1]
        term *= ratio[:-distance]
        total[distance:] += term
    return np.asarray(total * total * np.sqrt(total))


_SPREAD_OF_ONES = _spread(np.ones((BANDS, 1), np.float32))


def unsmeared_excitation(power: Floats) -> Floats:
    pitch = in_bands(power) + INTERNAL_NOISE
    return (_spread(pitch.reshape(-1, BANDS).T.copy()) / _SPREAD_OF_ONES).T.reshape(pitch.shape)


class Smoother:
    """A first-order low-pass along the first axis, which carries on from one call to the next."""

    def __init__(self, at_100_hz_s: float = 0.05) -> None:
        self._keep = np.exp(-1 / FRAME_RATE_HZ / (0.008 + 100 / CENTRE_HZ * (at_100_hz_s - 0.008)))
        self._state: Floats = np.zeros(BANDS, np.float32)

    def __call__(self, values: Floats) -> Floats:
        smoothed: Floats = np.multiply(values, 1 - self._keep, order="C")
        keep = np.broadcast_to(self._keep, values.shape[1:]).copy()
        for frame in smoothed:
            frame += keep * self._state
            self._state = frame
        return smoothed
