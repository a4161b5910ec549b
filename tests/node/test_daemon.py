import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time

import jsonschema
import numpy as np
import pytest

from dinwatch.capture.source import Captured
from dinwatch.core.health import Health
from dinwatch.core.indicators.alerts import Alert
from dinwatch.core.indicators.summaries import Summary
from dinwatch.core.reading import PREDICTED_FIELDS, Reading, json_schema
from dinwatch.core.windows import Window
from dinwatch.delivery.courier import Courier
from dinwatch.delivery.database import State
from dinwatch.delivery.store import Store
from dinwatch.service import daemon as daemon_module
from dinwatch.service.drift import DriftWatch
from dinwatch.service.lifecycle import run_daemon
from dinwatch.service.recorder import Recorder
from tests.rig import sound
from tests.rig.common import ROOT, lacking, rows, wait_until
from tests.rig.node import make_config, replay, write_config


def schema(name):
    return json.loads((ROOT / "docs" / f"{name}.schema.json").read_text())


def test_the_published_schemas_are_todays():
    assert all(
        schema(kind.__name__.lower()) == json_schema(kind) for kind in (Reading, Health, Summary, Alert)
    ), "run: make schemas"
    fields = schema("reading")["properties"]
    assert tuple(name for name, field in fields.items() if field.get("x-origin") == "predicted") == (
        *PREDICTED_FIELDS,
        "relative_annoyance",
    )


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_file_is_published_by_the_contract_and_agrees_with_analyze(broker, node, three_windows, protocol):
    seen = broker.subscribe()
    audio, mqtt = (
        replay(three_windows, start="2027-03-01T08:00:00+01:00"),
        {"protocol": protocol, "prefix": "city/noise"},
    )
    node(audio=audio, mqtt=mqtt, node={"site": {"id": "mill"}}).start().finish()
    readings = seen.wait_for(3)
    assert [(r["seq"], r["site"], r["start"]) for r in readings] == [
        (n + 1, "mill", f"2027-03-01T07:00:{8 * n:02}Z") for n in range(3)
    ]
    for reading, row in zip(readings, rows("analyze", three_windows, "--full-scale-db", 120), strict=True):
        jsonschema.validate(reading, schema("reading"))
        assert reading["flags"] == ["replay"]
        assert all(reading[name] == row[name] for name in set(row) - {"file", "start_s", "flags"})
    jsonschema.validate(seen.wait_for_health(readings=3, backlog=0, calibration="typed"), schema("health"))
    wait_until(lambda: seen.payloads("status") == [b"online", b"offline"])
    assert {message.qos for message in seen.messages} == {1}
    late = broker.subscribe()
    wait_until(
        lambda: (
            {message.topic for message in late.messages} == {"city/noise/n1/status", "city/noise/n1/health"}
        )
    )


def test_sigterm_stops_cleanly_a_kill_leaves_the_will_and_a_second_daemon_is_refused(
    broker, node, three_windows
):
    seen, daemon = broker.subscribe(), node(audio={"file": three_windows, "loop": True})
    assert "no daemon is running" in daemon.command("status", status=2).stderr
    daemon.start()
    seen.wait_for_health()
    assert "another dinwatch is running" in daemon.command("run", status=2).stderr
    assert "faults                none" in daemon.command("status").stdout
    assert "in use by the running daemon" in daemon.command("check").stdout
    daemon.stop()
    daemon.start()
    wait_until(lambda: len(seen.payloads("status")) == 3)
    daemon.close()
    wait_until(lambda: seen.payloads("status") == [b"online", b"offline"] * 2)
    assert {path.suffix for path in daemon.state.iterdir()} <= {".sqlite", ".sqlite-wal", ".sqlite-shm"}


def test_without_a_calibration_it_does_not_start(node):
    assert "no calibration" in node(calibration={"full_scale_db": None}).command("run", status=2).stderr


def test_a_period_can_be_exported_and_sent_again(broker, node, three_windows):
    seen, daemon = broker.subscribe(), node(audio=replay(three_windows, start="2027-03-01T00:00:00Z"))
    daemon.start().finish()
    first = seen.wait_for(3)
    period = ("--since", "2027-03-01T00:00:08Z", "--until", "2027-03-01T00:00:16Z")
    assert [json.loads(line) for line in daemon.command("export", *period).stdout.splitlines()] == first[1:2]
    assert daemon.command("resend", *period).stdout.startswith("1 readings will")
    daemon = node(audio={"device": "no such device"}).start()
    assert seen.wait_for(4)[3] == first[1]
    assert daemon.command("resend", "--since", "2027-03-01T00:00:16Z").stdout.startswith("1 readings are")
    assert seen.wait_for(5)[4] == first[2]


def test_check_names_each_cure(node):
    lines = (
        node(audio={"device": "no such device"}, model={"file": "absent"}).command("check", status=2).stdout
    )
    for text in ("FAIL  model", "`dinwatch devices`", "ok    disk", "that the broker runs"):
        assert text in lines


class SteppingClock:
    def __init__(self, boot, offset_s):
        self.boot, self.offset_s, self.trusted = boot, offset_s, False

    def is_trusted(self):
        return self.trusted

    def unix_s(self, monotonic_s):
        return self.offset_s + monotonic_s


def test_failure_12_clock_steps_are_flagged_and_corrected_within_the_boot(tmp_path, keep):
    config, store = make_config(tmp_path), keep(Store(tmp_path, 10**8))
    samples = (sound.noise(70, 8) / sound.PA_PER_UNIT).astype(np.float32)

    def sent():
        letters = store.take(100)
        store.answer(letters, State.DELIVERED)
        return [
            (r["seq"], r["start"], r["duration_s"], r["flags"])
            for r in (json.loads(x.payload) for x in letters if x.topic == "reading")
        ]

    Recorder(config, sound.LevelsOnly(), store, SteppingClock("earlier", 0)).record(
        Captured(Window(samples, 0), 50, [1, 2])
    )
    clock = SteppingClock("this", 1e9)
    recorder = Recorder(config, sound.LevelsOnly(), store, clock)
    for start_s, clock.offset_s in ((0, 1e9), (8, 5e8), (16, 2e9)):
        recorder.record(Captured(Window(samples, start_s), start_s, [1, 2]))
        assert not recorder.correct_times()
    assert [(seq, flags) for seq, _, _, flags in sent()] == [
        (seq, ["clock_unsynced"]) for seq in (1, 2, 3, 4)
    ]
    clock.offset_s, clock.trusted = 1_800_000_000, True
    recorder.record(Captured(Window(samples, 24), 24, [1, 2]))
    while recorder.correct_times():
        pass
    corrected = [(seq, f"2027-01-15T08:00:{8 * (seq - 2):02}Z", 8, ["clock_corrected"]) for seq in (2, 3, 4)]
    assert sent() == [(5, "2027-01-15T08:00:24Z", 8, []), *corrected]


def test_a_lasting_drift_between_the_channels_is_reported_but_a_passing_one_is_not(tmp_path):
    rng = np.random.default_rng(0)

    def after(days, difference_db, calibration="first"):
        watch = DriftWatch(tmp_path)  # restarted each time
        for value_db in rng.normal(difference_db, 2, days * 10_800).tolist():
            watch.add(value_db, calibration)
        return watch

    assert after(1, 1).drift_db is None
    assert after(2, 1).drift_db == pytest.approx(0, abs=0.1)
    assert not after(2, -5).is_fault and not after(3, 1).is_fault
    lasting = after(3, -1.5)
    assert lasting.is_fault and lasting.drift_db == pytest.approx(-2.5, abs=0.15)
    assert not after(3, -1.5, "second").is_fault


@pytest.fixture
def notifications(monkeypatch, keep):
    listener = keep(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    listener.bind(f"\0dinwatch-test-{os.getpid()}")
    monkeypatch.setenv("NOTIFY_SOCKET", f"@dinwatch-test-{os.getpid()}")
    monkeypatch.setenv("WATCHDOG_USEC", "1000000")

    def during(seconds):
        heard, deadline_s = [], time.monotonic() + seconds
        while (left_s := deadline_s - time.monotonic()) > 0:
            listener.settimeout(left_s)
            try:
                heard.append(listener.recv(1000).decode())
            except TimeoutError:
                break
        return heard

    return during


def test_the_watchdog_is_fed_without_a_broker_or_a_microphone(node, notifications):
    daemon = node(audio={"device": "no such device"}).start()
    wait_until(lambda: "READY=1" in notifications(0.2))
    assert notifications(4).count("WATCHDOG=1") >= 2
    daemon.process.terminate()
    wait_until(lambda: "STOPPING=1" in notifications(0.2))
    daemon.finish()


def test_the_watchdog_starves_when_delivery_is_stuck(tmp_path, three_windows, notifications, monkeypatch):
    stopping = threading.Event()
    monkeypatch.setattr(Courier, "_connect", lambda _: stopping.wait() and 1 / 0)
    monkeypatch.setattr(daemon_module, "_STALLED_S", 2)
    thread = threading.Thread(
        target=run_daemon,
        args=(write_config(tmp_path, "mqtt://127.0.0.1:1", audio={"file": three_windows}), stopping),
    )
    thread.start()
    try:
        wait_until(lambda: "WATCHDOG=1" in notifications(0.2))
        notifications(2.5)
        heard = notifications(3)
    finally:
        stopping.set()
        thread.join()
    assert "WATCHDOG=1" not in heard and any(line.startswith("STATUS=") for line in heard)


def test_the_unit_verifies_and_is_hardened(tmp_path):
    shutil.which("systemd-analyze") or lacking("needs systemd")
    text = (ROOT / "systemd" / "dinwatch.service").read_text()
    unit = tmp_path / "dinwatch.service"
    unit.write_text(text.replace("/opt/dinwatch/venv/bin/dinwatch", sys.executable))
    for check in ("verify --recursive-errors=no", "security --offline=true --threshold=25"):
        done = subprocess.run(["systemd-analyze", *check.split(), unit], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert {"DeviceAllow=char-alsa rw", "LimitCORE=0", "StartLimitIntervalSec=0"} <= set(text.splitlines())
