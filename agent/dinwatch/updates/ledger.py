"""Which configuration a node runs. One file holds it all, so every change is whole or absent."""

import hashlib
import logging
from pathlib import Path
from typing import Literal

import msgspec

from dinwatch.core.config import LARGEST_CONFIG_BYTES, Config, parse_config
from dinwatch.core.errors import UserError
from dinwatch.core.files import replacing
from dinwatch.core.health import UpdateState
from dinwatch.core.orders import FILES_FOLDER, Update
from dinwatch.core.yaml_file import read_text
from dinwatch.updates.rules import admitted

log = logging.getLogger(__name__)


class Entries(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    installed: str = ""  # digest of the installed configuration, which the updates build on
    revisions: dict[str, int] = {}  # the highest taken, by topic
    state: UpdateState = "none"  # of the update with that revision
    problem: str | None = None
    good: Update | None = None
    trial: Update | None = None
    trial_begun: bool = False


class Ledger:
    def __init__(self, config_path: Path) -> None:
        self._installed_text = read_text(config_path, LARGEST_CONFIG_BYTES)
        self._config_folder = config_path.absolute().parent
        self.installed = parse_config(self._installed_text, str(config_path), self._config_folder)
        self._path = self.installed.storage.directory / "updates.json"
        self.files_folder = self.installed.storage.directory / FILES_FOLDER
        self.entries = self._read() if self.installed.updates.public_key else Entries()
        if self.entries.installed != (digest := hashlib.sha256(self._installed_text).hexdigest()):
            # A newly installed configuration replaces what was pushed; old orders stay old.
            self.entries = Entries(installed=digest, revisions=self.entries.revisions)

    @property
    def running(self) -> Update | None:
        return self.entries.trial if self.entries.trial_begun else self.entries.good

    @property
    def running_text(self) -> bytes:
        return self.running.config.encode() if self.running else self._installed_text

    def config(self) -> Config:
        """As it is being run."""
        return self.admit(self.running)[0] if self.running else self.installed

    def admit(self, update: Update) -> tuple[Config, list[Path]]:
        return admitted(update.config, self.installed, self._config_folder, self.files_folder)

    def begin_run(self) -> None:
        """A trial gets one run. If that ended without a verdict, the power failed or the daemon crashed."""
        if self.entries.trial_begun:
            self.roll_back("the node stopped during the trial")
        elif self.entries.trial:
            try:
                self._change(trial_begun=True)
            except OSError as error:
                self.roll_back(f"the disk failed: {error}")

    def take(self, topic: str, revision: int) -> None:
        self._change(revisions=self.entries.revisions | {topic: revision})

    def conclude(self, update: Update, problem: str | None) -> None:
        """Puts an update on trial from the next start, or rejects it for good."""
        revisions = self.entries.revisions | {"update": update.revision}
        trial = None if problem else update
        self._change(
            revisions=revisions, state="rejected" if problem else "trial", problem=problem, trial=trial
        )

    def confirm(self) -> None:
        self._change(state="applied", good=self.entries.trial, trial=None, trial_begun=False)
        needed = self.admit(self.running)[1] if self.running else []
        for path in set(self.files_folder.glob("*")) - set(needed):
            path.unlink()

    def roll_back(self, problem: str) -> None:
        """From a trial to the last good configuration; from that, for this run, to the installed one."""
        log.error("going back to the configuration before: %s", problem)
        was_trial = self.entries.trial is not None
        good = self.entries.good if was_trial else None
        self.entries = msgspec.structs.replace(
            self.entries, state="rolled_back", problem=problem, good=good, trial=None, trial_begun=False
        )
        try:
            if was_trial:
                self._change()
        except OSError as error:  # the next start finds a trial that has had its run
            log.error("cannot write %s: %s", self._path, error)

    def _change(self, **changes: object) -> None:
        entries = msgspec.structs.replace(self.entries, **changes)
        with replacing(self._path) as file:
            file.write(msgspec.json.encode(entries))
        self.entries = entries

    def _read(self) -> Entries:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=Entries)
        except (FileNotFoundError, NotADirectoryError):
            return Entries()
        except PermissionError as error:
            raise UserError(
                f"cannot read {self._path}; run this as the daemon's user, or with sudo"
            ) from error
        except (OSError, msgspec.DecodeError) as error:
            log.error("%s is damaged (%s); using the installed configuration", self._path, error)
            return Entries()


def running_config(config_path: Path) -> Config:
    """The installed configuration, or the update that has replaced it."""
    return Ledger(config_path).config()
