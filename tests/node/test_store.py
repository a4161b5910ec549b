import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dinwatch.core.errors import UserError
from dinwatch.delivery.archive import stored_payloads
from dinwatch.delivery.database import State
from dinwatch.delivery.store import Store
from tests.rig.common import ROOT
from tests.rig.node import fill

CAP = 10**8


def seqs(letters):
    return [json.loads(letter.payload)["seq"] for letter in letters]


def stored(directory):
    return [json.loads(payload) for payload in stored_payloads(directory, "reading", 0, 1e12)]


def test_identity_runs_on_across_restarts_and_differs_between_cards(tmp_path):
    for folder in (tmp_path, tmp_path, tmp_path / "new"):
        folder.mkdir(exist_ok=True)
        with closing(Store(folder, CAP)) as store:
            fill(store, 2)
    assert [r["seq"] for r in stored(tmp_path)] == [1, 2, 3, 4]
    assert len({r["store_id"] for r in stored(tmp_path) + stored(tmp_path / "new")}) == 2


def test_live_readings_go_before_the_backlog(tmp_path, keep):
    store = keep(Store(tmp_path, CAP))
    fill(store, 5)
    store.rewind()
    assert seqs(store.take(2)) == [1, 2]
    fill(store, 1)
    assert seqs(store.take(9)) == [6, 3, 4, 5]


def test_at_the_cap_delivered_readings_go_first_and_then_the_oldest_are_counted(tmp_path):
    (tmp_path / "probe").mkdir()
    with closing(
        Store(tmp_path / "probe", 200_000)
    ) as probe:  # how many fit differs between SQLite's versions
        fill(probe, 500)
        more = probe.totals().backlog - 40
    with closing(Store(tmp_path, 200_000)) as store:
        fill(store, 100)
        store.rewind()
        store.answer(store.take(100)[10:], State.DELIVERED)
        fill(store, more)
        assert (
            store.totals().dropped == 0
            and stored(tmp_path)[0]["seq"] == 1
            and len(stored(tmp_path)) < 100 + more
        )
        fill(store, 740 - more)
    with closing(Store(tmp_path, 200_000)) as store:
        backlog, _, dropped, used_bytes = store.totals()
    assert backlog + dropped == 750 and used_bytes <= 200_000
    assert [r["seq"] for r in stored(tmp_path)] == list(range(841 - backlog, 841))
    assert (tmp_path / "outbox.sqlite").stat().st_size < 220_000


def test_the_default_cap_holds_30_days(tmp_path, keep):
    from dinwatch.core.config import Storage

    store = keep(Store(tmp_path, CAP))
    fill(store, 450)
    assert store.totals().used_bytes * 24 * 30 < Storage().max_megabytes * 1e6 * 0.6


@given(
    st.lists(
        st.sampled_from(["add", "take", "accept", "refuse", "rewind", "requeue", "save", "restart"]),
        max_size=40,
    )
)
def test_whatever_happens_every_reading_is_delivered_in_the_end(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("store")
    store, out, delivered = Store(folder, CAP), [], set()
    for step in [*steps, "rewind", "requeue"]:
        if step == "add":
            fill(store, 2)
        elif step == "take":
            out += store.take(2) + store.take_refused()
        elif step in ("accept", "refuse") and out:
            delivered.update(seqs(out[:1]) if step == "accept" else [])
            store.answer([out.pop(0)], State.DELIVERED if step == "accept" else State.REFUSED)
        elif step == "requeue":
            store.requeue(State.REFUSED)
        elif step == "save":
            store.save()
        elif step in ("rewind", "restart"):
            out = []
            store.rewind()
            if step == "restart":
                store.close()
                store = Store(folder, CAP)
        assert sum(store.totals()[:2]) + len(delivered) == len(stored(folder))
    assert sorted([*delivered, *seqs(store.take(1000))]) == list(range(1, 2 * steps.count("add") + 1))
    store.close()


def test_failure_11_kills_during_writes_and_a_corrupt_record_stop_nothing(tmp_path, keep):
    script = (
        "import sys, pathlib; from dinwatch.delivery.store import Store; from tests.rig.node import fill\n"
        "store = Store(pathlib.Path(sys.argv[1]), 10**8); fill(store, 2); print(flush=True); fill(store, "
        "10**5)"
    )
    for delay_s in (0.01, 0.023, 0.037):
        with subprocess.Popen(
            [sys.executable, "-c", script, tmp_path], stdout=subprocess.PIPE, cwd=ROOT
        ) as writer:
            writer.stdout.readline()
            time.sleep(delay_s)
            writer.kill()
    with closing(sqlite3.connect(tmp_path / "outbox.sqlite")) as db, db:
        db.execute("UPDATE messages SET payload = substr(payload, 1, 50) WHERE id = 2")
    store = keep(Store(tmp_path, CAP))
    sent = seqs(store.take(10**6))
    store.save()
    assert sent == [1, *range(3, len(sent) + 2)] and len(sent) >= 5 and store.totals().dropped == 1


@pytest.mark.parametrize(("offset", "least_rescued"), [(0, 0), (100 * 2048, 580)])
def test_a_corrupt_outbox_is_set_aside_and_what_is_whole_is_sent(tmp_path, keep, offset, least_rescued):
    with closing(Store(tmp_path, CAP)) as store:
        fill(store, 600)
    with (tmp_path / "outbox.sqlite").open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 2048)
    damaged = (tmp_path / "outbox.sqlite").read_bytes()
    store = keep(Store(tmp_path, CAP))
    sent = store.take(1000) + store.take(1000)
    assert len(set(seqs(sent))) >= least_rescued
    fill(store, 1)
    assert seqs(store.take(10)) == [1] and store.disk_problem is None
    assert [path.read_bytes() for path in tmp_path.glob("corrupt-*.sqlite")] == [damaged]


def test_an_outbox_from_a_newer_release_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "outbox.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="format 99"):
        Store(tmp_path, CAP)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "state"
    disk.mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "none", disk]).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_failure_10_a_full_disk_stops_nothing_and_the_readings_move_back_to_it(small_disk, keep):
    store = keep(Store(small_disk, CAP))
    fill(store, 3)
    with pytest.raises(OSError, match="No space"):
        (small_disk / "other").write_bytes(bytes(21_000_000))
    fill(store, 50)
    assert "full" in store.disk_problem
    letters = store.take(100)
    identities = {(r["store_id"], r["seq"]) for r in (json.loads(letter.payload) for letter in letters)}
    assert len(identities) == 53
    store.answer(letters[:20], State.DELIVERED)
    (small_disk / "other").unlink()
    fill(store, 1)
    assert store.disk_problem is None and store.totals()[:3] == (34, 0, 0)
    assert len({(r["store_id"], r["seq"]) for r in stored(small_disk)}) == 54


def test_failure_10_a_read_only_disk_does_not_stop_publishing(small_disk, broker, node, three_windows):
    seen, daemon = broker.subscribe(), node(audio={"file": three_windows, "realtime": False})
    daemon.start().finish()
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    daemon.start().finish()
    assert len({(r["store_id"], r["seq"]) for r in seen.wait_for(6)}) == 6
    assert seen.wait_for_health(faults=["disk_unwritable"])
    assert len(daemon.command("export").stdout.splitlines()) == 3
    assert "FAIL  disk" in daemon.command("check", status=2).stdout
