"""Try a node's configuration, calibration, model, microphone, disk, clock and broker.

It listens for 8 s, or asks the daemon if that is running. The exit status is 2 if anything fails.

example:
  dinwatch check --config config.yaml
"""

import argparse

from dinwatch.core.errors import UserError
from dinwatch.core.node_options import add_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)


def run(options: argparse.Namespace) -> int:
    from dinwatch.service.preflight import CHECKS, Caution
    from dinwatch.updates.ledger import running_config

    config = running_config(options.config)
    print(f"ok    {'configuration':<14}node {config.node.id}")
    status = 0
    for name, check in CHECKS.items():
        try:
            verdict, text = "ok", check(config)
        except Caution as caution:
            verdict, text = "warn", str(caution)
        except UserError as error:
            verdict, text, status = "FAIL", str(error), 2
        print(f"{verdict:<6}{name:<14}{text}", flush=True)
    return status
