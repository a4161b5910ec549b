"""The recordings in a folder, grouped by the source they came from."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from dinwatch.core.audio_file import AUDIO_SUFFIXES, AudioFile
from dinwatch.core.errors import UserError
from dinwatch.core.tables import Row, read_table

log = logging.getLogger(__name__)

_MANIFEST = "manifest.csv"
_VALIDATION_ONE_IN = 8


@dataclass(frozen=True)
class Recording:
    path: Path
    name: str  # relative to the folder
    group: str  # recordings of one group never lie on both sides of a split
    category: str
    duration_s: float
    credit: str

    @property
    def for_validation(self) -> bool:
        return zlib.crc32(self.group.encode(errors="replace")) % _VALIDATION_ONE_IN == 0


def find_recordings(folder: Path) -> list[Recording]:
    """Every readable recording. A manifest.csv in the folder or its parent may describe them."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; name the folder that holds the recordings")
    described = _manifest(folder.resolve())
    recordings = []
    for path in sorted(p for p in folder.rglob("*") if p.suffix.lower() in AUDIO_SUFFIXES):
        try:
            with AudioFile(path) as audio:
                duration_s = audio.frame_count / audio.rate_hz
        except UserError as error:
            log.warning("left out %s", error)
            continue
        if duration_s < 0.25:
            log.warning("left out %s: shorter than 0.25 s", path)
            continue
        name = path.relative_to(folder).as_posix()
        row = described.get(folder.resolve() / name)
        cells = row.cells if row else {}
        group, category = cells.get("split_group") or name, cells.get("category") or path.parent.name
        credit = ", ".join(filter(None, (cells.get(c) for c in ("author", "recording_id", "licence"))))
        recordings.append(Recording(path, name, group, category, duration_s, credit))
    if not recordings:
        raise UserError(f"{folder} holds no readable WAV, FLAC, Ogg or MP3 files")
    return recordings


def matching(recordings: Sequence[Recording], patterns: Sequence[str]) -> list[Recording]:
    """The recordings whose names match a pattern, and all others of their groups."""
    groups: set[str] = set()
    for pattern in patterns:
        if not (found := {r.group for r in recordings if fnmatch(r.name, pattern)}):
            raise UserError(f"no recording matches {pattern!r}; names look like {recordings[0].name!r}")
        groups |= found
    return [recording for recording in recordings if recording.group in groups]


def _manifest(folder: Path) -> dict[Path, Row]:
    for base in (folder, folder.parent):
        if (base / _MANIFEST).is_file():
            rows = read_table(base / _MANIFEST, ["file", "split_group"])
            return {base / row.text("file").replace("\\", "/"): row for row in rows}
    return {}
