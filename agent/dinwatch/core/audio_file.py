"""Audio files, read as a stream."""

import io
import re
from collections.abc import Iterator
from functools import cached_property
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
_UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's count for a FLAC file that was never closed
_WAV_SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # soundfile otherwise seeks after each read, which makes the MP3 decoder drop out for a few frames.
        return False


class _Tail(io.FileIO):
    """A file as if it began at `start`."""

    def __init__(self, descriptor: int, start: int) -> None:
        super().__init__(descriptor, closefd=False)
        self._start = start
        self.seek(0)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return super().seek(offset + self._start * (whence == io.SEEK_SET), whence) - self._start

    def tell(self) -> int:
        return super().tell() - self._start


def _opened(stream: io.FileIO) -> _Sequential:
    """A recorder that loses power leaves a WAV header that counts none, or only some, of its samples."""
    file = _Sequential(stream.fileno(), closefd=False)
    if not (
        file.format in ("WAV", "WAVEX", "RF64") and file.subtype in _WAV_SAMPLE_BYTES and stream.seekable()
    ):
        return file
    start, size = stream.tell(), file.frames * file.channels * _WAV_SAMPLE_BYTES[file.subtype]
    stream.seek(start + size)
    after, length = stream.read(9), stream.seek(0, io.SEEK_END)
    stream.seek(start)
    # What may follow whole data is padding, a tag, or a chunk that fits into the file.
    chunk = re.match(rb"\0?[\w ]{4}(.{4})", after, re.DOTALL)
    left = length - start - size
    if left < 1024 or after.startswith(b"ID3") or (chunk and int.from_bytes(chunk[1], "little") <= left):
        return file
    with file:
        return _Sequential(
            _Tail(stream.fileno(), start), "r", file.samplerate, file.channels, file.subtype, "LITTLE", "RAW"
        )


class AudioFile:
    """An open recording. Samples come as (frame, channel), with full scale at 1."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._stream = path.open("rb", buffering=0)
        except OSError as error:
            raise UserError(f"{path}: cannot open it: {error.strerror}") from error
        try:
            self._file = _opened(self._stream)
        except soundfile.LibsndfileError as error:
            self._stream.close()
            raise UserError(
                f"{path}: not readable as audio ({error.error_string.rstrip('.')}); use WAV, FLAC, Ogg or MP3"
            ) from error
        self.rate_hz: int = self._file.samplerate
        self.channel_count: int = self._file.channels
        self.is_bounded: bool = self._file.subtype not in ("FLOAT", "DOUBLE")
        if not _RATE_LIMITS_HZ[0] <= self.rate_hz <= _RATE_LIMITS_HZ[1]:
            self.close()
            raise UserError(f"{path}: its sample rate of {self.rate_hz} Hz is outside 8 to 768 kHz")

    @cached_property
    def frame_count(self) -> int:
        if self._file.frames != _UNKNOWN_FRAMES:
            return int(self._file.frames)
        with AudioFile(self.path) as again:
            return sum(map(len, again.blocks()))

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
