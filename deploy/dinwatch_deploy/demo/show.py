"""The demo itself: real nodes as processes, the hub, and a live view."""

import re
import signal
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import yaml

from dinwatch.core.audio_file import AudioFile
from dinwatch.core.config import Mqtt, Summaries
from dinwatch.core.errors import UserError
from dinwatch.core.reading import utc_time
from dinwatch.core.windows import chosen_inputs
from dinwatch_deploy.demo import streets
from dinwatch_deploy.demo.broker import HOST, embedded_broker
from dinwatch_deploy.demo.live_view import TOPIC, live_view
from dinwatch_deploy.hub.running import HubSettings, running_hub
from dinwatch_deploy.hub.web import PageSettings

_ASSUMED_FULL_SCALE_DB = 100.0
_FILE_LIMIT = 20
_METRES_PER_DEGREE = 111_320

Settings = dict[str, Any]


def show(
    files: list[Path], full_scale_db: list[float] | None, channels: list[int] | None, once: bool, port: int
) -> int:
    if len(files) > _FILE_LIMIT:
        raise UserError(f"the demo takes up to {_FILE_LIMIT} files; for more, use `dinwatch analyze`")
    for file in files:
        with AudioFile(file) as audio:
            chosen_inputs(audio, channels)
    notice = "A demo: these streets are synthetic. Their sound runs through the real nodes, broker and hub."
    if files:
        assumed = (
            f"UNCALIBRATED: full scale is taken to be {_ASSUMED_FULL_SCALE_DB:g} dB; give --full-scale-db."
        )
        notice = "A demo: recordings are being replayed." if full_scale_db else assumed
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the nodes and their folder go too
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dinwatch-demo-")))
        broker_port = stack.enter_context(embedded_broker())
        mqtt = Mqtt(f"mqtt://{HOST}:{broker_port}", protocol="3.1.1")
        page = PageSettings("Noise now", notice, None, None, ZoneInfo("UTC"), Summaries())
        address, subscriber = stack.enter_context(
            running_hub(HubSettings(mqtt, str(folder / "hub.sqlite"), page, port=port))
        )
        subscriber.subscribed.wait(10)
        print(
            f"{notice}\nThe broker is at {mqtt.url}, and the lines below come from {TOPIC}.\nThe page is "
            f"at {address} until Ctrl-C."
        )
        stack.enter_context(live_view(HOST, broker_port))
        nodes = _recordings(files, full_scale_db, channels) if files else _streets(folder)
        daemons = []
        for number, settings in enumerate(nodes):
            settings |= {
                "mqtt": {"url": mqtt.url, "protocol": mqtt.protocol},
                "clock": {"always_trusted": True},
            }
            settings |= {"storage": {"directory": str(folder / str(number))}}
            with AudioFile(Path(settings["audio"]["file"])) as audio:
                start = utc_time(time.time() - audio.frame_count / audio.rate_hz).isoformat()
            _wait(_start(stack, folder / f"{number}.yaml", settings, realtime=False, start=start), folder)
            if not once:
                daemons.append(_start(stack, folder / f"{number}.yaml", settings, loop=True))
            if not once and number == 0 and sys.stdout.isatty():
                _open_browser(address)
        for daemon in daemons:
            _wait(daemon, folder)
        time.sleep(0.3)  # for the last lines
    return 0


def _recordings(
    files: list[Path], full_scale_db: list[float] | None, channels: list[int] | None
) -> Iterator[Settings]:
    for number, file in enumerate(files, start=1):
        yield {
            "node": {"id": f"{number}-" + re.sub(r"\W+", "-", file.stem)[:60]},
            "audio": {"file": str(file.absolute()), "channels": channels},
            "calibration": {"full_scale_db": full_scale_db or _ASSUMED_FULL_SCALE_DB},
        }


def _streets(folder: Path) -> Iterator[Settings]:
    for name, street in streets.STREETS.items():
        streets.write_street(path := folder / f"{name}.wav", street)
        latitude, longitude = (metres / _METRES_PER_DEGREE for metres in street.north_east_m)
        yield {
            "node": {"id": name, "location": {"latitude": latitude, "longitude": longitude}},
            "audio": {"file": str(path)},
            "calibration": {"full_scale_db": streets.FULL_SCALE_DB},
        }


def _start(stack: ExitStack, config: Path, settings: Settings, **audio: object) -> "subprocess.Popen[bytes]":
    config.write_text(yaml.safe_dump(settings | {"audio": settings["audio"] | audio}))
    with config.with_name("nodes.log").open("a") as log:
        daemon = subprocess.Popen([sys.executable, "-m", "dinwatch", "run", "--config", config], stderr=log)
    stack.enter_context(daemon)
    stack.callback(daemon.terminate)
    return daemon


def _wait(daemon: "subprocess.Popen[bytes]", folder: Path) -> None:
    if daemon.wait():
        raise UserError("a node stopped: " + (folder / "nodes.log").read_text().strip().rpartition("\n")[2])


def _open_browser(address: str) -> None:
    """Unless all there is is a text browser, which would take over the terminal."""
    with suppress(webbrowser.Error):
        if type(browser := webbrowser.get()) is not webbrowser.GenericBrowser:
            browser.open(address)
