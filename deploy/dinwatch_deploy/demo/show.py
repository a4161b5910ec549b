"""The demo itself: real nodes as processes, and a subscriber that prints what they publish."""

import json
import queue
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import yaml
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from dinwatch.core.audio_file import AudioFile
from dinwatch.core.windows import chosen_inputs
from dinwatch_deploy.demo import street
from dinwatch_deploy.demo.broker import HOST, embedded_broker

_ASSUMED_FULL_SCALE_DB = 100.0
_TOPIC = "dinwatch/+/reading"
_Inbox = queue.SimpleQueue[paho.MQTTMessage]


def show(
    files: list[Path],
    full_scale_db: list[float] | None,
    channels: list[int] | None,
    realtime: bool,
    port: int,
) -> int:
    for file in files:
        with AudioFile(file) as audio:
            chosen_inputs(audio, channels)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the node and its folder go too
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dinwatch-demo-")))
        port = stack.enter_context(embedded_broker(port))
        inbox = stack.enter_context(_subscription(port))
        print(f"A broker is listening on mqtt://{HOST}:{port}, and this view is subscribed to {_TOPIC}.")
        notes: list[str] = []
        if not files:
            print("The sound is a synthetic street. Try your own with: dinwatch demo FILE --full-scale-db DB")
            files, full_scale_db = [folder / "synthetic-street.wav"], [street.FULL_SCALE_DB]
            notes = [", ".join(traffic) or "distant traffic" for traffic in street.SCRIPT]
            street.write_street(files[0])
        elif full_scale_db is None:
            print(
                f"UNCALIBRATED: full scale is assumed to be {_ASSUMED_FULL_SCALE_DB:.0f} dB SPL. "
                "For true values give --full-scale-db."
            )
        for number, file in enumerate(files):
            config = {
                "node": {"id": re.sub(r"\W+", "-", file.stem)[:60].strip("-") or "demo"},
                "audio": {"file": str(file.absolute()), "realtime": realtime, "channels": channels},
                "calibration": {"full_scale_db": full_scale_db or _ASSUMED_FULL_SCALE_DB},
                "mqtt": {"url": f"mqtt://{HOST}:{port}", "protocol": "3.1.1"},
                "storage": {"directory": str(folder / str(number))},
                "clock": {"always_trusted": True},
            }
            (folder / "config.yaml").write_text(yaml.safe_dump(config))
            if status := _watch_node(folder / "config.yaml", inbox, notes):
                return status
    return 0


@contextmanager
def _subscription(port: int) -> Iterator[_Inbox]:
    inbox: _Inbox = queue.SimpleQueue()
    subscribed: queue.SimpleQueue[None] = queue.SimpleQueue()
    client = paho.Client(CallbackAPIVersion.VERSION2, "dinwatch-demo-view")
    client.on_message = lambda _client, _data, message: inbox.put(message)
    client.on_subscribe = lambda *_: subscribed.put(None)
    client.connect(HOST, port)
    client.subscribe(_TOPIC, qos=1)
    client.loop_start()
    try:
        subscribed.get(timeout=10)
        yield inbox
    finally:
        client.disconnect()
        client.loop_stop()


def _watch_node(config: Path, inbox: _Inbox, notes: list[str]) -> int:
    command = [sys.executable, "-m", "dinwatch", "run", "--config", str(config)]
    with config.with_suffix(".log").open("w+") as log, subprocess.Popen(command, stderr=log) as node:
        try:
            while True:
                try:
                    message = inbox.get(timeout=0.5)
                except queue.Empty:
                    if node.poll() is not None:
                        break
                else:
                    _print(message.topic, json.loads(message.payload), notes)
        finally:
            node.terminate()
        if node.returncode:
            log.seek(0)
            sys.stderr.write(log.read())
    return node.returncode


def _print(topic: str, reading: dict[str, Any], notes: list[str]) -> None:
    if reading["seq"] == 1:
        print(f"\n{topic}\n seq  start     annoyance 0-10        PA    sone    acum    LAeq  LAFmax")
    bar = "#" * round(reading["annoyance"] or 0)
    names = (
        "annoyance",
        "psychoacoustic_annoyance",
        "loudness_sone",
        "sharpness_acum",
        "laeq_db",
        "lafmax_db",
    )
    score, *others = ("-" if reading[name] is None else f"{reading[name]:.1f}" for name in names)
    remarks = notes[reading["seq"] - 1 : reading["seq"]] + [
        flag for flag in reading["flags"] if flag != "replay"
    ]
    print(
        f"{reading['seq']:>4}  {reading['start'][11:19]}  {score:>4} {bar:.<10} ",
        *(f"{value:>7}" for value in others),
        "",
        ", ".join(remarks),
        flush=True,
    )
