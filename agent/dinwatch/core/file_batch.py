"""What `analyze` and `psychoacoustics` share: their options, and the pipeline over many files."""

import argparse
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from dinwatch.core import arguments
from dinwatch.core.errors import UserError
from dinwatch.core.rows import FORMATS, Row, print_rows

if TYPE_CHECKING:
    from dinwatch.core.pipeline import Result, Scorer

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="WAV, FLAC, Ogg or MP3, at any rate"
    )
    arguments.add_full_scale(parser)
    arguments.add_channels(parser)
    arguments.add_sound_field(parser)
    parser.add_argument(
        "--noise-floor-db",
        type=arguments.number(0, 80),
        metavar="DB",
        help="the microphone's own noise, dB(A)",
    )
    parser.add_argument(
        "--response-file",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="the maker's calibration file; twice for one per channel",
    )
    parser.add_argument(
        "--third-octaves", action="store_true", help="add 31 band levels to JSON and CSV rows"
    )
    parser.add_argument("--format", choices=FORMATS, default="table")
    arguments.add_jobs(parser)


def run(
    options: argparse.Namespace,
    make_scorer: Callable[[], "Scorer"],
    to_row: Callable[["Result"], Row],
    window_s: float,
) -> int:
    """Prints the rows in the order of the files. A bad file is reported, and the others go on."""
    from dinwatch.core.response import read_response

    for path in options.response_file:
        read_response(path)
    make_scorer()  # a mistake that is not one file's is reported once, and first
    rows_of = partial(_file_rows, options, make_scorer, to_row, window_s)
    failures = []

    def rows() -> Iterator[Row]:
        for item in _items(rows_of, options.files, options.jobs):
            if isinstance(item, UserError):
                log.error("%s", item)
                failures.append(item)
            else:
                yield item

    print_rows(rows(), options.format)
    return 2 if failures else 0


def _items(
    rows_of: Callable[[Path], Iterator[Row | UserError]], files: list[Path], jobs: int
) -> Iterator[Row | UserError]:
    if min(jobs, len(files)) == 1:
        for path in files:
            yield from rows_of(path)
        return
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(min(jobs, len(files)))
    try:
        for items in pool.map(partial(_listed, rows_of), files):
            yield from items
    finally:
        pool.shutdown(cancel_futures=True)


def _listed(rows_of: Callable[[Path], Iterator[Row | UserError]], path: Path) -> list[Row | UserError]:
    return list(rows_of(path))


def _file_rows(
    options: argparse.Namespace,
    make_scorer: Callable[[], "Scorer"],
    to_row: Callable[["Result"], Row],
    window_s: float,
    path: Path,
) -> Iterator[Row | UserError]:
    from dinwatch.core.pipeline import Pipeline
    from dinwatch.core.response import ResponseCorrection, read_response
    from dinwatch.core.windows import file_windows

    corrections = [ResponseCorrection(*read_response(file)) for file in options.response_file]
    name = str(path).encode(errors="replace").decode()
    try:
        full_scale_db = options.full_scale_db or _noted_full_scale_db(path, options.channels)
        pipeline = Pipeline(
            make_scorer(), full_scale_db, options.noise_floor_db, corrections, options.third_octaves
        )
        for window in file_windows(path, options.channels, window_s):
            yield {"file": name, "start_s": window.offset_s, **to_row(pipeline.measure(window))}
    except UserError as error:
        yield error


def _noted_full_scale_db(path: Path, channels: list[int] | None) -> Sequence[float]:
    from dinwatch.core.clip_file import calibration_of, read_note

    noted_db = calibration_of(path, read_note(path))
    return [noted_db[(channel - 1) % len(noted_db)] for channel in channels] if channels else noted_db
