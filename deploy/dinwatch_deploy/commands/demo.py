"""Start a broker on loopback, a node for each file, and a live view of the readings that arrive.

Without files, the node hears a synthetic street. No microphone or broker of your own is needed.

example:
  dinwatch demo street.wav --full-scale-db 120
"""

import argparse
from pathlib import Path

from dinwatch.core import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    arguments.add_full_scale(parser, required=False)
    arguments.add_channels(parser)
    parser.add_argument("--realtime", action="store_true", help="one reading every 8 s, as a node gives them")
    parser.add_argument(
        "--port", type=arguments.whole_number(0, 65_535), default=0, help="the broker's (default: a free one)"
    )


def run(options: argparse.Namespace) -> int:
    from dinwatch_deploy.demo.show import show

    return show(options.files, options.full_scale_db, options.channels, options.realtime, options.port)
