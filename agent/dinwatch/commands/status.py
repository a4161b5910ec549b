"""Print the running daemon's health. The exit status is 1 if it reports a fault, and 2 if none runs.

example:
  dinwatch status --config config.yaml --format json
"""

import argparse

from dinwatch.core.errors import UserError
from dinwatch.core.node_options import add_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(options: argparse.Namespace) -> int:
    import msgspec

    from dinwatch.core.health import Health
    from dinwatch.service import control
    from dinwatch.updates.ledger import running_config

    directory = running_config(options.config).storage.directory
    if not (health := control.ask(directory, control.AskHealth(), Health)):
        raise UserError(
            f"no daemon is running on {directory}; start it with `systemctl start dinwatch` or `dinwatch run`"
        )
    if options.format == "json":
        print(msgspec.json.encode(health).decode())
    else:
        for name, value in msgspec.to_builtins(health).items():
            if value is not None:
                print(
                    f"{name:<22}{', '.join(map(str, value)) or 'none' if isinstance(value, list) else value}"
                )
    return 1 if health.faults else 0
