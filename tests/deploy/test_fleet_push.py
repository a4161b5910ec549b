import json
import subprocess
import time

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dinwatch.core import orders
from dinwatch.core.errors import UserError
from dinwatch.core.model import SHIPPED_MODEL
from dinwatch.core.model_file import described
from dinwatch.delivery.archive import stored_payloads
from dinwatch.updates.ledger import Ledger
from dinwatch_deploy.fleet.vault import Vault
from tests.rig.common import DINWATCH, free_port, wait_until
from tests.rig.fleet import FleetRig
from tests.rig.node import write_config


@pytest.fixture
def running(tmp_path, keep):
    def start(count, offline=0):
        fleet = keep(FleetRig(tmp_path, count))
        fleet.provision()
        seen = fleet.subscribe()
        fleet.start(*fleet.ids[: count - offline])
        wait_until(lambda: len({h["node"] for h in seen.json("health")}) == count - offline, 120)
        return fleet, seen

    return start


def in_order(rows):
    return not any(row["attention"] for row in rows.values())


def test_a_push_reaches_20_daemons_and_one_that_was_offline_with_no_reading_lost(running, model):
    fleet, seen = running(21, offline=1)
    renamed = msgspec.structs.replace(model.description, version="pushed")
    (fleet.folder / "new.tflite").write_bytes(
        described(SHIPPED_MODEL.read_bytes()[: renamed.network_bytes], renamed)
    )
    entry = {
        "time": "2027-01-01T00:00:00Z",
        "input": 1,
        "calibrator_db": 94,
        "full_scale_db": 111,
        "drift_db": None,
    }
    (fleet.folder / "state" / "n03" / "calibrations.jsonl").write_text(json.dumps(entry))
    fleet.file["defaults"] |= {"model": {"file": "new.tflite"}, "calibration": {"full_scale_db": 121}}
    fleet.file["defaults"]["updates"]["trial_s"] = 60
    fleet.credentials("--renew", "pilot")

    shown = fleet.run("push", "--dry-run").stdout
    assert "- calibration: full_scale_db: 120" in shown and "+ calibration: full_scale_db: 121" in shown
    assert "add --yes" in fleet.run("push", status=2).stderr
    assert fleet.status()["n01"]["attention"] == ["differs from the fleet file"]
    steps = fleet.run("push", "--yes", "--canary", "pilot").stdout.splitlines()[-4:]
    assert steps[0].endswith("is done on n00") and steps[-1].endswith("waits at the broker for n20")
    assert fleet.status()["n20"]["attention"] == ["never seen"]
    fleet.start("n20")
    rows = fleet.wait_for_status(in_order)
    assert {
        (row["model"], row["wanted_revision"] == row["running_revision"] > 0) for row in rows.values()
    } == {("pushed", True)}
    assert fleet.run("push").stdout == "nothing to send\n"
    calibrations = {health["node"]: health["full_scale_db"] for health in seen.json("health")}
    assert (calibrations["n02"], calibrations["n03"]) == ([121, 121], [111, 121])

    stored = {
        payload
        for node in fleet.ids
        for payload in stored_payloads(fleet.folder / "state" / node, "reading", 0, 1e12)
    }
    wait_until(lambda: stored <= set(seen.payloads("reading")))
    for node in fleet.ids:
        numbers = {reading["seq"] for reading in seen.json() if reading["node"] == node}
        assert numbers == set(range(1, len(numbers) + 1)) and fleet.daemons[node].poll() is None


def test_a_wrong_broker_is_rolled_back_and_stops_the_push_at_the_canary(running):
    fleet, seen = running(2)
    fleet.file["broker"] = f"mqtts://127.0.0.1:{fleet.port + 1}"
    fleet.file["defaults"]["mqtt"]["url"] = f"mqtts://127.0.0.1:{free_port()}"
    output = fleet.run("push", "--yes", status=1).stdout
    assert (
        "n00 failed: rolled back: it did not publish" in output and "1 nodes were left as they are" in output
    )
    assert [row["running_revision"] for row in fleet.status().values()] == [0, 0]
    wait_until(lambda: {1, 2, 3, 4} <= {r["seq"] for r in seen.json() if r["node"] == "n00"})


def test_a_power_cut_during_the_trial_is_rolled_back(running):
    fleet, seen = running(1)
    fleet.file["defaults"]["levels"] = {"third_octaves": True}
    fleet.run("push", "--dry-run")
    with subprocess.Popen(
        [*DINWATCH, "fleet", "push", fleet.path, "--yes"], stdout=subprocess.PIPE, text=True
    ) as push:
        wait_until(lambda: any(health["revision"] for health in seen.json("health")))
        fleet.daemons["n00"].kill()
        fleet.daemons["n00"].wait()
        fleet.start("n00")
        assert "rolled back: the node stopped during the trial" in push.communicate()[0]
    seen.wait_for_health(revision=0, faults=["update_failed"])


def test_forged_replayed_oversized_and_broken_orders_change_nothing_and_are_reported(running):
    fleet, seen = running(1)
    publish, sign = fleet.publisher("@operator"), Vault(fleet.secrets).signing_key.sign
    text = (fleet.folder / "etc" / "n00" / "config.yaml").read_text()
    assert publish(f"dinwatch/@files/{orders.file_name(b'junk')}", b"junk", retain=True) == "accepted"
    assert publish(f"dinwatch/@files/{'0' * 64}", b"junk", retain=True) == "accepted"

    def update(revision, config=text, node="n00", key=sign):
        return orders.signed(orders.Update(node, revision, config), key)

    for payload, reason in [
        (update(99, key=Ed25519PrivateKey.generate().sign), "not signed with the fleet's key"),
        (update(99, node="n01"), "for the node n01"),
        (update(99, text + "#" * 70_000), "over the limit"),
        (update(99)[:-9], "not signed"),
        (orders.signed(orders.Restart("n00", 99), sign), "wrong topic"),
        (update(10, text + "colour: red\n"), "colour: unknown key"),
        (update(9), "revision 9 is older than 10"),
        (update(11, text + f"model: {{file: files/{orders.file_name(b'junk')}}}\n"), "not a dinwatch model"),
        (update(12, text + f"model: {{file: files/{'0' * 64}}}\n"), "a file of it is damaged"),
    ]:
        assert publish("dinwatch/n00/update", payload, retain=True) == "accepted"
        wait_until(
            lambda reason=reason: reason in (fleet.status()["n00"]["problem"] or ""), what=fleet.status
        )
    assert seen.payloads("status") == [b"online"] and {
        health["revision"] for health in seen.json("health")
    } == {0}


def test_restart_and_resend_are_carried_out_once(running):
    fleet, seen = running(1)
    first = seen.wait_for(1)[0]
    assert "is done on n00" in fleet.run("resend", "--since", "2020-01-01T00:00Z").stdout
    wait_until(lambda: seen.json().count(first) == 2)
    fleet.run("restart")
    wait_until(lambda: seen.payloads("status") == [b"online", b"offline", b"online"])
    count = len(seen.json())
    seen.wait_for(count + 2)
    assert len(seen.payloads("status")) == 3 and seen.json().count(first) == 2


def test_a_node_without_the_key_does_not_listen(broker, node, three_windows):
    seen = broker.subscribe()
    order = orders.signed(orders.Restart("n1", 5), Ed25519PrivateKey.generate().sign)
    seen.client.publish("dinwatch/n1/command", order, qos=1, retain=True).wait_for_publish()
    node(audio={"file": three_windows}).start()
    seen.wait_for_health()
    time.sleep(3)
    assert seen.json("health")[-1]["faults"] == [] and not seen.payloads("config")


@pytest.fixture
def ledger(tmp_path):
    (tmp_path / "state").mkdir()
    return Ledger(write_config(tmp_path, "mqtts://a", updates={"public_key": "A" * 43 + "="}))


def changed(ledger, tmp_path, **sections):
    (other := tmp_path / "other").mkdir(exist_ok=True)
    kept = {"updates": {"public_key": "A" * 43 + "="}, "storage": {"directory": tmp_path / "state"}}
    return orders.Update("n1", 1, write_config(other, "mqtts://a", **kept | sections).read_text())


@pytest.mark.parametrize(
    "sections",
    [
        {"updates": {"public_key": "B" * 43 + "="}},
        {"updates": {}},
        {"node": {"id": "n2"}},
        {"storage": {"directory": "/tmp"}},
        {"audio": {"file": "/etc/hostname"}},
        {"mqtt": {"username": "u", "password_file": "node.key"}},
        {"model": {"file": "/etc/hostname"}},
        {"calibration": {"response_file": "../../../../../etc/hostname"}},
        {"mqtt": {"ca_file": "link/hostname"}},
    ],
    ids=str,
)
def test_what_an_update_cannot_do(ledger, tmp_path, sections):
    (tmp_path / "link").symlink_to("/etc")
    assert ledger.admit(changed(ledger, tmp_path))[0] == ledger.installed
    with pytest.raises(UserError, match=r"cannot change|outside the node's own folders"):
        ledger.admit(changed(ledger, tmp_path, **sections))


def test_a_newly_installed_configuration_replaces_a_pushed_one(ledger, tmp_path):
    ledger.conclude(changed(ledger, tmp_path, levels={"third_octaves": True}), None)
    ledger.begin_run()
    ledger.confirm()
    assert Ledger(tmp_path / "config.yaml").config().levels.third_octaves
    with (tmp_path / "config.yaml").open("a") as file:
        file.write("# changed\n")
    after = Ledger(tmp_path / "config.yaml")
    assert not after.config().levels.third_octaves and after.entries.revisions == {"update": 1}


def test_an_update_whose_readings_are_refused_is_rolled_back(running):
    fleet, _ = running(1)
    fleet.file["defaults"]["mqtt"]["prefix"] = "forbidden"
    output = fleet.run("push", "--yes", "--topic-prefix", "dinwatch", status=1).stdout
    assert "rolled back: it did not publish" in output
