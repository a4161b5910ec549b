"""What an update may change."""

from operator import attrgetter
from pathlib import Path

from dinwatch.core import orders
from dinwatch.core.config import Config, parse_config
from dinwatch.core.errors import UserError

_FIXED = ("node.id", "updates.public_key", "storage.directory")
# These may be dropped but not pointed elsewhere, or an update could have any file played or sent
# as a password.
_FIXED_OR_UNSET = ("audio.file", "mqtt.password_file", "mqtt.password_credential", "mqtt.key_file")


def admitted(
    text: str, installed: Config, config_folder: Path, files_folder: Path
) -> tuple[Config, list[Path]]:
    """The update's configuration, and the attached files that it needs."""
    config = parse_config(text.encode(), "the update", config_folder)
    for key in _FIXED + _FIXED_OR_UNSET:
        value = attrgetter(key)(config)
        if value != attrgetter(key)(installed) and (value is not None or key in _FIXED):
            raise UserError(f"an update cannot change {key}; that takes `dinwatch fleet install`")
    installed_paths: list[Path] = []
    orders.with_paths(installed, lambda path: installed_paths.append(path) or path)  # type: ignore[func-returns-value]
    own_folders, attached = (config_folder.resolve(), installed.storage.directory.resolve()), []

    def located(path: Path) -> Path:
        if orders.is_attachment(path) and path.parent.parent == config_folder and not path.exists():
            attached.append(files_folder / path.name)
            return attached[-1]
        if path in installed_paths or any(map(path.resolve().is_relative_to, own_folders)):
            return path
        raise UserError(f"{path} is outside the node's own folders")

    return orders.with_paths(config, located), attached
