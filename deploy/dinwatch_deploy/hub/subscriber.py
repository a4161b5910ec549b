"""The hub's connection to the broker. A message is acknowledged only after its batch has been committed."""

import logging
import queue
import threading
import time
from collections import Counter
from typing import Any

import sqlalchemy as sa
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from dinwatch.core.config import Mqtt
from dinwatch.core.credentials import load_credentials
from dinwatch_deploy.hub.parsing import RETAINED_TOPICS, SHARED_TOPICS, Batch
from dinwatch_deploy.hub.writer import Writer

log = logging.getLogger(__name__)

_BATCH_MESSAGES = 2000
_BATCH_S, _IDLE_S = 0.2, 0.02
_SESSION_S = 7 * 86_400
_RETRY_S = 1


class Subscriber:
    """`name` is its session at the broker. Hubs with one `share` divide the readings among them."""

    def __init__(self, mqtt: Mqtt, name: str, share: str | None, writer: Writer) -> None:
        load_credentials(mqtt)
        self._mqtt, self._name, self._writer = mqtt, name, writer
        shared = f"$share/{share}/" if share else ""
        # A shared subscription gets no retained messages, so every hub takes those for itself.
        self._topics = [f"{shared}{mqtt.prefix}/+/{topic}" for topic in SHARED_TOPICS]
        self._topics += [f"{mqtt.prefix}/+/{topic}" for topic in RETAINED_TOPICS]
        self._received: list[paho.MQTTMessage] = []
        self.outgoing: queue.SimpleQueue[tuple[str, bytes]] = queue.SimpleQueue()
        self.subscribed = threading.Event()
        self.problem: str | None = "not connected yet"
        self.counts: Counter[str] = Counter(stored=0, duplicate=0, set_aside=0)

    def run(self, stopping: threading.Event) -> None:
        """Whatever fails, it starts again, and the broker repeats what was not acknowledged."""
        while not stopping.is_set():
            try:
                self._serve(stopping)
            except Exception as error:
                cause = (
                    f"the database failed: {error.orig}"
                    if isinstance(error, sa.exc.DBAPIError)
                    else f"{self._mqtt.url}: {error}"
                )
                if cause != self.problem:
                    log.warning("%s; trying again", cause)
                self.problem = cause
            self.subscribed.clear()
            stopping.wait(_RETRY_S)

    def _serve(self, stopping: threading.Event) -> None:
        client = self._connect()
        try:
            while not stopping.is_set():
                self._gather(client)
                if self._received:
                    self._store(self._received)
                    for message in self._received:
                        client.ack(message.mid, message.qos)
                    self._received = []
                while not self.outgoing.empty():
                    client.publish(*self.outgoing.get())
        finally:
            client.disconnect()

    def _connect(self) -> paho.Client:
        mqtt, self._received = self._mqtt, []
        options: dict[str, Any] = (
            {"protocol": paho.MQTTv5} if mqtt.protocol == "5" else {"clean_session": False}
        )
        client = paho.Client(
            CallbackAPIVersion.VERSION2, self._name, manual_ack=True, reconnect_on_failure=False, **options
        )
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = lambda _client, _data, message: self._received.append(message)
        load_credentials(mqtt).apply(client)
        session: dict[str, Any] = {}
        if mqtt.protocol == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval, properties.ReceiveMaximum = _SESSION_S, 2 * _BATCH_MESSAGES
            session = {"clean_start": False, "properties": properties}
        client.connect(mqtt.address.host, mqtt.address.port, **session)
        return client

    def _gather(self, client: paho.Client) -> None:
        """Until the batch is full, old enough, or nothing more is coming."""
        deadline_s = time.monotonic() + _BATCH_S
        while len(self._received) < _BATCH_MESSAGES and (began_s := time.monotonic()) < deadline_s:
            if code := client.loop(_IDLE_S if self._received else _BATCH_S):
                raise ConnectionError(paho.error_string(code))
            if self._received and time.monotonic() - began_s >= _IDLE_S:
                return

    def _store(self, messages: list[paho.MQTTMessage]) -> None:
        batch, now_s = Batch(self._mqtt.prefix), time.time()
        for message in messages:
            batch.add(message.topic, bytes(message.payload), now_s)
        try:
            stored = self._writer.store(batch)
        except (
            sa.exc.DataError
        ) as error:  # one message that the database will never take must not block the rest
            if len(messages) > 1:
                self._store(messages[: len(messages) // 2])
                self._store(messages[len(messages) // 2 :])
                return
            (batch := Batch(self._mqtt.prefix)).reject(
                message.topic, bytes(message.payload), now_s, error.orig or error
            )
            stored = self._writer.store(batch)
        self.counts.update(
            stored=stored, duplicate=batch.reading_count - stored, set_aside=len(batch.set_aside)
        )
        self.problem = None

    def _on_connect(
        self, client: paho.Client, _data: Any, _flags: Any, reason: Any, _properties: Any
    ) -> None:
        if reason.is_failure:
            raise ConnectionError(f"the broker refuses the hub: {reason}")
        client.subscribe([(topic, 1) for topic in self._topics])

    def _on_subscribe(
        self, _client: Any, _data: Any, _mid: int, reasons: list[Any], _properties: Any
    ) -> None:
        if refusal := next((reason for reason in reasons if reason.is_failure), None):
            raise ConnectionError(f"the broker refuses the subscription: {refusal}")
        if not (self.problem or "").startswith("the database"):
            self.problem = None
        self.subscribed.set()
