import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
DINWATCH = [sys.executable, "-m", "dinwatch"]


def lacking(reason):
    """Skips the test, except in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(name):
    if not SHARED.is_dir():
        lacking("needs the reference data in ../shared")
    return SHARED / name


def wait_until(condition, timeout_s=30, what=None):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"timed out waiting for {what() if what else condition}"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def dinwatch(*arguments, status=0, env=None, timeout_s=600):
    done = subprocess.run(
        [*DINWATCH, *map(str, arguments)], capture_output=True, text=True, env=env, timeout=timeout_s
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def rows(*arguments, **options):
    return [
        json.loads(line) for line in dinwatch(*arguments, "--format", "jsonl", **options).stdout.splitlines()
    ]
