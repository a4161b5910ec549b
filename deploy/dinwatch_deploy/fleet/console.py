"""The operator's connection to the broker, and what the retained messages there say of each node."""

import contextlib
import queue
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from dinwatch.core import orders
from dinwatch.core.config import Mqtt
from dinwatch.core.credentials import load_credentials
from dinwatch.core.errors import UserError
from dinwatch.core.health import Health
from dinwatch_deploy.fleet.fleet_file import Fleet, Member
from dinwatch_deploy.fleet.mosquitto import login_name, login_port
from dinwatch_deploy.fleet.rendering import uses_certificate
from dinwatch_deploy.fleet.vault import OPERATOR, Vault

_TOPICS = ("status", "health", "config", "update", "command")
_NODES_PER_REQUEST = 100  # their retained messages fit in a broker's default queue
_ANSWER_S = 30
_QUIET_S = 0.2


@dataclass
class Seen:
    online: bool | None = None  # None if it has never been heard of
    health: Health | None = None
    config: str | None = None  # what it is running
    update: orders.Order | None = None  # the latest orders that the broker holds for it
    command: orders.Order | None = None


def operator_login(
    fleet: Fleet, vault: Vault, url: str | None, username: str | None, password_file: Path | None
) -> Mqtt:
    """On the fleet's own broker, the operator's login; on another, what is given."""
    mqtt = fleet.members[0].config.mqtt
    try:
        if vault.password_path(OPERATOR).exists() and uses_certificate(fleet.members[0]) and not username:
            host = f"[{mqtt.address.host}]" if ":" in mqtt.address.host else mqtt.address.host
            return Mqtt(
                url or fleet.broker or f"mqtts://{host}:{login_port(mqtt.address.port)}",
                username=login_name(OPERATOR),
                password_file=vault.password_path(OPERATOR),
                ca_file=vault.folder / "ca.crt",
            )
        ca_file = fleet.folder / mqtt.ca_file if mqtt.ca_file else None
        return Mqtt(
            url or fleet.broker or mqtt.url,
            protocol=mqtt.protocol,
            username=username,
            password_file=password_file,
            ca_file=ca_file,
        )
    except ValueError as error:
        raise UserError(f"the operator's broker: {error}") from None


class Console:
    """Messages are taken in only while one of its methods waits, so `seen` never changes under a caller."""

    def __init__(
        self, mqtt: Mqtt, members: Sequence[Member], public_key: str | None, prefix: str | None
    ) -> None:
        self._public_key, self._url, self._prefix = public_key, mqtt.url, prefix
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._answered: set[int] = set()
        self._nodes = {self.root(member): member.id for member in members}
        self.seen = {member.id: Seen() for member in members}
        credentials = load_credentials(mqtt)
        protocol = paho.MQTTv5 if mqtt.protocol == "5" else paho.MQTTv311
        client = self._client = paho.Client(
            CallbackAPIVersion.VERSION2, protocol=protocol, reconnect_on_failure=False
        )
        client.on_connect = lambda _c, _d, _f, reason, _p: self._post(0, [reason])
        client.on_publish = lambda _c, _d, mid, reason, _p: self._post(mid, [reason])
        client.on_subscribe = lambda _c, _d, mid, reasons, _p: self._post(mid, reasons)
        client.on_unsubscribe = lambda _c, _d, mid, _r, _p: self._post(mid, [])
        client.on_message = lambda _c, _d, message: self._events.put(lambda: self._note(message))
        client.on_disconnect = lambda *_: self._events.put(self._lost)
        credentials.apply(client)
        try:
            client.connect(mqtt.address.host, mqtt.address.port)
        except (OSError, ssl.SSLError) as error:
            raise UserError(f"cannot reach {mqtt.url}: {error}; name the broker with --broker") from error
        client.loop_start()
        self._await([0])
        roots = list(self._nodes)
        for first in range(0, len(roots), _NODES_PER_REQUEST):
            topics = [
                (f"{root}/{topic}", 0)
                for root in roots[first : first + _NODES_PER_REQUEST]
                for topic in _TOPICS
            ]
            # The answer to a second request comes behind the first one's retained messages.
            self._await([client.subscribe(topics)[1], client.unsubscribe("dinwatch-no-topic")[1]])
        self.wait(lambda: False, _QUIET_S)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def prefix(self, member: Member) -> str:
        return self._prefix or member.config.mqtt.prefix

    def root(self, member: Member) -> str:
        return f"{self.prefix(member)}/{member.id}"

    def retain(self, messages: dict[str, bytes]) -> None:
        """Returns once the broker has accepted them all."""
        items = list(messages.items())
        for first in range(0, len(items), 10):
            self._await(
                [self._client.publish(*item, qos=1, retain=True).mid for item in items[first : first + 10]]
            )

    def wait(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            try:
                self._events.get(timeout=max(0, deadline_s - time.monotonic()))()
                while not self._events.empty():
                    self._events.get()()
            except queue.Empty:
                return False
        return True

    def _await(self, mids: Sequence[int | None]) -> None:
        if not self.wait(lambda: self._answered.issuperset(mids), _ANSWER_S):
            raise UserError(f"{self._url} does not answer")
        self._answered.clear()

    def _post(self, mid: int, reasons: Sequence[Any]) -> None:
        def answer() -> None:
            if refusal := next((reason for reason in reasons if reason.is_failure), None):
                raise UserError(
                    f"{self._url} refuses the operator: {refusal}; check its credentials and access rules"
                )
            self._answered.add(mid)

        self._events.put(answer)

    def _lost(self) -> None:
        raise UserError(f"{self._url} closed the connection; check the port, and run the command again")

    def _note(self, message: paho.MQTTMessage) -> None:
        root, _, topic = message.topic.rpartition("/")
        seen = self.seen[self._nodes[root]]
        if topic == "status":
            seen.online = message.payload == b"online"
        elif topic == "config":
            seen.config = message.payload.decode(errors="replace")
        elif topic == "health":
            seen.health = None
            with contextlib.suppress(msgspec.DecodeError):
                seen.health = msgspec.json.decode(message.payload, type=Health)
        else:
            setattr(seen, topic, None)
            with contextlib.suppress(UserError):
                if self._public_key:
                    setattr(
                        seen,
                        topic,
                        orders.verified(bytes(message.payload), self._public_key, self._nodes[root]),
                    )
