"""A subscriber that prints each reading."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

TOPIC = "dinwatch/+/reading"
_VALUES = ("psychoacoustic_annoyance", "loudness_sone", "sharpness_acum", "laeq_db", "lafmax_db")


@contextmanager
def live_view(host: str, port: int) -> Iterator[None]:
    subscribed = threading.Event()
    client = paho.Client(CallbackAPIVersion.VERSION2, "dinwatch-demo-view")
    client.on_message = lambda _client, _data, message: _show(json.loads(message.payload))
    client.on_subscribe = lambda *_: subscribed.set()
    client.connect(host, port)
    client.subscribe(TOPIC, qos=1)
    client.loop_start()
    subscribed.wait(10)
    print("\n seq  UTC       annoyance 0-10        PA    sone    acum    LAeq  LAFmax  node", flush=True)
    try:
        yield
    finally:
        client.disconnect()
        client.loop_stop()


def _show(reading: dict[str, Any]) -> None:
    with suppress(BrokenPipeError):  # the page goes on when nobody reads these lines
        print(_line(reading), flush=True)


def _line(reading: dict[str, Any]) -> str:
    def text(name: str) -> str:
        return "-" if reading[name] is None else f"{reading[name]:.1f}"

    bar, values = "#" * round(reading["annoyance"] or 0), "".join(f"{text(name):>8}" for name in _VALUES)
    remarks = " ".join([reading["node"], *(flag for flag in reading["flags"] if flag != "replay")])
    when = f"{reading['seq']:>4}  {reading['start'][11:19]}"
    return f"{when}  {text('annoyance'):>4} {bar:.<10} {values}  {remarks}"
