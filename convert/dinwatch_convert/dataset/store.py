"""A data set on disk: dataset.json, and a FLAC file and an .npz file of labels for each clip."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import msgspec
import numpy as np
import soundfile

from dinwatch.core.audio_file import AudioFile
from dinwatch.core.errors import UserError
from dinwatch.core.files import replacing
from dinwatch.core.units import SAMPLE_RATE_HZ, WINDOW_SAMPLES, Floats
from dinwatch_convert.dataset.corpus import Recording
from dinwatch_convert.dataset.labels import Labels
from dinwatch_convert.dataset.mixing import Shares

_FORMAT = 1
_VALIDATION_ONE_IN = 10


class Source(msgspec.Struct):
    name: str
    group: str
    duration_s: float
    credit: str


class Contents(msgspec.Struct):
    """Everything that decides what each numbered clip sounds like."""

    format: int
    seed: int
    sources: list[Source]

    @classmethod
    def of(cls, seed: int, recordings: Sequence[Recording]) -> "Contents":
        return cls(
            _FORMAT, seed, [Source(r.name, r.group, round(r.duration_s, 2), r.credit) for r in recordings]
        )


@dataclass(frozen=True)
class Clip:
    folder: Path
    number: int

    @property
    def for_validation(self) -> bool:
        return self.number % _VALIDATION_ONE_IN == 0

    def path(self, suffix: str) -> Path:
        return self.folder / "clips" / f"{self.number:06d}{suffix}"

    def exists(self) -> bool:
        return self.path(".npz").exists()

    def save(self, pressure_pa: Floats, labels: Labels, sources: list[Shares]) -> None:
        """The labels go last and all at once, so a clip that has them is whole."""
        pa_per_unit = np.abs(pressure_pa).max() / 0.9
        soundfile.write(
            self.path(".flac"), pressure_pa.T / pa_per_unit, SAMPLE_RATE_HZ, "PCM_24", compression_level=0
        )
        with replacing(self.path(".npz")) as file:
            np.savez(file, pa_per_unit=pa_per_unit, sources=json.dumps(sources), **vars(labels))

    def pressure_pa(self) -> Floats:
        with AudioFile(self.path(".flac")) as audio, np.load(self.path(".npz")) as stored:
            return np.ascontiguousarray(audio.read(WINDOW_SAMPLES).T * float(stored["pa_per_unit"]))

    def sources(self) -> list[Shares]:
        with np.load(self.path(".npz")) as stored:
            return list(json.loads(str(stored["sources"])))

    def labels(self) -> Labels:
        with np.load(self.path(".npz")) as stored:
            return Labels(*(stored[field.name] for field in fields(Labels)))


def read_contents(folder: Path) -> Contents:
    try:
        contents = msgspec.json.decode((folder / "dataset.json").read_bytes(), type=Contents)
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"{folder} is not a data set ({error}); make one with `dinwatch dataset`") from error
    if contents.format != _FORMAT:
        raise UserError(f"{folder} has data set format {contents.format}; this release reads {_FORMAT}")
    return contents


def create_or_resume(folder: Path, contents: Contents) -> None:
    if (folder / "dataset.json").exists() and read_contents(folder) != contents:
        raise UserError(f"{folder} was made from other recordings or another seed; choose a new --out folder")
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    with replacing(folder / "dataset.json") as file:
        file.write(msgspec.json.format(msgspec.json.encode(contents)))


def finished_clips(folder: Path) -> list[Clip]:
    return [Clip(folder, int(path.stem)) for path in sorted(folder.glob(f"clips/{'[0-9]' * 6}.npz"))]


def split_clips(dataset: Path) -> tuple[list[Clip], list[Clip]]:
    """For training and for validation."""
    read_contents(dataset)
    clips = finished_clips(dataset)
    sides = [c for c in clips if not c.for_validation], [c for c in clips if c.for_validation]
    if not all(sides):
        raise UserError(f"{dataset} has too few clips; run `dinwatch dataset` again to finish it")
    return sides
