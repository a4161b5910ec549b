import json
import random
import subprocess
import urllib.request
from datetime import UTC, datetime

import sqlalchemy as sa

from dinwatch.core.indicators.days import QUARTER_S, quarter_of
from dinwatch.core.indicators.tally import Tally
from dinwatch_deploy.hub import history, schema
from dinwatch_deploy.hub.parsing import Batch
from dinwatch_deploy.hub.writer import Writer
from tests.rig.common import DINWATCH, free_port, wait_until
from tests.rig.readings import health, reading, sample


class Hub:
    """`dinwatch hub` as a process."""

    def __init__(self, broker_url, database, *options):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self.command = [
            *DINWATCH,
            "hub",
            "--broker",
            broker_url,
            "--database",
            str(database),
            "--port",
            str(port),
            *map(str, options),
        ]
        self.database = str(database)
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.PIPE)
        assert b"The page is at" in self.process.stdout.readline()

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def text(self, path, **headers):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return (
            opener.open(urllib.request.Request(self.url + path, headers=headers), timeout=60).read().decode()
        )

    def json(self, path):
        return json.loads(self.text(f"/api/{path}"))

    def subscribed(self):
        wait_until(lambda: "dinwatch_hub_storing 1" in self.text("/metrics"))
        return self

    def query(self, text):
        engine = schema.open_database(self.database, create=False)
        with engine.connect() as connection:
            rows = list(map(tuple, connection.execute(sa.text(text))))
        engine.dispose()
        return rows


def store(engine, messages, now_s):
    """As if these (topic below the prefix, payload) had come from the broker."""
    batch = Batch("dinwatch")
    for topic, payload in messages:
        batch.add(f"dinwatch/{topic}", json.dumps(payload).encode(), now_s)
    assert batch.set_aside == []
    Writer(engine).store(batch)


def simulated_city(database, count, now_s, with_history=None):
    """Simulated nodes along roads, with a month of quarter hours and, the first, an hour of readings."""
    engine, rng, messages = schema.open_database(str(database), create=True), random.Random(1), []
    names = [f"node-{number:04}" for number in range(count)]

    def usual_db(start_s):
        local = datetime.fromtimestamp(start_s, UTC)
        rush_db = sum(4 / (1 + (local.hour - peak) ** 2 / 2) for peak in (8, 17)) * (local.weekday() < 5)
        return round(57 + 9 * (6 <= local.hour < 22) + rush_db + 1.5 * (local.day % 3))

    tallies = {}
    for db in range(50, 80):
        tally = Tally()
        for n in range(112):
            seconds = [round(rng.gauss(db, 4), 1) for _ in range(8)]
            tally.add(sample(n, 0, round(rng.gauss(db, 2), 2), laeq_1s_db=seconds))
        tallies[db] = {
            "covered_s": tally.covered_s,
            "model": tally.model,
            "tally": history.packed(tally),
        } | tally.indicators(70)
    starts_s = range(quarter_of(now_s) - 30 * 86_400, quarter_of(now_s) - 3600, QUARTER_S)
    month = [(start_s, tallies[usual_db(start_s)]) for start_s in starts_s]
    for number, node in enumerate(names):
        road, along = number % 6, rng.uniform(-1, 1)
        north, east = (
            (along, 0.5 * (road - 1) + 0.15 * along)
            if road < 3
            else (0.6 * (road - 4) - 0.1 * along, 1.6 * along)
        )
        place = {"latitude": north / 100, "longitude": east / 100, "timezone": "UTC"}
        db = round(rng.gauss((62, 76, 52, 47, 69, 57)[road], 3), 1)
        messages += [
            (f"{node}/health", health(**place)),
            (f"{node}/reading", reading(1000, now_s - 8, db if number else 86)),
        ]
    for n in range(1, 450):
        db = round(68 + rng.expovariate(0.25), 1)
        messages.append(
            (f"{names[0]}/reading", reading(1000 - n, now_s - 8 - 8 * n, db, valid=int(not 200 < n < 215)))
        )
    with engine.begin() as connection:
        connection.execute(
            schema.quarters.insert(), [{"node": names[0], "start_s": s, "site": ""} | row for s, row in month]
        )
        others = ", ".join(column.name for column in schema.quarters.c if column.name != "node")
        copy = sa.text(
            f"INSERT INTO quarters (node, {others}) SELECT :node, {others} FROM quarters WHERE node = :first"
        )
        for node in names[1:with_history]:
            connection.execute(copy, {"node": node, "first": names[0]})
    return engine, messages
