"""Make labelled 8 s two-channel clips from a folder of recordings and from synthetic sound.

Run it again to resume, or with more --clips to add to a data set. A clip takes about 1.6 MB.

example:
  dinwatch dataset recordings/ --out build/dataset --clips 2000
"""

import argparse
import logging
from pathlib import Path

from dinwatch.core import arguments

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", type=Path, metavar="FOLDER")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--clips", type=arguments.whole_number(2, 999_999), default=2000, metavar="N")
    parser.add_argument(
        "--hold-out",
        action="append",
        default=[],
        metavar="PATTERN",
        help="recordings to leave unused, with their groups, such as 'cabin/*'; may be repeated",
    )
    arguments.add_seed(parser)
    arguments.add_jobs(parser)


def run(options: argparse.Namespace) -> int:
    from dinwatch_convert.dataset.build import build
    from dinwatch_convert.dataset.corpus import find_recordings, matching

    recordings = find_recordings(options.recordings)
    held_out = set(matching(recordings, options.hold_out))
    used = [recording for recording in recordings if recording not in held_out]
    made = build(used, options.out, options.clips, options.seed, options.jobs)
    log.info("made %d clips from %d recordings; %d were there already", made, len(used), options.clips - made)
    return 0
