"""The thread that keeps a connection to the broker and moves parcels over it."""

import contextlib
import logging
import random
import socket
import threading
import time
from dataclasses import dataclass

from dinwatch.core.config import Config
from dinwatch.core.credentials import Credentials, load_credentials
from dinwatch.delivery.link import Link
from dinwatch.delivery.outbox import WHOLE_TOPIC
from dinwatch.delivery.parcels import Dispatch, Parcel

log = logging.getLogger(__name__)

_WINDOW = 20  # messages sent and not yet answered


@dataclass(frozen=True)
class Patience:
    first_retry_s: float = 1
    longest_retry_s: float = 60
    settled_s: float = 30  # a connection that lasts this long resets the back-off
    answer_s: float = 60
    farewell_s: float = 2


class Courier:
    def __init__(self, config: Config, dispatch: Dispatch, patience: Patience | None = None) -> None:
        self._config, self._dispatch, self._patience = config, dispatch, patience or Patience()
        self._credentials: Credentials | None = load_credentials(config.mqtt)
        self.certificate_expires = self._credentials.certificate_expires
        self._stopping = threading.Event()
        self._wake_up, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._thread = threading.Thread(target=self._run, name="courier", daemon=True)
        self._latest: dict[str, Parcel] = {}
        self._greetings = [Parcel("status", b"online", retain=True)]
        self._to_greet: list[Parcel] = []
        self._mail: dict[str, bytes] = {}
        self._subscriptions: dict[str, frozenset[str]] = {}
        self._granted = frozenset[str]()
        self._in_flight: dict[int, Parcel] = {}
        self._careful_sends = 0  # one at a time, to find a message that makes the broker hang up
        self.connected = False
        self.problem: str | None = None
        self.heartbeat_s = time.monotonic()  # moves on whether or not the broker is there

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._waker.send(b"!")

    def post(self, topic: str, payload: bytes, *, retain: bool) -> None:
        """Only the latest on a topic is kept. One that is not retained is for now or never."""
        if retain or self.connected:
            self._latest[topic] = Parcel(topic, payload, retain=retain)
        self.wake()

    def announce(self, topic: str, payload: bytes) -> None:
        """Has this retained at each connection. Call it before `start`."""
        self._greetings.append(Parcel(topic, payload, retain=True))

    def subscribe(self, owner: str, topics: set[str]) -> None:
        """In place of the topics that this owner had."""
        self._subscriptions = self._subscriptions | {owner: frozenset(topics)}
        self.wake()

    def is_subscribed(self, owner: str) -> bool:
        return self._subscriptions[owner] <= self._granted

    def take_mail(self, owner: str) -> list[tuple[str, bytes]]:
        """The latest message on each of its topics that has had one."""
        return [
            (topic, self._mail.pop(topic))
            for topic in self._subscriptions.get(owner, ())
            if topic in self._mail
        ]

    def stop(self) -> None:
        self._stopping.set()
        self.wake()
        # A thread stuck in name resolution is left behind.
        self._thread.join(self._patience.farewell_s + 1)
        if not self._thread.is_alive():
            self._wake_up.close()
            self._waker.close()

    def _run(self) -> None:
        retry_s = self._patience.first_retry_s
        while not self._stopping.is_set():
            self.heartbeat_s = time.monotonic()
            connected_s = float("inf")
            try:
                link = self._connect()
                connected_s = time.monotonic()
                self._serve(link)
            except Exception as error:  # nothing may end this thread
                self.problem = str(error) or type(error).__name__
                log.warning("no connection to %s: %s; readings are kept", self._config.mqtt.url, self.problem)
            self.connected, self._granted = False, frozenset()
            if time.monotonic() - connected_s > self._patience.settled_s:
                retry_s = self._patience.first_retry_s
            self._stopping.wait(retry_s * random.uniform(0.5, 1))
            retry_s = min(2 * retry_s, self._patience.longest_retry_s)

    def _connect(self) -> Link:
        # Read anew after a failure, so that a renewed password or certificate needs no restart.
        credentials, self._credentials = self._credentials or load_credentials(self._config.mqtt), None
        self.certificate_expires = credentials.certificate_expires
        root = self._config.topic_root
        return Link(self._config.mqtt, credentials, root.replace("/", "-"), f"{root}/status")

    def _serve(self, link: Link) -> None:
        try:
            self._dispatch.connected()
            for topic in [topic for topic, parcel in self._latest.copy().items() if not parcel.retain]:
                del self._latest[topic]
            self.connected, self.problem = True, None
            log.info("connected to %s", self._config.mqtt.url)
            self._to_greet, link.mail = list(self._greetings), self._mail
            waiting_since_s = time.monotonic()
            while not self._stopping.is_set():
                self.heartbeat_s = time.monotonic()
                if not self._in_flight:
                    waiting_since_s = self.heartbeat_s
                self._granted = link.subscribe(frozenset().union(*self._subscriptions.values()))
                self._fill_window(link)
                if self._collect_answers(link, min(5, self._patience.answer_s)):
                    waiting_since_s = time.monotonic()
                elif self._in_flight and time.monotonic() - waiting_since_s > self._patience.answer_s:
                    raise TimeoutError("the broker has stopped answering")
            self._say_goodbye(link)
        finally:
            link.close()
            unanswered, self._in_flight = list(self._in_flight.values()), {}
            self._careful_sends = 2 * _WINDOW if unanswered else 0
            self._dispatch.lost(unanswered)

    def _fill_window(self, link: Link) -> None:
        window = 1 if self._careful_sends else min(_WINDOW, link.receive_maximum)
        while (room := window - len(self._in_flight)) > 0:
            if self._to_greet or self._latest:
                parcels = [self._to_greet.pop(0) if self._to_greet else self._latest.popitem()[1]]
            else:
                parcels = self._dispatch.next_parcels(room)
            for parcel in parcels:
                self._send(link, parcel)
            if not parcels:
                return

    def _send(self, link: Link, parcel: Parcel) -> None:
        is_whole = parcel.topic.startswith(WHOLE_TOPIC)
        topic = (
            parcel.topic.removeprefix(WHOLE_TOPIC)
            if is_whole
            else f"{self._config.topic_root}/{parcel.topic}"
        )
        if link.fits(topic, parcel.payload):
            self._in_flight[link.publish(topic, parcel.payload, parcel.retain)] = parcel
        else:
            self._dispatch.answered(parcel, "Packet too large")

    def _collect_answers(self, link: Link, timeout_s: float) -> bool:
        answers = link.wait(timeout_s, self._wake_up)
        with contextlib.suppress(BlockingIOError):
            self._wake_up.recv(4096, socket.MSG_DONTWAIT)
        for mid, refusal in answers:
            if parcel := self._in_flight.pop(mid, None):
                self._dispatch.answered(parcel, refusal)
                self._careful_sends = max(0, self._careful_sends - 1)
        return bool(answers)

    def _say_goodbye(self, link: Link) -> None:
        """The last health and `offline`. If they are not answered in time, the will says it."""
        last = [*self._latest.copy().values(), Parcel("status", b"offline", retain=True)]
        deadline_s = time.monotonic() + self._patience.farewell_s
        while (last or self._in_flight) and (left_s := deadline_s - time.monotonic()) > 0:
            if self._in_flight:
                self._collect_answers(link, left_s)
            else:
                self._send(link, last.pop(0))
        link.close(cleanly=not (last or self._in_flight))
