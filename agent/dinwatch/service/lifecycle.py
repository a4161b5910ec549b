"""One run of the daemon, from choosing its configuration to its exit status."""

import threading
from contextlib import ExitStack
from pathlib import Path

from dinwatch.core.errors import UserError
from dinwatch.service.directory import owning
from dinwatch.service.wiring import assemble
from dinwatch.updates.ledger import Ledger


def run_daemon(config_path: Path, stopping: threading.Event) -> int | None:
    """None asks for a fresh start. An update that cannot even start gives way to what was there before."""
    with owning(Ledger(config_path).installed.storage.directory):
        ledger = Ledger(config_path)  # again, now that nothing else can change it
        ledger.begin_run()
        while True:
            with ExitStack() as stack:
                try:
                    daemon = assemble(ledger, stopping, stack)
                except UserError as error:
                    if ledger.running is None:
                        raise
                    ledger.roll_back(f"it did not start: {error}")
                else:
                    return daemon.run()
