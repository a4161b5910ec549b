"""Correcting a microphone's frequency response from its maker's calibration file."""

import re
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dinwatch.core.errors import UserError
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats

_LARGEST_BYTES = 5_000_000
_LARGEST_DB = 20
_TAPS, _BLOCK = 8192, 32_768
_PLAIN = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--", '\0"')
_NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"


def read_response(path: Path) -> tuple[Floats, Floats]:
    """Frequencies in Hz and the microphone's response in dB, from the lines that start with a number."""
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise UserError(f"{path}: a response file is limited to {_LARGEST_BYTES // 10**6} MB")
        # Only the numbers matter, so a header in any encoding may pass, and UTF-16's zero bytes can go.
        text = path.read_text(encoding="utf-8-sig", errors="ignore").translate(_PLAIN)
    except OSError as error:
        raise UserError(f"{path}: cannot read the response file: {error.strerror}") from error
    points: dict[float, float] = {}
    for number, line in enumerate(text.splitlines(), start=1):
        # A comma is a decimal sign only on a line that something else divides into numbers.
        readings = (re.split(separator, line.strip(" \t;,")) for separator in (r"\s*[;|\s]\s*", r"\s*,\s*"))
        cells = next(
            (c for c in readings if len(c) > 1 and all(re.fullmatch(_NUMBER, x) for x in c[:2])), None
        )
        if cells is None and re.match(r"[^#*]*\d" if points else r"\s*\d", line):
            raise UserError(f"{path}, line {number}: expected a frequency in Hz and a response in dB")
        if cells:
            hz, db = (float(cell.replace(",", ".")) for cell in cells[:2])
            if points and hz <= next(reversed(points)):
                raise UserError(f"{path}, line {number}: frequencies must rise, with no thousands separators")
            points[hz] = db
    if len(points) < 2 or not min(points) <= 1000 <= max(points):
        raise UserError(f"{path}: expected lines of frequency in Hz and response in dB, spanning 1000 Hz")
    return np.maximum(list(points), 1e-3), np.array(list(points.values()))


class ResponseCorrection:
    """The minimum-phase inverse of a response, within ±20 dB, and 0 dB at the calibrator's 1 kHz."""

    def __init__(self, points_hz: Floats, points_db: Floats) -> None:
        hz = np.append(np.fft.rfftfreq(_BLOCK, 1 / SAMPLE_RATE_HZ) + 1e-3, 1000)
        *response_db, at_1_khz_db = np.interp(np.log(hz), np.log(points_hz), points_db)
        correction_db = np.clip(at_1_khz_db - np.array(response_db), -_LARGEST_DB, _LARGEST_DB)
        cepstrum = np.fft.irfft(correction_db * np.log(10) / 20)[: _BLOCK // 2]
        cepstrum[1:] *= 2
        taps = np.fft.irfft(np.exp(np.fft.rfft(cepstrum, _BLOCK)))[:_TAPS]
        self._spectrum = np.fft.rfft(taps, _BLOCK).astype(np.complex64)

    def __call__(self, samples: Floats, earlier: Floats | None) -> Floats:
        """`earlier` is the window before, where the sound follows on from it."""
        hop = _BLOCK - _TAPS
        lead = np.zeros(_TAPS, np.float32) if earlier is None else earlier[-_TAPS:]
        padded = np.concatenate([lead, samples, np.zeros(-len(samples) % hop, np.float32)])
        spectra = np.fft.rfft(sliding_window_view(padded, _BLOCK)[::hop], norm="ortho") * self._spectrum
        return (
            np.fft.irfft(spectra, norm="ortho")[:, _TAPS:]
            .ravel()[: len(samples)]
            .astype(np.float32, copy=False)
        )
