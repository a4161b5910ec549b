"""Send a period's delivered readings again, with their identities unchanged, behind the live ones.

example:
  dinwatch resend --config config.yaml --since 2027-01-30T00:00Z --until 2027-01-31T00:00Z
"""

import argparse
from contextlib import closing

from dinwatch.core.errors import UserError
from dinwatch.core.node_options import add_config, add_period


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add_period(parser, required=True)


def run(options: argparse.Namespace) -> int:
    from dinwatch.delivery.archive import outbox_path
    from dinwatch.delivery.database import State
    from dinwatch.delivery.store import open_store
    from dinwatch.service import control
    from dinwatch.service.directory import owning
    from dinwatch.updates.ledger import running_config

    config = running_config(options.config)
    directory = config.storage.directory
    if (count := control.ask(directory, control.Resend(options.since, options.until), int)) is not None:
        print(f"{count} readings are being sent again")
        return 0
    outbox_path(directory)
    with owning(directory), closing(open_store(config)) as store:
        count = store.requeue(State.DELIVERED, options.since, options.until)
        if store.disk_problem:
            raise UserError(f"cannot change the outbox in {directory}: {store.disk_problem}")
    print(f"{count} readings will be sent again when the daemon starts")
    return 0
