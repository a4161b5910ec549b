import base64
import csv
import gzip
import io
import json
import shutil
import subprocess
import time
import urllib.error
from contextlib import closing

import msgspec
import pytest
import sqlalchemy as sa
import yaml

from dinwatch.core.health import Health
from dinwatch.delivery.store import Store
from dinwatch_deploy.fleet.console import Seen
from dinwatch_deploy.fleet.fleet_file import load_fleet
from dinwatch_deploy.fleet.status import status_row
from dinwatch_deploy.hub import history, overview, schema, upkeep
from tests.rig import sound
from tests.rig.common import ROOT, dinwatch, lacking, wait_until
from tests.rig.hub import Hub, store
from tests.rig.node import fill, replay
from tests.rig.postgres import Postgres
from tests.rig.readings import health, moment, reading, stretch


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path, keep):
    return keep(Postgres()).url if request.param == "postgresql" else str(tmp_path / "hub.sqlite")


def publisher(broker):
    client = broker.subscribe(topic="none").client

    def publish(topic, payload, retain=False):
        data = payload if isinstance(payload, bytes) else json.dumps(payload)
        return client.publish(f"dinwatch/{topic}", data, qos=1, retain=retain)

    return publish


def test_duplicates_late_corrected_batched_foreign_and_malformed_messages(broker, database, keep):
    hub, publish, now_s = keep(Hub(broker.url, database)), publisher(broker), time.time()
    hub.subscribed()
    for seq in (7, 3, 7, 4):
        publish(
            "a/reading",
            reading(seq, now_s - 64 + 8 * seq, 60 + seq, node="b", site="'; DROP TABLE readings --"),
        )
    publish("a/reading", reading(1, 1000, flags=["clock_unsynced"]))
    publish(
        "c/reading/batch",
        gzip.compress(b"".join(json.dumps(reading(n, now_s - 4000)).encode() + b"\n" for n in (1, 2))),
    )
    bad = [
        b"{",
        b"\xff\x00",
        b"[" * 5000,
        bytes(70_000),
        reading(9, now_s, 1e308),
        reading(2**70, now_s),
        reading(9, now_s, site="\0"),
    ]
    for payload in bad:
        publish("a/reading", payload)
    publish("a/reading/batch", gzip.compress(bytes(50_000_000)))
    publish("a b/reading", reading(1, now_s))
    publish("a/health", health(latitude=1, longitude=2, faults=["dead_channel"]))
    wait_until(lambda: hub.query("SELECT count(*) FROM nodes") == [(1,)])
    publish("a/reading", reading(1, now_s - 56, flags=["clock_corrected"]))
    wait_until(lambda: hub.query("SELECT count(*) FROM valid_readings") == [(6,)])

    assert hub.query("SELECT count(*) FROM set_aside") == [(len(bad) + 2,)]
    assert [(n["node"], n["state"], n["laeq_db"], n["missing"]) for n in hub.json("nodes")] == [
        ("a", "live", 67, 3),
        ("c", "stale", None, 0),
    ]
    assert [(gap["first_seq"], gap["last_seq"]) for gap in hub.json("nodes/a/gaps")] == [(5, 6), (2, 2)]
    assert [
        row["seq"] for row in csv.DictReader(io.StringIO(hub.text("/api/nodes/a/readings?format=csv")))
    ] == ["1", "3", "4", "7"]
    assert sorted(hub.query("SELECT node, laeq_db FROM latest_readings")) == [("a", 67), ("c", 60)]
    wait_until(lambda: hub.query("SELECT laeq_db FROM quarter_hours WHERE node = 'c'") == [(60,)])
    metrics = hub.text("/metrics")
    assert (
        'dinwatch_node_fault{fault="dead_channel",node="a"} 1' in metrics
        and 'total{result="duplicate"} 2' in metrics
    )
    promtool("check", "metrics", input=metrics)


def test_roll_ups_take_late_readings_and_outlive_them(database):
    engine, readings = (
        schema.open_database(database, create=True),
        stretch("2026-05-01T10:00Z", "2026-05-01T10:30Z"),
    )
    then_s = moment("2026-05-02T00:00Z")

    def covered_s():
        with engine.connect() as connection:
            return [quarter.tally.covered_s for quarter in history.quarters(connection, "n1", 0, 2e9, 70)]

    for part, expected in ((readings[::2], [456, 448]), (readings[1::2], [904, 896])):
        store(engine, [("n1/reading", each) for each in part], then_s)
        upkeep.forget(engine, then_s + 1 if part[0]["seq"] == 2 else 0)
        assert covered_s() == expected
        assert upkeep.roll_up(engine, 70, time.time()) and not upkeep.roll_up(engine, 70, time.time())
    upkeep.forget(engine, then_s + 1)
    with engine.connect() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM readings")) == 0
    store(engine, [("n1/reading", readings[0])], time.time())
    upkeep.roll_up(engine, 70, time.time())
    assert covered_s() == [904, 896]
    engine.dispose()


def test_nothing_is_lost_or_doubled_when_hubs_and_the_database_are_killed(broker, keep):
    postgres = keep(Postgres())
    hubs = [keep(Hub(broker.url, postgres.url, "--share", "city", "--name", name)) for name in ("one", "two")]
    for hub in hubs:
        hub.subscribed()
    publish, count = publisher(broker), 0

    def restart(hub):
        hub.close()
        hub.start()

    def crash_database():
        postgres.kill()
        time.sleep(1)
        postgres.start()

    for blow in (lambda: restart(hubs[0]), crash_database, lambda: restart(hubs[1]), lambda: None):
        for _ in range(2000):
            sent, count = publish(f"n{count % 50}/reading", reading(count // 50 + 1, time.time())), count + 1
        sent.wait_for_publish(30)
        blow()
    wait_until(lambda: hubs[0].query("SELECT count(*) FROM readings") == [(count,)], 90)
    assert hubs[0].query("SELECT sum(received) FROM streams") == [(count,)]
    assert all('stored"} 0' not in hub.text("/metrics") for hub in hubs)


def test_what_a_killed_broker_had_accepted_is_fetched_again_from_the_node(
    mosquitto, node, tmp_path, three_windows, keep
):
    daemon = node(audio={"file": three_windows, "loop": True})
    daemon.state.mkdir()

    def deliver(count):
        with closing(Store(daemon.state, 10**8)) as outbox:
            fill(outbox, count, time.time() - 86_400)
        seen = mosquitto.subscribe()
        daemon.start()
        seen.wait_for(count)

    hub = keep(Hub(mosquitto.start().url, tmp_path / "hub.sqlite"))
    hub.subscribed()
    deliver(5)
    wait_until(lambda: hub.query("SELECT count(*) FROM readings")[0][0] >= 5)
    hub.close()
    daemon.stop()
    seen = mosquitto.subscribe()
    loud = replay(sound.write(tmp_path / "loud.wav", sound.noise(90, 72)))
    node(audio=loud, alerts={"laeq_db": {"above": 80}}, summaries={"interval_minutes": 1}).start().finish()
    lost = {(kind, notice["seq"]) for kind in ("alert", "summary") for notice in seen.wait_for(1, kind)}
    daemon = node(audio={"file": three_windows, "loop": True})
    deliver(300)
    time.sleep(0.5)
    mosquitto.stop()
    mosquitto.start()
    hub.start()
    wait_until(
        lambda: (row := hub.query("SELECT count(*), max(seq) FROM readings")[0])[0] == row[1] > 305, 90
    )
    assert lost <= set(map(tuple, hub.query("SELECT kind, seq FROM notices")))


def test_a_real_node_behind_the_fleets_access_rules_reaches_the_hub(tmp_path, keep):
    from tests.rig.fleet import FleetRig

    fleet = keep(FleetRig(tmp_path, 1))
    fleet.file["defaults"] |= {
        "alerts": {"laeq_db": {"above": 50}},
        "formats": {"sensorthings": {"laeq_db": 1}},
    }
    fleet.credentials()
    login = (
        "--username",
        "@hub",
        "--password-file",
        fleet.secrets / "passwords/hub",
        "--ca-file",
        fleet.secrets / "ca.crt",
    )
    hub, seen = (
        keep(Hub(f"mqtts://127.0.0.1:{fleet.port + 1}", tmp_path / "hub.sqlite", *login)),
        fleet.subscribe(),
    )
    fleet.provision()
    fleet.start("n00")
    (row,) = wait_until(lambda: [row for row in hub.json("nodes") if row["state"] == "live"], 60)
    assert row["status"] == "online" and row["certificate_expires_s"] > time.time() + 4 * 365 * 86_400
    assert wait_until(lambda: hub.json("nodes/n00/alerts"))[0]["active"] == 1 and seen.wait_for(
        1, "Observations"
    )
    assert fleet.publisher("@hub")("dinwatch/n00/missing") == "accepted"


def test_any_other_address_needs_a_password(mosquitto, tmp_path, keep):
    options = ("--broker", mosquitto.url, "--database", tmp_path / "hub.sqlite")
    assert "--page-password-file" in dinwatch("hub", *options, "--host", "0.0.0.0", status=2).stderr
    (tmp_path / "password").write_text("long enough\n")
    hub = keep(Hub(mosquitto.url, tmp_path / "hub.sqlite", "--page-password-file", tmp_path / "password"))
    for path in ("/", "/main.js", "/api/nodes", "/metrics"):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            hub.text(path, Authorization="Basic " + base64.b64encode(b"a:wrong").decode())
        assert hub.text(path, Authorization="Basic " + base64.b64encode(b"a:long enough").decode())


def test_requests_beyond_the_limits_are_refused(mosquitto, tmp_path, keep):
    hub = keep(Hub(mosquitto.url, tmp_path / "hub.sqlite"))
    for path, code in [
        ("nodes/a/readings?since=2020-01-01T00:00Z", 400),
        ("nodes/a/days?since=soon", 400),
        ("nodes/a%00/past", 404),
    ]:
        with pytest.raises(urllib.error.HTTPError, match=str(code)):
            hub.json(path)
    with pytest.raises(urllib.error.HTTPError, match="400"):
        hub.text("/api/nodes", Host="elsewhere.example")


def promtool(*arguments, **options):
    done = subprocess.run(
        [shutil.which("promtool") or lacking("needs promtool"), *arguments],
        capture_output=True,
        text=True,
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_rule_fires_for_the_bad_node_alone(tmp_path):
    rules = ROOT / "deploy" / "alert-rules.yaml"
    promtool("check", "rules", rules)
    good_and_bad = {
        "DinwatchNodeSilent": ("last_reading_timestamp_seconds{", "0+60x60", "0x60"),
        "DinwatchMicrophoneDead": ('fault{fault="dead_channel",', "0x60", "1x60"),
        "DinwatchBacklog": ("backlog_messages{", "3x60", "900x60"),
        "DinwatchCalibrationOverdue": ("calibration_age_seconds{", "1000x60", "40000000x60"),
        "DinwatchCertificateExpiring": ("certificate_expiry_timestamp_seconds{", "90000000x60", "900000x60"),
    }
    series = [
        {"series": f'dinwatch_node_{name}node="{node}"}}', "values": values}
        for name, *both in good_and_bad.values()
        for node, values in zip(("good", "bad"), both, strict=True)
    ]
    firing = [{"labels": f'{{alertname="{name}", node="bad"}}', "value": 1} for name in good_and_bad]
    query = {
        "expr": 'count by (alertname, node) (ALERTS{alertstate="firing"})',
        "eval_time": "50m",
        "exp_samples": firing,
    }
    (tmp_path / "test.yaml").write_text(
        yaml.safe_dump(
            {
                "rule_files": [str(rules)],
                "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": [query]}],
            }
        )
    )
    promtool("test", "rules", tmp_path / "test.yaml")


def test_a_degraded_microphone_and_a_newer_nodes_fault_show_in_the_hub_and_the_fleets_status(tmp_path):
    message = health(faults=["microphone_degraded", "not_yet_invented"], microphone_grade=1.2, added_later=1)
    engine = schema.open_database(str(tmp_path / "hub.sqlite"), create=True)
    store(engine, [("a/health", message)], time.time())
    with engine.connect() as connection:
        (row,) = overview.fleet(connection, time.time())
    engine.dispose()
    assert row["faults"] == message["faults"] and row["microphone_grade"] == 1.2
    member = load_fleet(ROOT / "fleet.yaml").members[0]
    status = status_row(member, Seen(True, msgspec.convert(message, Health)), None)
    assert status["attention"] == message["faults"] and status["microphone_grade"] == 1.2
