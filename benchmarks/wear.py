"""Bytes a day, scaled up from two hours of readings that are each delivered before the next"""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import psutil

from benchmarks.figure import Figure, street_pa
from dinwatch.capture.opening import open_source
from dinwatch.capture.source import Captured
from dinwatch.core.config import Storage
from dinwatch.core.model import Model
from dinwatch.core.synthesis.primitives import gain
from dinwatch.core.units import WINDOW_S
from dinwatch.core.windows import Window
from dinwatch.delivery.courier import Courier
from dinwatch.delivery.parcels import Dispatch
from dinwatch.delivery.store import open_store
from dinwatch.service.clock import SystemClock
from dinwatch.service.health import HealthReporter
from dinwatch.service.parts import Parts
from dinwatch.service.preflight import vet
from dinwatch.service.recorder import Recorder
from dinwatch.service.updater import Updater
from dinwatch.updates.ledger import Ledger
from tests.rig import sound
from tests.rig.common import wait_until
from tests.rig.mosquitto import Mosquitto
from tests.rig.node import make_config
from tests.rig.proxy import Proxy

_WINDOWS, _PER_DAY = 900, 12
_HEADER_BYTES = 3 * 52  # IPv4 and TCP with timestamps, on a message, its answer and a bare acknowledgement


def _day(folder: Path, low_traffic: bool) -> tuple[float, float, float]:
    """Megabytes written, kept, and sent and received."""
    (folder / "state").mkdir(parents=True)
    rng, now_s, model = np.random.default_rng(0), [0.0], Model()
    streets = [street_pa(seed) / sound.PA_PER_UNIT for seed in range(16)]
    broker = Mosquitto(folder)
    with (
        closing(broker.start(broker.with_tls() + "allow_anonymous true")),
        closing(Proxy(broker.port)) as link,
    ):
        mqtt = {"low_traffic": low_traffic, "ca_file": "ca.crt"}
        config = make_config(
            folder,
            link.url.replace("mqtt:", "mqtts:"),
            mqtt=mqtt,
            node={"id": "main-street-01"},
            health={"interval_s": None},
        )
        seen, store, clock = broker.subscribe(), open_store(config), SystemClock(True)
        recorder, dispatch = (
            Recorder(config, model, store, clock),
            Dispatch(store, low_traffic, lambda: now_s[0]),
        )
        courier = Courier(config, dispatch)
        updater = Updater(Ledger(folder / "config.yaml"), vet, recorder, store, dispatch, courier)
        health = HealthReporter(
            Parts(
                config, open_source(config.audio), model, clock, recorder, store, dispatch, courier, updater
            )
        )
        courier.start()
        wait_until(lambda: seen.messages)
        written, link.bytes = psutil.Process().io_counters().write_bytes, 0
        for index in range(_WINDOWS):
            now_s[0] = index * WINDOW_S
            samples = np.roll(streets[index % 16], rng.integers(48_000), axis=1) * gain(rng.normal(0, 5))
            recorder.record(Captured(Window(samples, now_s[0]), now_s[0] + rng.random() / 100, [1, 2]))
            if now_s[0] % config.health_interval_s < WINDOW_S:
                courier.post("health", msgspec.json.encode(health.report()), retain=True)
            courier.wake()
            time.sleep(0.005)
        dispatch.hurry = True
        courier.wake()
        wait_until(lambda: not store.totals().backlog)
        written = psutil.Process().io_counters().write_bytes - written
        sent, kept = link.bytes + _HEADER_BYTES * len(seen.messages), store.totals().used_bytes
        courier.stop()
        store.close()
    return written * _PER_DAY / 1e6, kept * _PER_DAY / 1e6, sent * _PER_DAY / 1e6


def measure(folder: Path) -> Iterator[Figure]:
    written, kept, sent = _day(folder / "usual", low_traffic=False)
    yield Figure("Written to the card, without the file system's journal, MB", written, at_most=200)
    yield Figure("Growth of the outbox, MB", kept)
    yield Figure("Days that the default cap holds", Storage().max_megabytes / kept, at_least=30)
    yield Figure("Over the air with TLS, both ways, MB", sent)
    yield Figure("The same with low_traffic, MB", _day(folder / "low", low_traffic=True)[2])
