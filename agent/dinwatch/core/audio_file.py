"""Audio files, read as a stream."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from dinwatch.core.errors import UserError
from dinwatch.core.units import Floats

AUDIO_SUFFIXES = frozenset(
    {".aif", ".aiff", ".bwf", ".caf", ".flac", ".mp3", ".oga", ".ogg", ".opus", ".rf64", ".w64", ".wav"}
)
_RATE_LIMITS_HZ = (8_000, 768_000)
_SAMPLES_PER_READ = 192_000


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # soundfile otherwise seeks after each read, which makes the MP3 decoder drop out for a few frames.
        return False


class AudioFile:
    """An open recording. Samples come as (frame, channel), with full scale at 1."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._stream = path.open("rb")
        except OSError as error:
            raise UserError(f"{path}: cannot open it: {error.strerror}") from error
        try:
            self._file = _Sequential(self._stream.fileno(), closefd=False)
        except soundfile.LibsndfileError as error:
            self._stream.close()
            raise UserError(
                f"{path}: not readable as audio ({error.error_string.rstrip('.')}); use WAV, FLAC, Ogg or MP3"
            ) from error
        self.rate_hz: int = self._file.samplerate
        self.channel_count: int = self._file.channels
        self.frame_count: int = self._file.frames
        self.is_bounded: bool = self._file.subtype not in ("FLOAT", "DOUBLE")
        if not _RATE_LIMITS_HZ[0] <= self.rate_hz <= _RATE_LIMITS_HZ[1]:
            self.close()
            raise UserError(f"{path}: its sample rate of {self.rate_hz} Hz is outside 8 to 768 kHz")

    def __enter__(self) -> "AudioFile":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()
        self._stream.close()

    def read(self, frame_count: int, start_frame: int = 0) -> Floats:
        """The next frames, or those from `start_frame` if that is not 0."""
        try:
            if start_frame:
                self._file.seek(start_frame)
            samples: Floats = self._file.read(frame_count, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise UserError(
                f"{self.path}: the audio is damaged ({error.error_string.rstrip('.')})"
            ) from error
        if len(samples) and not np.isfinite(samples.max() - samples.min()):
            raise UserError(f"{self.path}: it holds NaN or infinite samples; repair it in an audio editor")
        return samples

    def blocks(self) -> Iterator[Floats]:
        while len(block := self.read(_SAMPLES_PER_READ // self.channel_count)):
            yield block
