"""Calibrate each input with a 1 kHz sound calibrator, and save the result in the storage directory.

Start this first, then fit the calibrator. A running daemon goes on, marks these windows as not valid,
and takes up the result at once.

example:
  dinwatch calibrate --config config.yaml --level-db 94
"""

import argparse
import logging
import time

from dinwatch.core import arguments
from dinwatch.core.node_options import add_config

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        "--level-db",
        type=arguments.number(70, 130),
        metavar="DB",
        help="the calibrator's level (default: 94 or 114, whichever the tone now reads within 6 dB of)",
    )
    arguments.add_channels(parser)
    parser.add_argument(
        "--timeout-s", type=arguments.number(1, 3600), default=120, metavar="S", help="for each input"
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--log", action="store_true", help="print the earlier calibrations instead")
    instead.add_argument("--forget", action="store_true", help="go back to calibration.full_scale_db instead")


def run(options: argparse.Namespace) -> int:
    from dinwatch.core.errors import UserError
    from dinwatch.core.reading import utc_time
    from dinwatch.service.calibrating import calibrate
    from dinwatch.service.calibrations import Calibrations, Entry
    from dinwatch.updates.ledger import running_config

    config = running_config(options.config)
    calibrations = Calibrations(config)
    if options.forget:
        if config.calibration.full_scale_db is None:
            raise UserError("there is no calibration.full_scale_db to go back to; set it first")
        for number in options.channels or sorted({entry.input for entry in calibrations.entries}):
            calibrations.record(
                Entry(
                    time=utc_time(time.time()),
                    input=number,
                    calibrator_db=None,
                    full_scale_db=None,
                    drift_db=None,
                )
            )
    if not (options.log or options.forget):
        log.info("fit the calibrator on a microphone, and keep it still for 20 s")
    listed = options.log or options.forget
    for entry in (
        calibrations.entries
        if listed
        else calibrate(config, options.channels, options.level_db, options.timeout_s)
    ):
        drift = "" if entry.drift_db is None else f", drift {entry.drift_db:+.2f} dB"
        result = f"full scale {entry.full_scale_db} dB from {entry.calibrator_db} dB{drift}"
        outcome = result if entry.full_scale_db else "forgotten"
        print(f"{entry.time:%Y-%m-%dT%H:%M:%SZ}  input {entry.input}: {outcome}", flush=True)
    return 0
