"""Fleet, hub and report, with simulated nodes; broker, database and load share the machine"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.load import NODES
from dinwatch_deploy.hub import schema, upkeep
from tests.rig.browser import chromium
from tests.rig.common import dinwatch, wait_until
from tests.rig.hub import Hub, simulated_city, store
from tests.rig.mosquitto import Mosquitto
from tests.rig.postgres import Postgres
from tests.rig.readings import reading

_RATE = NODES / 8


def _seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times_s = []
    for _ in range(repeats):
        began_s = time.monotonic()
        work()
        times_s.append(time.monotonic() - began_s)
    return statistics.median(times_s)


def _render(folder: Path) -> Iterator[Figure]:
    line = "  nN: {groups: gG, node: {location: {latitude: 51.N, longitude: -0.N}, site: {id: sN}}}\n"
    nodes = (line.replace("N", str(n)).replace("G", str(n % 10)) for n in range(1000))
    groups = (f"  g{n}: {{calibration: {{full_scale_db: 11{n}}}}}\n" for n in range(10))
    defaults = "defaults:\n  mqtt: {url: 'mqtts://broker.example'}\n  node: {timezone: Europe/London}\n"
    (path := folder / "fleet.yaml").write_text(
        f"{defaults}groups:\n{''.join(groups)}nodes:\n{''.join(nodes)}"
    )
    yield Figure(
        "`fleet credentials` for 1,000 nodes, s", _seconds(lambda: dinwatch("fleet", "credentials", path), 1)
    )
    yield Figure(
        "`fleet render` for 1,000 nodes, s",
        _seconds(lambda: dinwatch("fleet", "render", path, "--out", folder / "out")),
        at_most=3,
    )


def _ingest(folder: Path, name: str, database: str) -> Iterator[Figure]:
    with (
        closing(Mosquitto(folder).start(general="set_tcp_nodelay true")) as broker,
        closing(Hub(broker.url, database)) as hub,
    ):
        time.sleep(1)

        def load(rate: float, rounds: int, first_round: int) -> float:
            """From the first reading sent until the last is stored."""
            began_s, total = time.monotonic(), (first_round - 1 + rounds) * NODES
            subprocess.run(
                [
                    sys.executable,
                    "-m",
                    "benchmarks.load",
                    *map(str, (broker.port, rate, rounds * NODES / rate, first_round)),
                ],
                check=True,
            )
            wait_until(
                lambda: time.sleep(0.2) or hub.query("SELECT sum(received) FROM streams") == [(total,)], 600
            )
            return time.monotonic() - began_s

        late_s = load(2 * _RATE, 15, 1) - 60
        yield Figure(
            f"{name}: a minute of 2,500 readings a second, with health; the last is stored within, s",
            late_s,
            at_most=3,
        )
        yield Figure(
            f"{name}: the most it takes, in multiples of 1,250 a second",
            10 * NODES / load(20 * _RATE, 10, 16) / _RATE,
            at_least=2,
        )
        yield Figure(
            f"{name}: readings lost or doubled",
            abs(hub.query("SELECT count(*) FROM readings")[0][0] - 25 * NODES),
            at_most=0,
        )
    engine, nodes = schema.open_database(database, create=False), [f"past-{number}" for number in range(200)]
    with engine.begin() as connection:
        connection.execute(schema.pending.delete())
    for node in nodes:
        store(engine, [(f"{node}/reading", reading(n + 1, 900 * 10**6 + 8 * n)) for n in range(112)], 0)
    rolling_s = _seconds(lambda: list(iter(lambda: upkeep.roll_up(engine, 70, time.time()), False)), 1)
    yield Figure(
        f"{name}: rolling up 10,000 nodes, % of the time (scaled from 200)",
        100 * rolling_s * NODES / len(nodes) / 900,
    )
    engine.dispose()


def _page(folder: Path) -> Iterator[Figure]:
    engine, messages = simulated_city(database := folder / "city.sqlite", 1000, time.time())
    store(engine, messages, time.time())
    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    with (
        closing(Mosquitto(folder).start()) as broker,
        closing(Hub(broker.url, database)) as hub,
        chromium() as browse,
    ):
        times_s = []
        for _ in range(5):
            page = browse(hub.url + "/#node-0000")
            page.wait_for_selector("#week .filled", state="attached")
            times_s.append(page.evaluate("performance.now()") / 1000)
            page.close()
        yield Figure(
            "The page, fully drawn, with 1,000 nodes and a month of quarter hours each, s",
            statistics.median(times_s),
            at_most=1,
        )
    report = ("--timezone", "Europe/London", "--format", "csv")
    yield Figure(
        "`report` on one node's month in that database, s",
        _seconds(lambda: dinwatch("report", database, *report, "--node", "node-0500")),
    )
    with (path := folder / "readings.jsonl").open("w") as file:
        file.writelines(json.dumps(reading(n + 1, 1.8e9 + 8 * n)) + "\n" for n in range(30 * 10_800))
    yield Figure(
        "`report` on a file of one node's month, 324,000 readings, s",
        _seconds(lambda: dinwatch("report", path, *report)),
    )


def measure(folder: Path) -> Iterator[Figure]:
    yield from _render(folder)
    with closing(Postgres()) as postgres:
        yield from _ingest(folder, "PostgreSQL", postgres.url)
    yield from _ingest(folder, "SQLite", str(folder / "hub.sqlite"))
    yield from _page(folder)
