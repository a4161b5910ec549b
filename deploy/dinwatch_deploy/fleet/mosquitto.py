"""Mosquitto's files for a fleet: TLS, who may do what, and queues for a long outage of the hub."""

import base64
import hashlib
import secrets
from collections.abc import Sequence
from pathlib import Path

from dinwatch.core import orders
from dinwatch.core.formats import foreign_topics
from dinwatch.core.gaps import MISSING_TOPIC
from dinwatch_deploy.fleet.fleet_file import Member
from dinwatch_deploy.fleet.vault import OPERATOR, Vault

_OUTAGE_DAYS = 3
_MESSAGES_PER_NODE_DAY = 13_000  # readings, health and summaries, with some room
_HASH_ROUNDS = 101  # Mosquitto's own; the passwords are random, so more would add nothing


def login_name(user: str) -> str:
    """No node's id can begin with an @, so no certificate can be taken for a login."""
    return f"@{user}"


def login_port(node_port: int) -> int:
    return node_port + 1


def write_broker_files(
    vault: Vault, members: Sequence[Member], hosts: list[str], etc: Path, state: Path
) -> None:
    """Into the vault's broker folder, which is to be copied to `etc` on the broker's host."""
    users, port = vault.users(), members[0].config.mqtt.address.port
    vault.issue_server(hosts)
    tls = f"certfile {etc}/server.crt\nkeyfile {etc}/server.key\n"
    files = {
        "ca.crt": vault.authority_certificate,
        "revoked.crl": vault.revocation_list(),
        "passwords": "".join(
            f"{login_name(user)}:{_hashed(password)}\n" for user, password in users.items()
        ).encode(),
        "acl": _acl(members, [m for m in members if vault.has_certificate(m.id)], list(users)).encode(),
        "mosquitto.conf": f"""\
# Made by `dinwatch fleet credentials`. Change the fleet file, not this.
allow_anonymous false
password_file {etc}/passwords
acl_file {etc}/acl
max_packet_size {orders.LARGEST_FILE_BYTES + 1000}
set_tcp_nodelay true

# {_OUTAGE_DAYS} days of every node's messages wait for a subscriber with a session, such as the hub.
max_queued_messages {len(members) * _OUTAGE_DAYS * _MESSAGES_PER_NODE_DAY}
max_inflight_messages 1000
persistent_client_expiration {2 * _OUTAGE_DAYS}d
persistence true
persistence_location {state}/
autosave_interval 300

# Nodes, by certificate. One cannot take over another's connection or session by its client id.
listener {port}
{tls}cafile {etc}/ca.crt
crlfile {etc}/revoked.crl
require_certificate true
use_identity_as_username true
use_username_as_clientid true

# The operator, the hub and dashboards, by password
listener {login_port(port)}
{tls}""".encode(),
    }
    for name, content in files.items():
        vault.write(f"broker/{name}", content)


def _acl(members: Sequence[Member], admitted: Sequence[Member], users: list[str]) -> str:
    prefixes = sorted({member.config.mqtt.prefix for member in members})
    rules = {login_name(user): ["read #"] for user in users}
    rules.get(login_name("hub"), []).extend(f"write {prefix}/+/{MISSING_TOPIC}" for prefix in prefixes)
    for prefix in prefixes:
        rules[login_name(OPERATOR)] += [
            f"write {prefix}/{topic}" for topic in ("+/update", "+/command", f"{orders.FILES_TOPIC}/+")
        ]
    for member in admitted:
        root, files = member.config.topic_root, f"{member.config.mqtt.prefix}/{orders.FILES_TOPIC}/+"
        readable = [files, *(f"{root}/{topic}" for topic in ("update", "command", MISSING_TOPIC))]
        writable = [f"{root}/#", *foreign_topics(member.config).values()]
        rules[member.id] = [f"write {topic}" for topic in writable] + [f"read {topic}" for topic in readable]
    return "\n".join(
        f"user {user}\n" + "".join(f"topic {rule}\n" for rule in lines) for user, lines in rules.items()
    )


def _hashed(password: bytes) -> str:
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password, salt, _HASH_ROUNDS)
    return f"$7${_HASH_ROUNDS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"
