"""Measure the sound and publish a reading every 8 s, until SIGTERM or Ctrl-C.

With a file as its source, it ends once the outbox is empty.

example:
  dinwatch run --config config.yaml
"""

import argparse
import logging
import signal
import threading

from dinwatch.commands.options import add_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)


def run(options: argparse.Namespace) -> int:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())

    from dinwatch.core.config import load_config
    from dinwatch.service.throttle import Throttle
    from dinwatch.service.wiring import run_daemon

    for handler in logging.getLogger().handlers:
        handler.addFilter(Throttle())
    return run_daemon(load_config(options.config), stopping)
