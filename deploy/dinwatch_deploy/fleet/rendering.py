"""A node's configuration as text, and the files that travel with it."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import yaml

from dinwatch.core import orders
from dinwatch.core.config import Config
from dinwatch.core.errors import UserError
from dinwatch.core.yaml_file import read_text
from dinwatch_deploy.fleet.fleet_file import Fleet, Member
from dinwatch_deploy.fleet.vault import Vault

KEY_FILE = "node.key"

_HEADER = "# Made from the fleet file. Change that, not this.\n"
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class Rendered(NamedTuple):
    text: str
    files: dict[str, bytes]  # by name, in the node's files folder


def config_text(config: Config) -> str:
    return _HEADER + str(
        yaml.dump(
            msgspec.to_builtins(config, enc_hook=str), Dumper=_DUMPER, sort_keys=False, allow_unicode=True
        )
    )


def render(fleet: Fleet, member: Member, vault: Vault) -> Rendered:
    """With the fleet's public key and the node's certificate, if there are any.

    A relative path names a file beside the fleet file, which travels; an absolute one, a file on the node.
    """
    config, files, replace = member.config, {}, msgspec.structs.replace

    def attach(content: bytes) -> Path:
        files[name := _name(content)] = content
        return Path(orders.FILES_FOLDER, name)

    try:
        config = orders.with_paths(
            config, lambda path: path if path.is_absolute() else attach(_read(fleet.folder / path))
        )
    except UserError as error:
        raise UserError(f"node {member.id}: {error}") from None
    if vault.exists and not config.updates.public_key:
        config = replace(config, updates=replace(config.updates, public_key=vault.public_key))
    if vault.exists and uses_certificate(member):
        certificate = attach(vault.certificate(member.id))
        authority = config.mqtt.ca_file or attach(vault.authority_certificate)
        config = replace(
            config,
            mqtt=replace(config.mqtt, ca_file=authority, cert_file=certificate, key_file=Path(KEY_FILE)),
        )
    return Rendered(config_text(config), files)


def uses_certificate(member: Member) -> bool:
    """A node that names credentials of its own is on somebody else's broker."""
    mqtt = member.config.mqtt
    return mqtt.address.tls and not (mqtt.username or mqtt.cert_file)


def write_configs(fleet: Fleet, members: Iterable[Member], vault: Vault, out: Path) -> None:
    """Nothing is written unless every node renders, and no secret at all."""
    for member, rendered in [(member, render(fleet, member, vault)) for member in members]:
        write_rendered(rendered, out / member.id)


def write_rendered(rendered: Rendered, folder: Path) -> None:
    (folder / orders.FILES_FOLDER if rendered.files else folder).mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(rendered.text, encoding="utf-8")
    for name, content in rendered.files.items():
        (folder / orders.FILES_FOLDER / name).write_bytes(content)


@lru_cache(64)
def _read(path: Path) -> bytes:
    return read_text(path, orders.LARGEST_FILE_BYTES)


_name = lru_cache(64)(orders.file_name)
