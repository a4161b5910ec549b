"""Making, renewing and revoking a fleet's credentials."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from dinwatch.core.errors import UserError
from dinwatch_deploy.fleet.fleet_file import Fleet
from dinwatch_deploy.fleet.mosquitto import write_broker_files
from dinwatch_deploy.fleet.rendering import uses_certificate
from dinwatch_deploy.fleet.vault import OPERATOR, Vault

_FIRST_USERS = (OPERATOR, "hub", "dashboard")


def provide(
    fleet: Fleet, vault: Vault, renew: list[str], revoke: list[str], etc: Path, state: Path
) -> list[str]:
    """Makes what is missing and changes what is named: a node, a group to renew, or a login as @name.

    Returns what it did, and what is left for the operator to do.
    """
    logins = {name: name[1:] for name in renew + revoke if name.startswith("@")}
    if wrong := [name for name in logins if not re.fullmatch(r"@\w[\w.-]{0,62}", name)]:
        raise UserError(f"{wrong[0]!r} is no name for a login; use letters, digits and dashes after the @")
    if f"@{OPERATOR}" in revoke:
        raise UserError(f"the operator cannot be revoked; use --renew @{OPERATOR}")
    for name in revoke:
        if not (
            vault.password_path(logins[name]).exists()
            if name in logins
            else "/" not in name and vault.has_certificate(name)
        ):
            raise UserError(f"{name} has no credentials to revoke")
    renewed = fleet.chosen(nodes) if (nodes := [name for name in renew if name not in logins]) else []
    is_new, members, done = not vault.exists, [m for m in fleet.members if uses_certificate(m)], []
    vault.create()
    if is_new:
        done.append(
            f"made the fleet's keys in {vault.folder}; back that folder up, "
            "and keep it out of version control"
        )
    if not members:
        return [
            *done,
            "no node has an mqtts:// url without credentials of its own, so no broker files were made",
        ]

    first = [] if vault.password_path(OPERATOR).exists() else list(_FIRST_USERS)
    for user in first + [logins[name] for name in renew if name in logins]:
        vault.new_password(user)
        done.append(f"the password of @{user} is in {vault.password_path(user)}")
    for name in revoke:
        vault.password_path(logins[name]).unlink() if name in logins else vault.revoke(name)
        done.append(f"revoked {name}")
    # A revoked node comes back only by its own name, not with its group.
    wanted = {m.id for m in renewed if m.id in renew or not vault.is_revoked(m.id)}
    due = [
        m.id for m in members if m.id in wanted or not (vault.has_certificate(m.id) or vault.is_revoked(m.id))
    ]
    kept_keys = sum(map(vault.has_certificate, due))
    for node in due:
        vault.issue(node)
    if kept_keys:
        done.append(f"renewed {kept_keys} certificates; send them with `dinwatch fleet push`")
    if len(due) > kept_keys:
        done.append(
            f"made {len(due) - kept_keys} nodes' keys and certificates; "
            "they travel with `dinwatch fleet install`"
        )
    hosts = {m.config.mqtt.address.host for m in members} | {
        urlsplit(fleet.broker or "").hostname or "localhost"
    }
    write_broker_files(vault, members, sorted(hosts), etc, state)
    return [*done, f"copy {vault.folder / 'broker'} to {etc} on the broker, and reload Mosquitto"]
