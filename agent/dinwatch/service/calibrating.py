"""Taking a calibration: waiting for a steady tone on each input, from the daemon or from the device."""

import logging
import time
from collections.abc import Generator, Iterator
from contextlib import closing

from dinwatch.capture.opening import open_source
from dinwatch.core.arguments import FULL_SCALE_LIMITS_DB
from dinwatch.core.calibrator import CALIBRATOR_LEVELS_DB, Tone
from dinwatch.core.config import Config
from dinwatch.core.errors import UserError
from dinwatch.core.reading import utc_time
from dinwatch.service import control
from dinwatch.service.calibrations import Calibrations, Entry, InUse
from dinwatch.service.listening import Heard

log = logging.getLogger(__name__)

_STEADY_DB = 0.3  # from the lowest moment to the highest
_SHORTEST_S = 4
_PURE_SHARE = 0.9
_CROSSTALK_DB = 10  # a tone this far below the other channel's has leaked from it
_RECOGNISED_DB = 6


def calibrate(
    config: Config, wanted: list[int] | None, level_db: float | None, timeout_s: float
) -> Iterator[Entry]:
    """Saves and yields each input's calibration as it is made."""
    calibrations = Calibrations(config)
    done: set[int] = set()
    problems: dict[int, str] = {}
    left = set(wanted or config.audio.channels or [1])
    deadline_s = time.monotonic() + timeout_s
    with closing(_listen(config)) as windows:
        for heard in windows:
            if heard.inputs:
                if unknown := set(wanted or []) - set(heard.inputs):
                    raise UserError(f"input {min(unknown)} is not in use; the node listens to {heard.inputs}")
                left = set(wanted or heard.inputs) - done
            for channel, (number, tone) in enumerate(zip(heard.inputs, heard.tones, strict=False)):
                if number not in left or not _is_calibrator(tone, heard.tones):
                    continue
                if problem := _problem(tone):
                    problems[number] = problem
                    continue
                entry = _entry(number, tone, level_db, calibrations.find(channel, number))
                calibrations.record(entry)
                yield entry
                done.add(number)
                left.remove(number)
                deadline_s = time.monotonic() + timeout_s
                if left:
                    log.info("now move the calibrator to input %d", min(left))
            if not left or time.monotonic() > deadline_s:
                break
    if left:
        problem = problems.get(
            min(left), "no 1 kHz tone was heard; switch the calibrator on, and seat it on the microphone"
        )
        raise UserError(f"input {min(left)} was not calibrated: {problem}")


def _listen(config: Config) -> Generator[Heard, None, None]:
    """Yields at least every few seconds, and each window once."""
    nothing, last_start_s = Heard(0, [], []), None
    while heard := control.ask(config.storage.directory, control.AskTones(), Heard):
        yield heard if heard.start_monotonic_s != last_start_s else nothing
        last_start_s = heard.start_monotonic_s
        time.sleep(0.5)
    with closing(open_source(config.audio, hurry=True)) as source:
        while not source.finished:
            yield from [Heard.of(captured) for captured in source.read(1)] or [nothing]
            if source.state in ("missing", "hung"):
                raise UserError(f"{source.detail}; `dinwatch devices` lists the inputs")


def _is_calibrator(tone: Tone, both: list[Tone]) -> bool:
    loudest_dbfs = max(each.level_dbfs for each in both)
    return (
        tone.duration_s >= _SHORTEST_S
        and tone.pure_share > 0.3
        and tone.level_dbfs > loudest_dbfs - _CROSSTALK_DB
    )


def _problem(tone: Tone) -> str | None:
    if tone.clipped:
        return "the tone clips; lower the mixer's gain, or use 94 dB"
    if tone.spread_db > _STEADY_DB:
        return (
            f"the tone is unsteady ({tone.spread_db:.1f} dB, limit {_STEADY_DB}); "
            "seat the calibrator firmly, "
            "check its battery, and switch off any automatic gain"
        )
    return (
        "there is too much other sound; seat the calibrator firmly" if tone.pure_share < _PURE_SHARE else None
    )


def _entry(number: int, tone: Tone, level_db: float | None, before: InUse | None) -> Entry:
    read_db = before.full_scale_db + tone.level_dbfs if before else None
    if level_db is None:
        level_db = next(
            (db for db in CALIBRATOR_LEVELS_DB if read_db and abs(read_db - db) <= _RECOGNISED_DB), None
        )
    if level_db is None:
        reason = f"reads {read_db:.1f} dB by the present calibration" if read_db else "has no calibration yet"
        raise UserError(f"input {number} {reason}, so 94 and 114 dB cannot be told apart; give --level-db")
    full_scale_db = round(level_db - tone.level_dbfs, 2)
    if not FULL_SCALE_LIMITS_DB[0] <= full_scale_db <= FULL_SCALE_LIMITS_DB[1]:
        raise UserError(
            f"input {number} would have its full scale at {full_scale_db} dB; check the gain and --level-db"
        )
    drift_db = None if read_db is None else round(read_db - level_db, 2)
    return Entry(
        time=utc_time(time.time()),
        input=number,
        calibrator_db=level_db,
        full_scale_db=full_scale_db,
        drift_db=drift_db,
    )
