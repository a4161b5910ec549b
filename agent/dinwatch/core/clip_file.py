"""A clip on disk: a WAV file, and beside it a JSON file with its calibration and origin."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import soundfile

from dinwatch.core.arguments import FULL_SCALE_LIMITS_DB
from dinwatch.core.errors import UserError
from dinwatch.core.files import replacing
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats

_FullScale = Annotated[float, msgspec.Meta(ge=FULL_SCALE_LIMITS_DB[0], le=FULL_SCALE_LIMITS_DB[1])]


class ClipNote(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    full_scale_db: Annotated[list[_FullScale], msgspec.Meta(min_length=1, max_length=2)]
    source: str  # clips of one source never lie on both sides of a split
    start: datetime | None = None


def _note_path(path: Path) -> Path:
    return Path(f"{path}.json")


def write_clip(path: Path, samples: Floats, note: ClipNote) -> None:
    """`samples` is (channel, sample). The note goes first, so that no clip is without one."""
    with replacing(_note_path(path)) as file:
        file.write(msgspec.json.format(msgspec.json.encode(note)))
    with replacing(path) as file:
        soundfile.write(file, samples.T, SAMPLE_RATE_HZ, "FLOAT", format="WAV")


def read_note(path: Path) -> ClipNote | None:
    try:
        return msgspec.json.decode(_note_path(path).read_bytes(), type=ClipNote)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"{_note_path(path)} is not a clip's note ({error}); mend or remove it") from error


def calibration_of(
    path: Path, note: ClipNote | None, otherwise_db: Sequence[float] | None = None
) -> Sequence[float]:
    """Full scale by the file's note, if it has one."""
    if not (full_scale_db := note.full_scale_db if note else otherwise_db):
        raise UserError(f"{path} has no calibration beside it; give --full-scale-db")
    return full_scale_db
