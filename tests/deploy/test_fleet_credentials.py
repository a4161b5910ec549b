import shutil
import time

import pytest

from tests.rig.common import wait_until
from tests.rig.fleet import FleetRig


@pytest.fixture
def fleet(tmp_path, keep):
    return keep(FleetRig(tmp_path, 2))


def test_a_node_writes_only_its_own_topics_and_a_dashboard_only_reads(fleet):
    seen, spy = fleet.subscribe(), fleet.subscribe("n01")
    node, dashboard, operator = (fleet.publisher(who) for who in ("n00", "@dashboard", "@operator"))
    topics = (
        "dinwatch/n00/reading",
        "dinwatch/n01/reading",
        "dinwatch/n01/update",
        "dinwatch/@files/x",
        "other",
    )
    assert [node(topic) for topic in topics] == ["accepted", "refused", "refused", "refused", "refused"]
    assert [dashboard(topic) for topic in topics] == ["refused"] * 5
    assert [operator(topic) for topic in topics] == ["refused", "refused", "accepted", "accepted", "refused"]
    wait_until(lambda: len(seen.messages) == 3 and len(spy.messages) == 2)
    assert [message.topic for message in spy.messages] == list(topics[2:4])


def test_secrets_stay_private_and_out_of_what_is_rendered(fleet):
    fleet.run("render", "--out", fleet.folder / "out")
    assert not any(
        b"PRIVATE" in path.read_bytes() for path in (fleet.folder / "out").rglob("*") if path.is_file()
    )
    assert all(path.stat().st_mode & 0o077 == 0 for path in fleet.secrets.rglob("*") if path.is_file())
    assert (fleet.secrets / ".gitignore").read_text() == "*\n"
    before = {path: path.read_bytes() for path in fleet.secrets.glob("[np]*/**/*") if path.is_file()}
    fleet.credentials()
    assert all(path.read_bytes() == content for path, content in before.items())


def test_revoking_cuts_a_node_off_and_its_old_key_stays_useless(fleet, tmp_path):
    node, other = fleet.publisher("n00"), fleet.publisher("n01")
    assert node("dinwatch/n00/reading") == "accepted"
    shutil.copytree(
        fleet.secrets / "nodes" / "n00",
        fleet.secrets / "nodes" / "stolen",
        ignore=shutil.ignore_patterns("issued"),
    )
    fleet.credentials("--revoke", "n00")
    wait_until(lambda: node("dinwatch/n00/reading") != "accepted")
    assert other("dinwatch/n01/reading") == "accepted"
    fleet.credentials()
    assert "left out as revoked: n00" in fleet.run("render", "--out", tmp_path / "out").stderr
    assert "fleet install" in fleet.credentials("--renew", "n00")
    time.sleep(0.5)
    assert fleet.publisher("n00")("dinwatch/n00/reading") == "accepted"
    assert fleet.publisher("stolen")("dinwatch/n00/reading") == "disconnected"


def test_the_broker_holds_three_days_for_an_absent_hub_through_its_own_restart(fleet):
    fleet.subscribe("@hub", session="hub").close()
    count = 3 * (10_800 + 1440)
    for node in fleet.ids:
        publish = fleet.publisher(node)
        for number in range(count):
            sent = publish.client.publish(f"dinwatch/{node}/reading", f"{number:<560}", qos=1)
            if number % 500 == 0:
                sent.wait_for_publish(60)
        sent.wait_for_publish(60)
        publish.client.disconnect()
    fleet.stop_broker()
    fleet.start_broker()
    hub = fleet.subscribe("@hub", session="hub")
    wait_until(lambda: len(hub.messages) >= 2 * count, 120, lambda: len(hub.messages))
    assert len({(message.topic, message.payload) for message in hub.messages}) == 2 * count
