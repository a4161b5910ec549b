"""The speech-quality paper's inputs (its 3.1): cepstra of 25 ms frames, by mel or gammatone bands.

They are taken relative to the sound's own level, so they need no calibration.
"""

from functools import cache
from typing import Literal

import numpy as np

from dinwatch.core.features.frames import framed, repeated
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats

Kind = Literal["mfcc", "gfcc"]

EXCERPT_S, SHORTEST_S = 4, 1.0  # of sound that one grade describes
FRAME, HOP = 1200, 720  # 25 ms, overlapping by 10
BANDS = 32

_PRE_EMPHASIS = 0.97
# Above this, lossy coding and sample rates differ more than microphones do.
_RANGE_HZ = (40, 15_000)
_HZ = np.arange(0, _RANGE_HZ[1] + 1, SAMPLE_RATE_HZ / FRAME)
_WINDOW = np.hamming(FRAME).astype(np.float32)
_COEFFICIENTS = 13
_STRONG_DB, _WEAK_DB = -20, -35  # of a frame, against the strongest
_HISSING_CROSSINGS = 0.1  # a sample

SHAPES: dict[str, tuple[int, ...]] = {
    "cepstra": ((EXCERPT_S * SAMPLE_RATE_HZ - FRAME) // HOP + 1, _COEFFICIENTS)
}


def set_name(kind: Kind, active_only: bool) -> str:
    return f"{kind}{'-active' if active_only else ''}-1"


def features(kind: Kind, active_only: bool, samples: Floats) -> dict[str, Floats]:
    signal = excerpt(samples)
    power = band_power(emphasised(signal), kind)
    if active_only:
        power = power[_is_active(framed(signal, FRAME, HOP))]
    compressed = np.log(power) if kind == "mfcc" else np.cbrt(power / power.mean())
    return {"cepstra": repeated(cepstra(compressed, _COEFFICIENTS), SHAPES["cepstra"][0])}


def excerpt(samples: Floats) -> Floats:
    """The beginning of the sound, about zero and with an RMS of 1."""
    signal = np.array(samples[: EXCERPT_S * SAMPLE_RATE_HZ], np.float32)
    signal -= signal.mean()
    signal /= np.sqrt(signal @ signal / len(signal)) + 1e-20
    return signal


def emphasised(signal: Floats) -> Floats:
    result = signal * -_PRE_EMPHASIS
    result[:-1] += signal[1:]
    result[-1] = result[-2]
    return result


def band_power(signal: Floats, kind: Kind) -> Floats:
    """(frame, band)"""
    spectra = np.fft.rfft(framed(signal, FRAME, HOP) * _WINDOW, norm="ortho")[:, : len(_HZ)]
    return np.asarray((spectra.real**2 + spectra.imag**2) @ _bank(kind) + 1e-10)


def cepstra(compressed: Floats, count: int) -> Floats:
    cosines = np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, np.arange(count)))
    return np.asarray(compressed @ cosines / BANDS, np.float32)


@cache
def _bank(kind: Kind) -> Floats:
    """(bin, band). The mel scale and the scale of auditory bandwidths differ only in their knee."""
    knee_hz = 700 if kind == "mfcc" else 1000 / 4.37
    centres_hz = np.geomspace(_RANGE_HZ[0] + knee_hz, _RANGE_HZ[1] + knee_hz, BANDS + 2) - knee_hz
    if kind == "mfcc":
        bank = np.array([np.interp(_HZ, centres_hz, peak) for peak in np.eye(BANDS + 2)[1:-1]]).T
    else:  # fourth-order gammatones, as wide as Glasberg and Moore's 1990 bands
        width_hz = 1.019 * 24.7 * (1 + centres_hz[1:-1] / knee_hz)
        bank = (1 + ((_HZ[:, None] - centres_hz[1:-1]) / width_hz) ** 2) ** -4.0
    return np.asarray(np.where(bank > 1e-12, bank / bank.sum(axis=0), 0), np.float32)


def _is_active(frames: Floats) -> np.ndarray:
    """Strong frames, and weak ones that cross zero often, as fricatives do."""
    energy = np.einsum("ft,ft->f", frames, frames) + 1e-20
    energy_db, crossings = 10 * np.log10(energy / energy.max()), np.diff(np.signbit(frames)).mean(axis=1)
    return np.asarray((energy_db > _STRONG_DB) | ((energy_db > _WEAK_DB) & (crossings > _HISSING_CROSSINGS)))
