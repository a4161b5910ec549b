"""Power in ISO 532-1's third octaves and in 1-Bark channels, 300 times a second.

One STFT serves everything from 1.6 kHz up. Below that its bins are too wide, so its lowest bins are turned
back into a 5.4 kHz signal. That is decimated in stages, and each stage's frames are multiplied by the complex
impulse responses of its bands.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dinwatch.core.hearing.core_loudness import LOW_BAND_COUNT
from dinwatch.core.hearing.curves import HZ_TO_BARK, LOWER_SLOPE_DB_PER_BARK
from dinwatch.core.hearing.iso532_tables import THIRD_OCTAVE_HZ
from dinwatch.core.units import SAMPLE_RATE_HZ, WINDOW_S, WINDOW_SAMPLES, Floats

FRAME_RATE_HZ = 300
LOW_FRAME_RATE_HZ = 100  # for the bands up to 250 Hz, which change slowly
FRAME_COUNT = FRAME_RATE_HZ * WINDOW_S
CHANNEL_BARK = np.arange(1.0, 24.0)

_HOP = SAMPLE_RATE_HZ // FRAME_RATE_HZ
_CHUNK_FRAMES = 300  # small enough to stay in the processor's cache
_UPPER_SLOPE_DB_PER_BARK = 17  # that of a moderate level; the network corrects for others
_THIRD_OCTAVE_Q = 4.4277  # of the 3rd-order Butterworth band-passes in ISO 532-1, Table A.2
_PASS_BAND = 0.35  # of a decimated signal's sample rate


class BandPowers(NamedTuple):
    """(band, frame) in Pa². Frame k is centred k frame periods into the window."""

    low_third_octaves: Floats  # at LOW_FRAME_RATE_HZ
    third_octaves: Floats  # from 315 Hz
    channels: Floats


def _third_octave_response(bands: range, hz: Floats) -> NDArray[np.complex128]:
    ratio = np.maximum(hz, 1e-3) / THIRD_OCTAVE_HZ[bands, None]
    s = 1j * _THIRD_OCTAVE_Q * (ratio - 1 / ratio)
    return np.asarray(1 / ((1 + s) * (1 + s + s * s)))


def _channel_response(channels: range, hz: Floats) -> Floats:
    above_bark = HZ_TO_BARK(hz) - CHANNEL_BARK[channels, None]
    slope_db = np.where(above_bark > 0, LOWER_SLOPE_DB_PER_BARK, _UPPER_SLOPE_DB_PER_BARK)
    return np.asarray(10 ** (-slope_db * np.maximum(np.abs(above_bark) - 0.5, 0) / 20) * (hz >= 20))


def _rise(position: Floats) -> Floats:
    """Smoothly from 0 at 0 to 1 at 1."""
    return np.asarray(np.sin(np.pi / 2 * np.clip(position, 0, 1)) ** 2)


def _vorbis_window(length: int) -> Floats:
    """Its squares add up to 1 at half overlap, so an impulse counts the same wherever it falls."""
    return np.asarray(np.sin(np.pi / 2 * np.sin(np.pi * np.arange(length) / length) ** 2))


def _without_denormals(matrix: Floats) -> Floats:
    return np.ascontiguousarray(np.where(np.abs(matrix) > 1e-12, matrix, 0), np.float32)


class _Stft:
    # The four highest channels are near enough to the four highest third octaves to use those.
    bands, channels, low_rate_hz = range(18, 28), range(11, 19), 5400

    def __init__(self) -> None:
        self._window = np.tile(_vorbis_window(2 * _HOP), _CHUNK_FRAMES).astype(np.float32)
        hz = np.arange(0, 15_200, FRAME_RATE_HZ / 2)
        responses = [np.abs(_third_octave_response(self.bands, hz)), _channel_response(self.channels, hz)]
        # Twice each, for the real and imaginary parts
        self._weights = _without_denormals(np.repeat(np.concatenate(responses).T ** 2 * 2 / _HOP, 2, axis=0))
        length = 2 * self.low_rate_hz // FRAME_RATE_HZ
        parts = np.eye(length).view(np.complex128) * _rise((length / 2 - np.arange(length // 2)) / 4)
        scale = length / np.sqrt(2 * _HOP)
        self._to_low = _without_denormals(np.fft.irfft(parts, length) * _vorbis_window(length) * scale)

    def __call__(self, pressure_pa: Floats) -> tuple[Floats, Floats]:
        """Power as (band then channel, frame), and the signal at the low rate."""
        if len(pressure_pa) < WINDOW_SAMPLES:
            pressure_pa = np.pad(pressure_pa, (0, WINDOW_SAMPLES - len(pressure_pa)))
        frames = np.zeros(len(self._window), np.float32)
        power = np.empty((FRAME_COUNT // 2, 2, self._weights.shape[1]), np.float32)
        low = np.empty((2, FRAME_COUNT // 2, len(self._to_low)), np.float32)
        # Even frames lie end to end, and so do odd ones, so neither needs gathering.
        for first in range(0, FRAME_COUNT // 2, _CHUNK_FRAMES):
            chunk = slice(first, first + _CHUNK_FRAMES)
            for parity in (0, 1):
                start = (2 * first + parity - 1) * _HOP
                early = max(0, -start)  # the very first frame begins before the sound
                np.multiply(
                    pressure_pa[start + early : start + len(frames)], self._window[early:], out=frames[early:]
                )
                # Only the "ortho" scaling keeps numpy's FFT in single precision.
                parts = np.ascontiguousarray(
                    np.fft.rfft(frames.reshape(-1, 2 * _HOP), norm="ortho"), np.complex64
                ).view(np.float32)
                np.matmul(parts[:, : len(self._to_low)], self._to_low, out=low[parity, chunk])
                parts *= parts
                np.matmul(parts[:, : len(self._weights)], self._weights, out=power[chunk, parity])
        even, odd = low.reshape(2, -1)
        half_frame = len(self._to_low) // 2
        odd[:-half_frame] += even[half_frame:]
        return power.reshape(FRAME_COUNT, -1).T, odd


class _Decimator:
    """A Kaiser-windowed sinc, 70 dB down where it would alias into the pass band."""

    def __init__(self, factor: int) -> None:
        # A block of input gives 8 outputs, and reaches into the blocks of output before and after.
        reach = 8 * factor
        offsets = np.arange(reach) - factor * np.arange(-8, 16)[:, None]
        taper = np.i0(7 * np.sqrt(np.maximum(0, 1 - (offsets / reach) ** 2))) / np.i0(7)
        self._matrix = _without_denormals(
            np.sinc(offsets / factor) / factor * taper * (np.abs(offsets) < reach)
        )

    def __call__(self, signal: Floats) -> Floats:
        parts = self._matrix @ signal.reshape(-1, self._matrix.shape[1]).T
        own = parts[8:16]
        own[:, :-1] += parts[:8, 1:]
        own[:, 1:] += parts[16:, :-1]
        return own.T.ravel()


class _Stage:
    """Some bands and channels of a decimated signal, by filters that see `past_s` back and `future_s` on."""

    def __init__(
        self, rate_hz: int, frame_rate_hz: int, bands: range, channels: range, past_s: float, future_s: float
    ) -> None:
        self._hop, self._past = rate_hz // frame_rate_hz, round(past_s * rate_hz)
        delays = np.arange(self._past, -round(future_s * rate_hz), -1)
        delays_s, hz = delays / rate_hz, np.arange(rate_hz / 2)
        # Fading out where the decimator does keeps the impulse responses short.
        fade = np.sqrt(2) * _rise((0.5 - hz / rate_hz) / (0.5 - _PASS_BAND))
        # The bands run one frame early, which makes up for their being read before any smoothing.
        early = round(rate_hz / FRAME_RATE_HZ)
        band_taps = np.fft.ifft(_third_octave_response(bands, hz) * fade, rate_hz)[:, delays + early]
        band_taps *= _rise((1 - delays_s / past_s) / 0.4) * _rise(4 * (1 + delays_s / future_s))
        channel_taps = np.fft.ifft(_channel_response(channels, hz) * fade, rate_hz)[:, delays]
        taps = np.concatenate([band_taps, channel_taps * _rise(2 * (1 - np.abs(delays_s) / future_s))])
        self._taps = _without_denormals(np.concatenate([taps.real, taps.imag]))
        # What the standard's filters let through from above the pass band, by third octave
        beyond = 0.41 * rate_hz < THIRD_OCTAVE_HZ
        self.skirts = np.abs(_third_octave_response(bands, THIRD_OCTAVE_HZ)) ** 2 * beyond

    def __call__(self, signal: Floats) -> Floats:
        """Power as (band then channel, frame)."""
        length, count = self._taps.shape[1], len(signal) // self._hop
        padded = np.zeros(len(signal) + length, np.float32)
        padded[self._past : self._past + len(signal)] = signal
        frames = np.ndarray((count, length), np.float32, padded, strides=(4 * self._hop, 4))
        parts = np.empty((len(self._taps), count), np.float32)
        for first in range(0, count, 2 * _CHUNK_FRAMES):
            chunk = slice(first, first + 2 * _CHUNK_FRAMES)
            np.matmul(self._taps, frames[chunk].copy().T, out=parts[:, chunk])
        parts *= parts
        half = len(parts) // 2
        return parts[:half] + parts[half:]


_STFT = _Stft()
_UPPER = _Stage(5400, FRAME_RATE_HZ, range(14, 18), range(5, 11), past_s=0.012, future_s=0.005)
_MIDDLE = _Stage(1800, FRAME_RATE_HZ, range(11, 14), range(5), past_s=0.024, future_s=0.010)
_LOWEST = _Stage(900, LOW_FRAME_RATE_HZ, range(LOW_BAND_COUNT), range(0), past_s=0.12, future_s=0.010)
_BY_3, _BY_2 = _Decimator(3), _Decimator(2)
_SKIRTS = _without_denormals(np.concatenate([_MIDDLE.skirts, _UPPER.skirts])[:, LOW_BAND_COUNT:])
_LOW_SKIRTS = _without_denormals(_LOWEST.skirts[:, LOW_BAND_COUNT:])


def band_powers(pressure_pa: Floats) -> BandPowers:
    """One channel of up to 8 s, taken to be silent before and after."""
    top, at_5400_hz = _STFT(pressure_pa)
    at_1800_hz = _BY_3(at_5400_hz)
    upper, middle, low = _UPPER(at_5400_hz), _MIDDLE(at_1800_hz), _LOWEST(_BY_2(at_1800_hz))
    bands = np.concatenate([middle[:3], upper[:4], top[:10]])
    low += _LOW_SKIRTS @ bands[:, :: FRAME_RATE_HZ // LOW_FRAME_RATE_HZ].copy()
    bands[: len(_SKIRTS)] += _SKIRTS @ bands
    return BandPowers(low, bands, np.concatenate([middle[3:], upper[4:], top[10:], top[6:10]]))
