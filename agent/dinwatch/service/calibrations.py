"""The log of calibrations, and which one is in use."""

import contextlib
import logging
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec

from dinwatch.core.arguments import FULL_SCALE_LIMITS_DB
from dinwatch.core.config import Config
from dinwatch.core.errors import UserError
from dinwatch.core.files import replacing

log = logging.getLogger(__name__)

_FILE_NAME = "calibrations.jsonl"


class Entry(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    time: datetime
    input: int
    calibrator_db: float | None
    # None withdraws the input's measurement
    full_scale_db: (
        Annotated[float, msgspec.Meta(ge=FULL_SCALE_LIMITS_DB[0], le=FULL_SCALE_LIMITS_DB[1])] | None
    )
    drift_db: float | None  # how much too high the calibrator read before


class InUse(NamedTuple):
    full_scale_db: float
    measured_at: datetime | None  # None for a value that was typed in


class Calibrations:
    """An input's latest measurement wins over the configuration's value."""

    def __init__(self, config: Config) -> None:
        typed = config.calibration.full_scale_db
        self._typed = typed if isinstance(typed, list) else [] if typed is None else [typed]
        self._path: Path = config.storage.directory / _FILE_NAME
        self._content = b""
        self.entries: list[Entry] = []
        self.refresh()

    def refresh(self) -> None:
        """Takes up what `dinwatch calibrate` has saved since. If the disk fails, what is known stays."""
        try:
            content = self._path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            if not self._content:
                raise UserError(f"cannot read the calibrations in {self._path}: {error.strerror}") from error
            return
        if content != self._content:
            self._content, self.entries = content, []
            for number, line in enumerate(content.splitlines(), start=1):
                try:
                    self.entries += [msgspec.json.decode(line, type=Entry)] if line.strip() else []
                except msgspec.DecodeError as error:
                    log.error("%s, line %d is damaged (%s); calibrate again", self._path, number, error)

    def find(self, channel: int, input_number: int) -> InUse | None:
        latest = next((entry for entry in reversed(self.entries) if entry.input == input_number), None)
        if latest and latest.full_scale_db is not None:
            return InUse(latest.full_scale_db, latest.time)
        return InUse(self._typed[channel % len(self._typed)], None) if self._typed else None

    def in_use(self, inputs: Sequence[int]) -> list[InUse]:
        found = {number: self.find(channel, number) for channel, number in enumerate(inputs)}
        if missing := [number for number, calibration in found.items() if calibration is None]:
            raise UserError(
                f"input {missing[0]} has no calibration, and annoyance depends on absolute level; run "
                "`dinwatch calibrate`, or set calibration.full_scale_db to the dB SPL of a full-scale sine"
            )
        return [calibration for calibration in found.values() if calibration]

    def record(self, entry: Entry) -> None:
        self.refresh()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._path) as file:
            file.write(b"\n".join([*self._content.splitlines(), msgspec.json.encode(entry), b""]))
        with contextlib.suppress(OSError):
            self._path.chmod(0o644)  # root may calibrate for a daemon that runs as another user
        self.refresh()
