"""Where the hub's parts are made and joined."""

import ipaddress
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import waitress

from dinwatch.core.config import Mqtt
from dinwatch.core.errors import UserError
from dinwatch_deploy.hub.schema import open_database
from dinwatch_deploy.hub.subscriber import Subscriber
from dinwatch_deploy.hub.upkeep import Upkeep
from dinwatch_deploy.hub.web import PageSettings, create_app
from dinwatch_deploy.hub.writer import Writer


@dataclass(frozen=True)
class HubSettings:
    mqtt: Mqtt
    database: str
    page: PageSettings
    host: str = "127.0.0.1"
    port: int = 0
    name: str = "dinwatch-hub"
    share: str | None = None
    keep_days: float = 35


@contextmanager
def running_hub(settings: HubSettings) -> Iterator[tuple[str, Subscriber]]:
    """Yields the page's address."""
    try:
        is_loopback = ipaddress.ip_address(socket.gethostbyname(settings.host)).is_loopback
        if not (is_loopback or settings.page.password):
            raise UserError(
                f"on {settings.host} other computers could read everything; give --page-password-file"
            )
        listener = socket.create_server((settings.host, settings.port))
    except OSError as error:
        raise UserError(
            f"cannot listen on {settings.host}:{settings.port}: {error.strerror}; choose another --port"
        ) from error
    engine, stopping = open_database(settings.database, create=True), threading.Event()
    subscriber = Subscriber(settings.mqtt, settings.name, settings.share, Writer(engine))

    def publish(topic: str, payload: bytes) -> None:
        if subscriber.subscribed.is_set():
            subscriber.outgoing.put((f"{settings.mqtt.prefix}/{topic}", payload))

    upkeep = Upkeep(engine, settings.page.summaries.threshold_db, settings.keep_days, publish)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = waitress.create_server(
        create_app(engine, subscriber, settings.page), sockets=[listener], max_request_body_size=1000
    )
    threads = [
        threading.Thread(target=part.run, args=(stopping,), daemon=True) for part in (subscriber, upkeep)
    ]
    for thread in (*threads, threading.Thread(target=server.run, daemon=True)):
        thread.start()
    try:
        yield f"http://{settings.host}:{listener.getsockname()[1]}/", subscriber
    finally:
        stopping.set()
        for thread in threads:
            thread.join(5)
        engine.dispose()
