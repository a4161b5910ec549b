"""Print the readings that the outbox holds, delivered or not. It works beside the running daemon.

example:
  dinwatch export --config config.yaml --since 2027-01-31T00:00Z > readings.jsonl
"""

import argparse

from dinwatch.core.node_options import add_config, add_period
from dinwatch.core.rows import FORMATS, print_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add_period(parser, required=False)
    parser.add_argument("--format", choices=FORMATS, default="jsonl")


def run(options: argparse.Namespace) -> int:
    import msgspec

    from dinwatch.delivery.archive import stored_payloads
    from dinwatch.updates.ledger import running_config

    payloads = stored_payloads(
        running_config(options.config).storage.directory, "reading", options.since, options.until
    )
    print_rows(map(msgspec.json.decode, payloads), options.format)
    return 0
