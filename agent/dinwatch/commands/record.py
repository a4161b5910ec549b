"""Save a stated number of 8 s clips, each with its calibration, for a listening test.

This is the only way in which a node stores audio. Clips may hold speech: check what the law asks of you.

example:
  dinwatch record --config config.yaml --clips 200 --every 4 --out clips/
"""

import argparse
from pathlib import Path

from dinwatch.core import arguments
from dinwatch.core.errors import UserError
from dinwatch.core.node_options import add_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        "--clips", type=arguments.whole_number(1, 5000), required=True, metavar="N", help="3 MB each"
    )
    parser.add_argument(
        "--every", type=arguments.whole_number(1, 450), default=1, metavar="N", help="keep one window in N"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")


def run(options: argparse.Namespace) -> int:
    from dinwatch.service.recording import record
    from dinwatch.updates.ledger import running_config

    saved = 0
    for path in record(running_config(options.config), options.out, options.clips, options.every):
        print(path, flush=True)
        saved += 1
    if not saved:
        raise UserError("no clip was fit to keep; try the microphone with `dinwatch check`")
    return 0
