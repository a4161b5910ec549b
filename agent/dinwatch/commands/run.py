"""Measure the sound and publish a reading every 8 s, until SIGTERM or Ctrl-C.

With a file as its source, it ends once the outbox is empty.

example:
  dinwatch run --config config.yaml
"""

import argparse
import logging
import os
import signal
import sys
import threading

from dinwatch.core.node_options import add_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)


def run(options: argparse.Namespace) -> int:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())

    from dinwatch.service.lifecycle import run_daemon
    from dinwatch.service.throttle import Throttle

    for handler in logging.getLogger().handlers:
        handler.addFilter(Throttle())
    if (status := run_daemon(options.config, stopping)) is None and not stopping.is_set():
        # The same process id, so that systemd, or whatever started the daemon, notices nothing
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    return status or 0
