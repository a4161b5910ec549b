"""One connection to the broker, driven from the caller's thread.

Each connection has a new paho client, so paho never queues or resends: the outbox does that.
"""

import contextlib
import select
import socket
import ssl
import time
from typing import Any, NamedTuple

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from dinwatch.core.config import Mqtt
from dinwatch.core.credentials import Credentials
from dinwatch.core.orders import LARGEST_FILE_BYTES

_KEEPALIVE_S, _LOW_TRAFFIC_KEEPALIVE_S = 60, 600
_CONNECT_S = 15
_PACKET_OVERHEAD_BYTES = 10


class LinkError(Exception):
    pass


class Answer(NamedTuple):
    mid: int
    refusal: str | None


class _BriefHandshake(paho.Client):
    def _ssl_wrap_socket(self, tcp_sock: socket.socket) -> ssl.SSLSocket:
        # paho gives the TLS handshake as long as the keep-alive, which may be ten minutes.
        keepalive_s, self._keepalive = self._keepalive, _CONNECT_S
        try:
            return super()._ssl_wrap_socket(tcp_sock)
        finally:
            self._keepalive = keepalive_s


class Link:
    """Connected when made. With a `will_topic`, the broker says `offline` there if the link is lost."""

    def __init__(self, mqtt: Mqtt, credentials: Credentials, client_id: str, will_topic: str | None) -> None:
        self.receive_maximum, self._largest_packet_bytes = 65_535, 268_435_455
        self._answers: list[Answer] = []
        self._subscriptions = self._granted = frozenset[str]()
        self._requests: dict[int | None, str] = {}
        self.mail: dict[str, bytes] = {}  # the latest on each topic, until it is taken
        self._connected, self._problem = False, "the broker closed the connection"
        protocol = paho.MQTTv5 if mqtt.protocol == "5" else paho.MQTTv311
        client = self._client = _BriefHandshake(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False
        )
        client.on_connect, client.on_publish, client.on_disconnect = (
            self._on_connect,
            self._on_publish,
            self._on_disconnect,
        )
        client.on_message, client.on_subscribe = self._on_message, self._on_subscribe
        client.max_inflight_messages, client.connect_timeout = 0, _CONNECT_S
        credentials.apply(client)
        if will_topic:
            client.will_set(will_topic, "offline", qos=1, retain=True)
        try:
            keepalive_s = _LOW_TRAFFIC_KEEPALIVE_S if mqtt.low_traffic else _KEEPALIVE_S
            client.connect(mqtt.address.host, mqtt.address.port, keepalive_s, properties=_limits(protocol))
            deadline_s = time.monotonic() + _CONNECT_S
            while not self._connected:
                if time.monotonic() > deadline_s:
                    raise LinkError("the broker does not answer")
                self.wait(1)
        except BaseException:
            self.close()
            raise

    def fits(self, topic: str, payload: bytes) -> bool:
        return len(topic.encode()) + len(payload) + _PACKET_OVERHEAD_BYTES <= self._largest_packet_bytes

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> int:
        """At QoS 1. A failure shows in the next `wait`."""
        return self._client.publish(topic, payload, qos=1, retain=retain).mid

    def subscribe(self, topics: frozenset[str]) -> frozenset[str]:
        """To these and no others. Returns those that the broker has granted so far."""
        for topic in topics - self._subscriptions:
            self._requests[self._client.subscribe(topic, 1)[1]] = topic
        for topic in self._subscriptions - topics:
            self._client.unsubscribe(topic)
            self.mail.pop(topic, None)
        self._subscriptions, self._granted = topics, self._granted & topics
        return self._granted

    def wait(self, timeout_s: float, wake: socket.socket | None = None) -> list[Answer]:
        """Does the network's work until something happens or `wake` is readable."""
        client, connection = self._client, self._client.socket()
        if connection is None:
            raise LinkError(self._problem)
        buffered = isinstance(connection, ssl.SSLSocket) and connection.pending() > 0
        readable, writable, _ = select.select(
            [connection, wake] if wake else [connection],
            [connection] * client.want_write(),
            [],
            0 if buffered else timeout_s,
        )
        result = client.loop_read() if buffered or connection in readable else MQTTErrorCode.MQTT_ERR_SUCCESS
        result = result or (client.loop_write() if writable else result) or client.loop_misc()
        # Answers that came before a failure still count; the failure shows again in the next call.
        if result and not self._answers:
            raise LinkError(self._problem)
        answers, self._answers = self._answers, []
        return answers

    def close(self, *, cleanly: bool = False) -> None:
        """Unless it is closed cleanly, the broker sends the will."""
        if cleanly:
            self._client.disconnect()
        if connection := self._client.socket():
            with contextlib.suppress(OSError):
                connection.close()
        self._client.on_connect = self._client.on_publish = self._client.on_disconnect = None
        self._client.on_message = self._client.on_subscribe = None

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            raise LinkError(f"the broker refused the connection: {reason}{_CURES.get(reason.value, '')}")
        if getattr(properties, "MaximumQoS", 1) < 1:
            raise LinkError("the broker does not allow QoS 1, which delivery rests on")
        self.receive_maximum = getattr(properties, "ReceiveMaximum", self.receive_maximum)
        self._largest_packet_bytes = getattr(properties, "MaximumPacketSize", self._largest_packet_bytes)
        self._connected = True

    def _on_publish(self, _client: Any, _data: Any, mid: int, reason: Any, _properties: Any) -> None:
        self._answers.append(Answer(mid, str(reason) if reason.is_failure else None))

    def _on_subscribe(self, _client: Any, _data: Any, mid: int, reasons: list[Any], _properties: Any) -> None:
        if (topic := self._requests.pop(mid, None)) and not reasons[0].is_failure:
            self._granted |= {topic}

    def _on_message(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        if message.topic in self._subscriptions:
            self.mail[message.topic] = bytes(message.payload)

    def _on_disconnect(self, _client: Any, _data: Any, flags: Any, reason: Any, _properties: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._problem = f"the broker closed the connection: {reason}"
        elif not self._connected:
            self._problem += "; check the port, TLS, the client certificate and mqtt.protocol"


def _limits(protocol: int) -> Properties | None:
    """Has an MQTT 5 broker hold back anything that would be too large for a small board's memory."""
    if protocol != paho.MQTTv5:
        return None
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.MaximumPacketSize = LARGEST_FILE_BYTES + 1000
    return properties


_CURES = {
    0x84: "; set mqtt.protocol to 3.1.1",
    0x86: "; check mqtt.username and the password",
    0x87: "; check mqtt.username and the password",
}
