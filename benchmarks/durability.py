"""Kills, backlog and a day of sound, against Mosquitto on loopback"""

import random
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from benchmarks.figure import Figure, street_pa
from dinwatch.delivery.archive import stored_payloads
from dinwatch.delivery.store import Store
from tests.rig import sound
from tests.rig.common import wait_until
from tests.rig.mosquitto import Mosquitto
from tests.rig.node import Node, fill, replay
from tests.rig.proxy import Proxy

_KILLS, _RESTARTS = 200, 200
_WEEK_READINGS, _DAY_READINGS = 75_600, 10_800


def _kills(folder: Path, street: Path) -> Iterator[Figure]:
    """Mosquitto keeps its queues in memory, so it is stopped with SIGTERM, which saves them."""
    rng, persistence = random.Random(0), f"persistence true\npersistence_location {folder}/"
    with closing(Mosquitto(folder).start(general=persistence)) as broker:
        seen = broker.subscribe(topic="dinwatch/n1/reading", session="counter")
        node = Node(folder, broker.url, audio=replay(street, loop=True)).start()
        for blow in rng.sample(["kill"] * _KILLS + ["restart"] * _RESTARTS, _KILLS + _RESTARTS):
            time.sleep(rng.uniform(0.05, 0.7))
            if blow == "kill":
                node.close()
                node.start()
            else:
                broker.stop(kill=False)
                time.sleep(rng.uniform(0, 0.2))
                broker.start(general=persistence)
        node.close()
        Node(folder, broker.url, audio=replay(street)).start().finish()
        stored = list(stored_payloads(node.state, "reading", 0, 1e12))
        time.sleep(3)
        arrived = seen.payloads("reading")
        identities = {(r["store_id"], r["seq"]) for r in seen.json()}
    title = f"{_KILLS} SIGKILLs and {_RESTARTS} broker restarts"
    yield Figure(f"{title}: readings stored", len(stored))
    yield Figure("Of those, lost", len(set(stored) - set(arrived)), at_most=0)
    yield Figure("Identities used for two different readings", len(set(arrived)) - len(identities), at_most=0)
    yield Figure("Numbers missing from seq", max(seq for _, seq in identities) - len(identities), at_most=0)
    yield Figure("Delivered more than once", len(arrived) - len(set(arrived)))


def _backlog(folder: Path, street: Path) -> Iterator[Figure]:
    (folder / "state").mkdir()
    with closing(Store(folder / "state", 10**9)) as store:
        fill(store, _WEEK_READINGS)
    with closing(Mosquitto(folder).start()) as broker:
        seen, began_s = broker.subscribe(topic="dinwatch/n1/reading"), time.monotonic()
        Node(folder, broker.url, audio=replay(street)).start().finish(timeout_s=600)
        wait_until(lambda: len(seen.messages) > _WEEK_READINGS, 600)
        yield Figure(
            "A 7-day backlog of 75,600 readings, from start until the subscriber has it, s",
            time.monotonic() - began_s,
            at_most=120,
        )
        yield Figure("Of those, lost", _WEEK_READINGS + 1 - len({r["seq"] for r in seen.json()}), at_most=0)


def _soak(folder: Path, street: Path) -> Iterator[Figure]:
    """With a link that breaks now and then, and a cap small enough to be reached."""
    rng = random.Random(0)
    with (
        closing(Mosquitto(folder).start()) as broker,
        closing(Proxy(broker.port, lambda _: "cut" if rng.random() < 0.001 else "pass")) as link,
    ):
        seen = broker.subscribe(topic="dinwatch/n1/reading")
        with closing(
            Node(folder, link.url, audio=replay(street, loop=True), storage={"max_megabytes": 2}).start()
        ) as node:
            daemon, samples = psutil.Process(node.process.pid), []
            while len(seen.messages) < _DAY_READINGS * 1.25:
                time.sleep(0.5)
                if len(seen.messages) > _DAY_READINGS * 0.25:
                    samples.append((daemon.memory_info().rss / 1e6, daemon.num_threads(), daemon.num_fds()))
    first, *_, last = (np.median(part, axis=0) for part in np.array_split(samples, 8))
    for name, before, after, limit in zip(
        ("RSS in MB", "threads", "descriptors"), first, last, (1, 0, 0), strict=True
    ):
        yield Figure(f"Growth of {name} over 24 h of sound, from {before:.3g}", after - before, at_most=limit)


def measure(folder: Path) -> Iterator[Figure]:
    street = sound.write(folder / "street.wav", street_pa())
    for trial in (_kills, _backlog, _soak):
        (folder / trial.__name__).mkdir()
        yield from trial(folder / trial.__name__, street)
