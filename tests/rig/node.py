import json
import signal
import subprocess

import msgspec
import yaml

from dinwatch.core.reading import PREDICTED_FIELDS, Reading, utc_time
from dinwatch.delivery.outbox import Message
from dinwatch.updates.ledger import running_config
from tests.rig.common import DINWATCH, dinwatch
from tests.rig.sound import FULL_SCALE_DB


def write_config(folder, url, **sections):
    config = {
        "node": {"id": "n1"},
        "calibration": {"full_scale_db": FULL_SCALE_DB},
        "mqtt": {"url": url},
        "storage": {"directory": str(folder / "state")},
        "clock": {"always_trusted": True},
        "health": {"interval_s": 1},
    }
    for name, keys in sections.items():
        config[name] = config.get(name, {}) | keys
    (folder / "config.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(config, default=str))))
    return folder / "config.yaml"


def make_config(folder, url="mqtt://127.0.0.1:1", **sections):
    return running_config(write_config(folder, url, **sections))


def replay(path, **keys):
    return {"file": path, "realtime": False, **keys}


def fill(store, count, first_start_s=1.8e9):
    """Stores readings of a real one's size."""

    def compose(store_id, seq):
        start_s = first_start_s + 8 * (seq - 1)
        reading = Reading(
            **dict.fromkeys(
                (
                    *PREDICTED_FIELDS,
                    "duration_s",
                    "laeq_db",
                    "lafmax_db",
                    "lcpeak_db",
                    "laf10_db",
                    "laf90_db",
                ),
                7.1234,
            ),
            **{"laeq_1s_db": [65.4] * 8, "valid": 1, "flags": [], "model": "default-01234567", "schema": 1},
            **{"node": "n1", "site": None, "store_id": store_id, "seq": seq, "start": utc_time(start_s)},
        )
        return [Message("reading", msgspec.json.encode(reading), start_s, seq=seq)]

    for _ in range(count):
        store.add(compose)


class Node:
    """`dinwatch run` as a process."""

    def __init__(self, folder, url, env=None, **sections):
        self.config, self.env = write_config(folder, url, **sections), env
        self.state, self.log_path, self.process = folder / "state", folder / "node.log", None

    def start(self):
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                [*DINWATCH, "run", "--config", self.config], stderr=log, env=self.env
            )
        return self

    def finish(self, status=0, timeout_s=60):
        assert self.process.wait(timeout_s) == status, self.log
        assert "Traceback" not in self.log, self.log

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.finish(timeout_s=10)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def command(self, name, *arguments, status=0):
        return dinwatch(name, "--config", self.config, *arguments, status=status, env=self.env)

    @property
    def log(self):
        return self.log_path.read_text()
