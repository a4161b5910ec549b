"""Start a broker, nodes and the hub on loopback, open the hub's page, and print the readings as they arrive.

Without files, the nodes hear synthetic streets. Each file is first played at full speed, as the minutes
just past, and then over and over in real time. Stop it with Ctrl-C; nothing is kept.

example:
  dinwatch demo street.wav --full-scale-db 120
"""

import argparse
from pathlib import Path

from dinwatch.core import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="up to 20")
    arguments.add_full_scale(parser)
    arguments.add_channels(parser)
    parser.add_argument("--once", action="store_true", help="stop when each sound has been played once")
    parser.add_argument(
        "--port", type=arguments.whole_number(0, 65_535), default=0, help="the page's (default: a free one)"
    )


def run(options: argparse.Namespace) -> int:
    from dinwatch_deploy.demo.show import show

    return show(options.files, options.full_scale_db, options.channels, options.once, options.port)
