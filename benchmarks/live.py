"""The running daemon"""

import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from benchmarks.figure import Figure, street_pa
from dinwatch.delivery.database import State
from dinwatch.delivery.store import Store
from tests.rig import sound
from tests.rig.mosquitto import Mosquitto
from tests.rig.node import Node, fill, replay
from tests.rig.pulse import VirtualMicrophone

_WINDOWS = 10


def _cpu_s(processes: list[psutil.Process]) -> float:
    """From the scheduler's own nanoseconds; clock ticks are too coarse at this load."""
    tasks = [task for process in processes for task in Path(f"/proc/{process.pid}/task").iterdir()]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def measure(folder: Path) -> Iterator[Figure]:
    streets = sound.write(folder / "streets.wav", np.tile(street_pa(), _WINDOWS + 4))
    with closing(Mosquitto(folder).start()) as broker, closing(VirtualMicrophone().plug_in()) as microphone:
        seen, ready_s = broker.subscribe(), []
        (folder / "state").mkdir()
        with closing(Store(folder / "state", 10**9)) as store:  # a day, which summaries must go through
            fill(store, 10_800, time.time() - 86_400)
            store.answer(store.take(10_800), State.DELIVERED)
        live = {"node": {"timezone": "UTC"}, "audio": {"device": "rigmic"}, "health": {"interval_s": None}}
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(address := str(microphone.folder / "notify"))
            for _ in range(5):
                began_s = time.monotonic()
                with closing(
                    Node(folder, broker.url, microphone.env | {"NOTIFY_SOCKET": address}, **live).start()
                ):
                    while systemd.recv(1000) != b"READY=1":
                        pass
                    ready_s.append(time.monotonic() - began_s)
        yield Figure("From start to ready, s", statistics.median(ready_s), at_most=1)

        microphone.play(streets)
        with closing(Node(folder, broker.url, microphone.env, **live).start()) as node:
            seen.wait_for(2)
            daemon = psutil.Process(node.process.pid)
            processes = [daemon, *daemon.children()]
            began_s, cpu_s, sizes = time.monotonic(), _cpu_s(processes), []
            while len(seen.payloads("reading")) < 2 + _WINDOWS:
                time.sleep(0.05)
                sizes += (
                    []
                    if len(sizes) > time.monotonic() - began_s
                    else [sum(p.memory_full_info().pss for p in processes)]
                )
            percent = 100 * (_cpu_s(processes) - cpu_s) / (time.monotonic() - began_s)
            spoilt = [reading for reading in seen.json()[2:] if reading["flags"] or not reading["annoyance"]]
            assert not spoilt, (spoilt, node.log)
            yield Figure("Live through PortAudio, capture included, % of a core", percent, at_most=0.5)
            yield Figure("Live, PSS of both processes, MB", max(sizes) / 1e6, at_most=110)
            yield Figure("Live, RSS of both processes, MB", sum(p.memory_info().rss for p in processes) / 1e6)

        with closing(Node(folder, broker.url, audio=replay(streets, loop=True)).start()) as node:
            seen.wait_for(500)
            status = Path(f"/proc/{node.process.pid}/status").read_text()
            yield Figure(
                "With a file source, peak RSS, MB",
                int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6,
                at_most=85,
            )
