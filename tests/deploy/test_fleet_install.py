import contextlib
import os
import platform
import signal
import subprocess
import tarfile
import zipfile
from types import SimpleNamespace

import pytest
from wheel.wheelfile import WheelFile

from dinwatch_deploy.fleet.kit import node_wheel
from tests.rig.fleet import FleetRig
from tests.rig.sshd import Sshd

# Stands in for systemd under a prefix: it runs the installed daemon, and nothing else.
SYSTEMCTL = """#!/bin/sh
cd "$(dirname "$0")/.."
case $1 in is-active) kill -0 "$(cat pid)" 2>/dev/null; exit ;; restart|stop) ;; *) exit 0 ;; esac
[ ! -e pid ] || { kill "$(cat pid)" 2>/dev/null && sleep 2; rm pid; }
[ "$1" = restart ] || exit 0
setsid opt/dinwatch/venv/bin/dinwatch run --config etc/dinwatch/config.yaml </dev/null >>log 2>&1 &
echo $! > pid
"""


@pytest.fixture
def fleet(tmp_path, keep):
    def stop_daemons():
        for path in tmp_path.glob("root */pid"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(path.read_text()), signal.SIGKILL)

    rig = keep(FleetRig(tmp_path, 2))
    for node in rig.ids:
        (systemctl := tmp_path / f"root {node}" / "bin" / "systemctl").parent.mkdir(parents=True)
        systemctl.write_text(SYSTEMCTL)
        systemctl.chmod(0o755)
    keep(SimpleNamespace(close=stop_daemons))
    return rig


def broken_wheel(folder):
    with zipfile.ZipFile(good := node_wheel(folder)) as source:
        files = {name: source.read(name) for name in source.namelist() if not name.endswith("RECORD")}
    with WheelFile(good, "w") as wheel:
        for name, content in (files | {"dinwatch/models/default.tflite": b"broken"}).items():
            wheel.writestr(name, content)
    return good


def test_dry_run_install_repeat_and_a_bad_upgrade_over_ssh(fleet, tmp_path, keep):
    ssh = ("--ssh-config", keep(Sshd(tmp_path)).config, "--prefix", tmp_path / "root {id}")
    fleet.file["defaults"]["ssh"] = "node-{id}"
    fleet.file["nodes"]["n01"]["ssh"] = "hidden-1"
    root = tmp_path / "root n00"
    assert fleet.run("install", *ssh, "--dry-run").stdout.count("would replace") == 2
    assert [path.name for path in root.iterdir()] == ["bin"]

    output = fleet.run("install", *ssh).stdout
    assert output.count("ok    broker") == 2 and "2 of 2 nodes are in order" in output
    assert (root / "etc/dinwatch/node.key").stat().st_mode & 0o007 == 0
    assert (root / "etc/systemd/system/dinwatch.service").exists()
    fleet.wait_for_status(lambda rows: not any(row["attention"] for row in rows.values()))
    release, pid = (root / "opt/dinwatch/venv").readlink(), (root / "pid").read_text()
    fleet.file["nodes"]["n01"]["ssh"] = "absent"
    output = fleet.run("install", *ssh, status=1).stdout
    assert "n00: ok" in output and "n01: FAILED" in output and "replace" not in output
    assert (root / "pid").read_text() == pid

    config = (root / "etc/dinwatch/config.yaml").read_text()
    fleet.file["defaults"]["calibration"]["full_scale_db"] = 99
    upgrade = ("--only", "pilot", "--wheel", broken_wheel(tmp_path), "--wait-s", 5)
    assert "went back to release" in fleet.run("install", *ssh, *upgrade, status=1).stdout
    assert ((root / "opt/dinwatch/venv").readlink(), (root / "etc/dinwatch/config.yaml").read_text()) == (
        release,
        config,
    )
    fleet.wait_for_status(lambda rows: rows["n00"]["online"])


def test_an_offline_bundle_installs_with_no_index(fleet, tmp_path):
    system = {b"3.11": "bookworm", b"3.13": "trixie"}.get(
        subprocess.check_output(["/usr/bin/python3", "-V"])[7:11]
    )
    if not system:
        pytest.skip("needs the Python of Debian 12 or 13")
    fleet.run("bundle", "--only", "n00", "--machine", platform.machine(), "--os", system, "--out", tmp_path)
    subprocess.run(["tar", "xf", "n00.tar"], cwd=tmp_path, check=True)
    closed = {"PATH": os.environ["PATH"], "PIP_INDEX_URL": "http://127.0.0.1:1/"}
    done = subprocess.run(
        ["sh", tmp_path / "kit/install.sh", "--prefix", tmp_path / "root n00"],
        env=closed,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "ok    broker" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize(("system", "tag"), [("bookworm", "cp311"), ("trixie", "cp313")])
def test_the_wheels_resolve_for_a_pi(fleet, tmp_path, system, tag):
    fleet.run("bundle", "--only", "n00", "--os", system, "--out", tmp_path)
    with tarfile.open(tmp_path / "n00.tar") as kit:
        wheels = [name for name in kit.getnames() if name.endswith(".whl")]
    assert all("aarch64" in name or "none-any" in name for name in wheels)
    assert any("ai_edge_litert" in name and tag in name for name in wheels)
    assert (tmp_path / "n00.tar").stat().st_mode & 0o077 == 0
