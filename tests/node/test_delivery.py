import gzip
import json
import logging
import signal
import threading
import time
from types import SimpleNamespace

import psutil
import pytest

from dinwatch.delivery import database
from dinwatch.delivery.courier import Courier, Patience
from dinwatch.delivery.link import Link
from dinwatch.delivery.outbox import Message
from dinwatch.delivery.parcels import Dispatch
from dinwatch.delivery.store import Store
from dinwatch.service.throttle import Throttle
from tests.rig.common import wait_until
from tests.rig.node import fill, make_config, replay
from tests.rig.proxy import Proxy

QUICK = Patience(first_retry_s=0.001, longest_retry_s=0.002, answer_s=2)


@pytest.fixture
def store(tmp_path, keep, monkeypatch):
    def unsynced(path):  # filling an outbox at the disk's pace would only make the tests slow
        connection = database.connect(path)
        connection.execute("PRAGMA synchronous = OFF")
        return connection

    monkeypatch.setattr("dinwatch.delivery.outbox.connect", unsynced)
    return keep(Store(tmp_path, 10**9))


@pytest.fixture
def deliver(tmp_path, store, keep):
    def start(url, patience=QUICK, clock=time.monotonic, **mqtt):
        config = make_config(tmp_path, url, mqtt=mqtt)
        courier = Courier(config, Dispatch(store, config.mqtt.low_traffic, clock), patience)
        courier.start()
        keep(SimpleNamespace(close=courier.stop))
        return courier

    return start


def seqs(subscriber):
    return {reading["seq"] for reading in subscriber.json()}


def test_failure_13_a_backlog_waits_on_disk_through_a_restart(mosquitto, node, three_windows):
    daemon = node(audio=replay(three_windows, loop=True)).start()
    wait_until(lambda: (daemon.state / "outbox.sqlite-wal").exists())

    def memory_at(backlog):
        def health():
            return json.loads(daemon.command("status", "--format", "json", status=1).stdout)

        return wait_until(lambda: (now := health())["backlog"] >= backlog and now, 120)["memory_megabytes"]

    time.sleep(1)
    memory_at(50)
    before_bytes = psutil.Process(daemon.process.pid).memory_info().rss
    memory_at(700)
    assert psutil.Process(daemon.process.pid).memory_info().rss < before_bytes + 4e6
    daemon.close()
    count = len(daemon.command("export").stdout.splitlines())
    seen = mosquitto.start().subscribe()
    node(audio=replay(three_windows)).start().finish()
    seen.wait_for(count + 3)
    assert seqs(seen) == set(range(1, count + 4))


def test_failure_14_a_denied_reading_stays_stored_and_the_reason_is_shown(mosquitto, node, three_windows):
    seen = mosquitto.start(
        mosquitto.with_acl("topic write dinwatch/n1/health\ntopic write dinwatch/n1/status\n")
    ).subscribe()
    daemon = node(audio=replay(three_windows))
    daemon.start().finish(status=1)
    assert "the broker refuses 3 readings (Not authorized)" in daemon.log
    # Mosquitto 2.0.11 hangs up after each refusal, so the last health that it gets may not count all three.
    health = seen.wait_for_health(last_refusal="Not authorized")
    assert "broker_refusing" in health["faults"] and health["refused"] + health["backlog"] == 3
    assert "refuses dinwatch/n1/check" in daemon.command("check", status=2).stdout
    mosquitto.with_acl("topic write dinwatch/n1/#\n")
    mosquitto.process.send_signal(signal.SIGHUP)
    daemon.start().finish()
    seen.wait_for(6)
    assert seqs(seen) == {1, 2, 3, 4, 5, 6}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_message_that_the_broker_will_never_take_does_not_block_the_rest(
    mosquitto, store, deliver, protocol
):
    seen = mosquitto.start(general="max_packet_size 2000").subscribe()
    fill(store, 30)
    store.add(lambda *_: [Message("reading", bytes(5000), 0)])
    fill(store, 30)
    deliver(mosquitto.url, protocol=protocol)
    wait_until(lambda: store.totals()[:2] == (0, 1) and len(seqs(seen)) == 60, what=store.totals)


def test_failure_15_delivery_resumes_after_an_exception_and_a_black_hole(
    broker, store, deliver, keep, monkeypatch
):
    seen, swallowing, errors = broker.subscribe(), [], [RuntimeError("inside paho")]
    answer = Link._on_publish

    def failing(*arguments):
        if errors:
            raise errors.pop()
        answer(*arguments)

    monkeypatch.setattr(Link, "_on_publish", failing)
    proxy = keep(Proxy(broker.port, lambda data: "swallow" if swallowing == [proxy.connections] else "pass"))
    fill(store, 5)
    courier = deliver(proxy.url)
    wait_until(lambda: not store.totals().backlog)
    swallowing.append(proxy.connections)
    fill(store, 5)
    courier.wake()
    wait_until(lambda: len(seqs(seen)) == 10 and not store.totals().backlog)
    assert not errors and proxy.connections == 3


@pytest.mark.parametrize(("count", "cut_at"), [(70_000, (300, 1500, 2500))])
def test_failure_16_the_window_holds_through_drops_and_mid_wrap(
    mosquitto, store, deliver, keep, monkeypatch, count, cut_at
):
    seen = mosquitto.start(general="max_inflight_messages 10").subscribe(topic="dinwatch/n1/reading")
    fill(store, count)
    mids, in_flight, cuts, publish = [], [], list(cut_at), Link.publish

    def counting(*arguments, **options):
        in_flight.append(len(couriers[0]._in_flight) + 1 if couriers else 1)
        mids.append(publish(*arguments, **options))
        return mids[-1]

    monkeypatch.setattr(Link, "publish", counting)
    proxy = keep(
        Proxy(mosquitto.port, lambda _: "cut" if cuts and len(mids) > cuts[0] and cuts.pop(0) else "pass")
    )
    couriers = []
    couriers.append(deliver(proxy.url, Patience(first_retry_s=0.01)))
    wait_until(lambda: not store.totals().backlog and len(seen.messages) >= count, 300, store.totals)
    wait_until(lambda: len(seqs(seen)) == count)
    assert max(in_flight) == 10 and max(mids) == 65_535 and not cuts


def test_failure_17_a_flapping_broker_leaves_threads_descriptors_and_the_log_bounded(
    broker, store, deliver, keep, caplog
):
    seen, process = broker.subscribe(), psutil.Process()
    caplog.handler.addFilter(throttle := Throttle())
    keep(SimpleNamespace(close=lambda: caplog.handler.removeFilter(throttle)))
    caplog.set_level(logging.INFO, "dinwatch")
    proxy = keep(
        Proxy(
            broker.port,
            lambda data: (
                "cut"
                if proxy.connections <= 1000 and (proxy.connections % 2 or b"online" in data)
                else "pass"
            ),
        )
    )
    threads, descriptors = threading.active_count(), process.num_fds()
    fill(store, 3)
    deliver(proxy.url)
    wait_until(lambda: len(seqs(seen)) == 3 and proxy.connections > 1000, 120)
    assert proxy.connections == 1001 and len(caplog.records) <= 10
    assert threading.active_count() <= threads + 3 and process.num_fds() <= descriptors + 8


def test_retries_back_off_with_jitter(tmp_path, store, mosquitto):
    courier, waits = Courier(make_config(tmp_path, mosquitto.url), Dispatch(store, False)), []
    courier._stopping = SimpleNamespace(is_set=lambda: len(waits) == 20, wait=waits.append)
    courier._run()
    assert all(
        limit / 2 <= wait <= limit
        for wait, limit in zip(waits, [1, 2, 4, 8, 16, 32] + [60] * 14, strict=True)
    )
    assert len(set(waits)) == 20


def test_the_log_says_how_much_it_left_out():
    now = [0]
    throttle = Throttle(lambda: now[0])
    passed = [throttle.filter(logging.makeLogRecord({"msg": "down"})) for _ in range(50)]
    now[0], later = 600, logging.makeLogRecord({"msg": "down"})
    assert sum(passed) == 5 and throttle.filter(later) and "45 more" in later.getMessage()


def test_low_traffic_sends_every_reading_in_batches(broker, store, deliver):
    seen, now = broker.subscribe(), [0]
    fill(store, 250)
    courier = deliver(broker.url, clock=lambda: now[0], low_traffic=True)
    wait_until(lambda: not store.totals().backlog)
    fill(store, 37)
    courier.wake()
    time.sleep(0.3)
    assert store.totals().backlog == 37
    now[0] = 300
    courier.wake()
    wait_until(lambda: len(seen.payloads("reading/batch")) == 4)
    lines = [line for batch in seen.payloads("reading/batch") for line in gzip.decompress(batch).splitlines()]
    assert [json.loads(line)["seq"] for line in lines] == list(range(1, 288))


def test_tls_a_client_certificate_and_a_credential_that_never_shows(
    mosquitto, node, three_windows, tmp_path, monkeypatch
):
    secret = "correct horse"
    seen = mosquitto.start(
        mosquitto.with_tls() + mosquitto.with_password("n1", secret) + "require_certificate true"
    ).subscribe()
    (tmp_path / "broker").write_text(secret + "\r\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    mqtt = {
        "username": "n1",
        "password_credential": "broker",
        "ca_file": "ca.crt",
        "cert_file": "client.crt",
        "key_file": "client.key",
    }
    daemon = node(audio=replay(three_windows), mqtt=mqtt)
    daemon.start().finish()
    assert len(seen.wait_for(3)) == 3
    assert secret not in daemon.log and not any(
        secret.encode() in message.payload for message in seen.messages
    )
    for change, message in [
        ({"ca_file": None}, "set mqtt.ca_file"),
        ({"url": mosquitto.url.replace("127.0.0.1", "localhost")}, "Hostname mismatch"),
        ({"cert_file": None, "key_file": None}, "FAIL  broker"),
        ({"password_credential": None, "password_file": "ca.crt"}, "check mqtt.username and the password"),
    ]:
        assert (
            message in node(audio=replay(three_windows), mqtt=mqtt | change).command("check", status=2).stdout
        )
