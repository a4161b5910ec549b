"""What PEAQ measures in each frame, before anything is averaged."""

import numpy as np

from dinwatch.core.units import Floats
from dinwatch_convert.quality.peaq import ear
from dinwatch_convert.quality.peaq.ear import BANDS, CENTRE_HZ, FRAME, HOP, INTERNAL_NOISE

Measures = dict[str, Floats]

_CHUNK_FRAMES, _SPECTRA_FRAMES = 96, 8  # at a time, to stay in the processor's caches
_ACTIVE_SUM = 200 / 32768  # of five samples' magnitudes
_ENERGETIC = 8000 / 32768**2
_BAND = np.arange(BANDS, dtype=np.float32)
_MASK = 10 ** (-np.maximum(3, _BAND / 16) / 10)
_NEIGHBOURS = (_BAND[:, None] >= _BAND - 3) & (_BAND[:, None] <= _BAND + 4)
_NEIGHBOUR_MEAN = _NEIGHBOURS / _NEIGHBOURS.sum(axis=0, dtype=np.float32)
_THRESHOLD = 10 ** (0.364 * (CENTRE_HZ / 1000) ** -0.8)
_INDEX = 10 ** ((-2 - 2.05 * np.arctan(CENTRE_HZ / 4000) - 0.75 * np.arctan((CENTRE_HZ / 1600) ** 2)) / 10)
_STEP_CURVE = np.array([9.01033e-11, 5.05622e-6, -0.00102438, 0.0550197, -0.198719], np.float32)
_LAGS = 256
_LAG_WINDOW = (np.hanning(_LAGS) * np.sqrt(8 / 3 / _LAGS)).astype(np.float32)


def measure_frames(reference: Floats, test: Floats) -> Measures:
    """Each is (frame, channel), from signals that are (channel, sample).

    Those of detection have one more column, for all channels together.
    """
    count, history, parts = reference.shape[1] // HOP, _History(), []
    for first in range(0, count, _CHUNK_FRAMES):
        length = (min(_CHUNK_FRAMES, count - first) + 1) * HOP
        pair = np.array([signal[:, first * HOP : first * HOP + length] for signal in (reference, test)])
        pair = np.pad(pair, ((0, 0), (0, 0), (0, length - pair.shape[2])))
        frames = np.lib.stride_tricks.sliding_window_view(pair, FRAME, axis=2)[:, :, ::HOP].transpose(
            2, 0, 1, 3
        )
        power = np.concatenate(
            [
                ear.power_spectra(frames[at : at + _SPECTRA_FRAMES])
                for at in range(0, len(frames), _SPECTRA_FRAMES)
            ]
        )
        parts.append(_activity(pair) | _bandwidths(power) | _error_harmonics(power) | history.measures(power))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class _History:
    """The measures that depend on earlier frames. Arrays are (frame, reference or test, channel, band)."""

    def __init__(self) -> None:
        self._excitation, self._slow, self._ratio, self._correction = (
            ear.Smoother(0.03),
            *(ear.Smoother() for _ in range(3)),
        )
        self._last_root: Floats | None = None

    def measures(self, power: Floats) -> Measures:
        unsmeared = ear.unsmeared_excitation(power)
        excitation, root = np.maximum(self._excitation(unsmeared), unsmeared), unsmeared**0.3
        before = np.zeros_like(root[:1]) if self._last_root is None else self._last_root
        change, self._last_root = ear.FRAME_RATE_HZ * np.abs(np.diff(root, axis=0, prepend=before)), root[-1:]
        slow, mean_root, mean_change = self._slow(np.stack([excitation, root, change], axis=1)).swapaxes(0, 1)
        modulation = mean_change / (1 + mean_root / 0.3)
        noise_to_mask = ear.error_in_bands(power[:, 0], power[:, 1]) / (excitation[:, 0] * _MASK)
        return {
            "is_loud": (_loudness_sone(excitation) > 0.1).all(axis=1),
            "noise_to_mask": noise_to_mask.mean(axis=-1),
            "is_disturbed": noise_to_mask.max(axis=-1) > 10**0.15,
            "modulation_weight": (mean_root[:, 0] / (mean_root[:, 0] + 100 * INTERNAL_NOISE**0.3)).sum(
                axis=-1
            ),
            "noise_loudness": _noise_loudness(self._adapted(excitation, slow), modulation),
            **_modulation_differences(modulation[:, 0], modulation[:, 1]),
            **_detection(excitation),
        }

    def _adapted(self, excitation: Floats, slow: Floats) -> Floats:
        """The two patterns with slow differences in level and in spectrum taken out."""
        level = (np.sqrt(slow.prod(axis=1)).sum(axis=-1) / slow[:, 1].sum(axis=-1)) ** 2
        levelled = excitation * np.minimum(np.stack([1 / level, level], axis=1), 1)[..., None]
        sums = self._ratio(levelled * levelled[:, :1])
        ratios = np.minimum(sums[:, ::-1] / sums, 1)
        neighbourly = (ratios.reshape(-1, BANDS) @ _NEIGHBOUR_MEAN).reshape(ratios.shape)
        return np.asarray(levelled * self._correction(neighbourly))


def _activity(pair: Floats) -> Measures:
    size = np.abs(pair[0])
    runs = np.zeros(size.shape, bool)  # by their first sample
    runs[:, :-4] = size[:, :-4] + size[:, 1:-3] + size[:, 2:-2] + size[:, 3:-1] + size[:, 4:] >= _ACTIVE_SUM
    halves = runs.reshape(len(runs), -1, HOP)
    second_halves = pair[..., HOP:].reshape(2, len(runs), -1, HOP)
    return {
        "is_active": (halves[:, :-1, 1:].any(axis=2) | halves[:, 1:, :-4].any(axis=2)).T,
        "is_energetic": (np.einsum("scft,scft->sfc", second_halves, second_halves) >= _ENERGETIC).any(axis=0),
    }


def _bandwidths(power: Floats) -> Measures:
    """In bins."""

    def last(is_above: np.ndarray) -> Floats:
        return np.asarray((921 - is_above[..., ::-1].argmax(axis=-1)) * is_above.any(axis=-1))

    floor = power[:, 1, :, 921:1024].max(axis=-1, keepdims=True)
    reference = last(power[:, 0, :, :921] > 10 * floor)
    test = last((power[:, 1, :, :921] >= 10**0.5 * floor) & (np.arange(921) < reference[..., None]))
    return {"reference_bandwidth": reference, "test_bandwidth": test}


def _error_harmonics(power: Floats) -> Measures:
    """The highest peak in the spectrum of the autocorrelation of the log spectral ratio."""
    reference, test = power[:, 0, :, : 2 * _LAGS - 1], power[:, 1, :, : 2 * _LAGS - 1]
    with np.errstate(divide="ignore", invalid="ignore"):  # an undefined frame has no peak, and counts as 0
        ratio = np.log(test / reference)
        ratio[test == reference] = ratio[..., 0] = 0
        products = _spectrum(ratio, 2 * _LAGS) * _spectrum(ratio[..., :_LAGS], 2 * _LAGS).conj()
        running = np.cumsum(ratio**2, axis=-1)
        energies = running[..., _LAGS - 1 :]
        energies[..., 1:] -= running[..., : _LAGS - 1]
        correlation = np.fft.irfft(products)[..., :_LAGS] / np.sqrt(
            energies[..., :1] * energies / (2 * _LAGS) ** 2
        )
        peaks = np.abs(_spectrum((correlation - correlation.mean(axis=-1, keepdims=True)) * _LAG_WINDOW)) ** 2
        return {"harmonics": np.where(np.diff(peaks) > 0, peaks[..., 1:], 0).max(axis=-1)}


def _spectrum(values: Floats, length: int = _LAGS) -> np.ndarray:
    """Divided by the root of its length, the only scaling that keeps numpy's FFT in single precision."""
    return np.fft.rfft(values, length, norm="ortho")


def _loudness_sone(excitation: Floats) -> Floats:
    grown = (1 - _INDEX + _INDEX / _THRESHOLD * excitation) ** 0.23 - 1
    return np.asarray(np.maximum(grown, 0) @ (24 / BANDS * 1.07664 * (_THRESHOLD / (1e4 * _INDEX)) ** 0.23))


def _modulation_differences(reference: Floats, test: Floats) -> Measures:
    difference = test - reference
    return {
        "modulation_1": 100 * (np.abs(difference) / (1 + reference)).mean(axis=-1),
        "modulation_2": 100 * (np.maximum(difference, -0.1 * difference) / (0.01 + reference)).mean(axis=-1),
    }


def _noise_loudness(adapted: Floats, modulation: Floats) -> Floats:
    threshold = 0.15 * modulation + 0.5
    reference, test = (threshold * adapted).swapaxes(0, 1)
    masking = np.exp(np.maximum(1.5 - 1.5 * adapted[:, 1] / adapted[:, 0], -60))
    excess = np.maximum(test - reference, 0) / (INTERNAL_NOISE + reference * masking)
    return np.asarray(
        24 * ((INTERNAL_NOISE / threshold[:, 1]) ** 0.23 * ((1 + excess) ** 0.23 - 1)).mean(axis=-1)
    )


def _detection(excitation: Floats) -> Measures:
    """The probability that the difference is heard, and by how many just audible steps it is."""
    reference_db, test_db = 10 * np.log10(excitation).swapaxes(0, 1)
    error_db, level_db = reference_db - test_db, 0.3 * np.maximum(reference_db, test_db) + 0.7 * test_db
    curve = np.polyval(_STEP_CURVE, level_db)
    step_db = 5.95072 * (6.39468 / np.maximum(level_db, 1e-17)) ** 1.71332 + curve
    square = (error_db / step_db) ** 2
    halvings = square * square * np.where(error_db > 0, 1, square)  # of the chance of missing it
    halvings, steps = (
        np.concatenate([values, values.max(axis=1, keepdims=True)], axis=1).sum(axis=-1)
        for values in (halvings, np.floor(np.abs(error_db)) / step_db)
    )
    return {"detection": 1 - 0.5**halvings, "detection_steps": steps}
