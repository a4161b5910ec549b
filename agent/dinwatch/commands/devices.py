"""List the audio inputs. Any part of a name that matches only one can be audio.device.

A card that the daemon is using may be missing from the list.

example:
  dinwatch devices
"""

import argparse
import logging

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(options: argparse.Namespace) -> int:
    from dinwatch.capture.process import list_inputs

    if not (devices := list_inputs()):
        log.warning(
            "there are no inputs; plug a microphone in, and check that this user is in the group audio"
        )
        return 0
    print("index  channels  rate_hz  name")
    for device in devices:
        print("{index:>5}  {channels:>8}  {rate_hz:>7}  {name}".format(**device))
    return 0
