import getpass
import json
import os
import queue
import shutil
import signal
import subprocess

import yaml
from paho.mqtt import client as paho

from tests.rig import sound
from tests.rig.common import DINWATCH, accepts, dinwatch, free_port, lacking, wait_until
from tests.rig.mosquitto import Subscriber


def free_port_pair():
    import socket

    while True:
        port = free_port()
        try:
            socket.create_server(("127.0.0.1", port + 1)).close()
        except OSError:
            continue
        return port


class FleetRig:
    """A fleet file, Mosquitto on the configuration that `fleet credentials` makes, and real daemons."""

    def __init__(self, folder, count):
        self.folder, self.port, self.daemons, self.subscribers = folder, free_port_pair(), {}, []
        self.secrets, self.path, self.broker = folder / "secrets", folder / "fleet.yaml", None
        self.ids = [f"n{number:02}" for number in range(count)]
        self.file = {
            "defaults": {
                "audio": {"file": str(sound.write(folder / "street.wav", sound.noise(70, 8))), "loop": True},
                "calibration": {"full_scale_db": 120},
                "mqtt": {"url": f"mqtts://127.0.0.1:{self.port}"},
                "clock": {"always_trusted": True},
                "updates": {"trial_s": 25},
                "health": {"interval_s": 5},
            },
            "groups": {"pilot": {}},
            "nodes": {node: {"storage": {"directory": str(folder / "state" / node)}} for node in self.ids},
        }
        self.file["nodes"][self.ids[0]]["groups"] = ["pilot"]
        self.credentials()
        self.start_broker()

    def run(self, action, *arguments, status=0):
        self.path.write_text(yaml.safe_dump(self.file))
        return dinwatch("fleet", action, self.path, *arguments, status=status)

    def credentials(self, *arguments):
        output = self.run(
            "credentials", "--broker-etc", self.secrets / "broker", "--broker-state", self.folder, *arguments
        )
        if self.broker:
            self.broker.send_signal(signal.SIGHUP)
        return output.stdout

    def start_broker(self):
        text = (self.secrets / "broker" / "mosquitto.conf").read_text()
        for port in (self.port, self.port + 1):
            text = text.replace(f"listener {port}\n", f"listener {port} 127.0.0.1\n")
        (self.folder / "mosquitto.conf").write_text(f"user {getpass.getuser()}\n{text}")
        program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin") or lacking(
            "needs mosquitto"
        )
        with (self.folder / "mosquitto.log").open("a") as log:
            self.broker = subprocess.Popen([program, "-c", self.folder / "mosquitto.conf"], stderr=log)
        wait_until(lambda: accepts(self.port + 1), what=(self.folder / "mosquitto.log").read_text)

    def stop_broker(self):
        self.broker.terminate()
        self.broker.wait()

    def provision(self):
        """What `fleet install` leaves in /etc/dinwatch, for every node."""
        self.run("render", "--out", self.folder / "etc")
        for node in self.ids:
            shutil.copy(self.secrets / "nodes" / node / "node.key", self.folder / "etc" / node)

    def start(self, *nodes):
        for node in nodes:
            with (self.folder / f"{node}.log").open("a") as log:
                command = ["nice", *DINWATCH, "run", "--config", self.folder / "etc" / node / "config.yaml"]
                self.daemons[node] = subprocess.Popen(command, stderr=log)

    def status(self):
        done = subprocess.run(
            [*DINWATCH, "fleet", "status", self.path, "--format", "json"], capture_output=True, text=True
        )
        rows = {row["node"]: row for row in json.loads(done.stdout or done.stderr)}
        assert done.returncode == any(row["attention"] for row in rows.values())
        return rows

    def wait_for_status(self, condition, timeout_s=90):
        return wait_until(lambda: condition(rows := self.status()) and rows, timeout_s, self.status)

    def log_in(self, who, client):
        """As a login, which begins with @, or as a node. Returns the port to use."""
        if who.startswith("@"):
            client.tls_set(self.secrets / "ca.crt")
            client.username_pw_set(who, (self.secrets / "passwords" / who[1:]).read_text().strip())
            return self.port + 1
        client.tls_set(
            self.secrets / "ca.crt", *(self.secrets / "nodes" / who / f"node.{end}" for end in ("crt", "key"))
        )
        return self.port

    def subscribe(self, who="@dashboard", **options):
        port = self.port + who.startswith("@")
        self.subscribers.append(Subscriber(port, prepare=lambda client: self.log_in(who, client), **options))
        return self.subscribers[-1]

    def publisher(self, who):
        """A function that publishes, and returns the broker's answer."""
        client, answers = (
            paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5, reconnect_on_failure=False),
            queue.Queue(),
        )
        client.on_publish = lambda _c, _d, _m, reason, _p: answers.put(
            "refused" if reason.is_failure else "accepted"
        )
        client.on_disconnect = lambda *_: answers.put("disconnected")
        client.connect("127.0.0.1", self.log_in(who, client))
        client.loop_start()

        def publish(topic, payload=b"{}", retain=False):
            client.publish(topic, payload, qos=1, retain=retain)
            return answers.get(timeout=20)

        publish.client = client
        return publish

    def close(self):
        for subscriber in self.subscribers:
            subscriber.close()
        for process in (*self.daemons.values(), self.broker):
            process.kill()
            process.wait()
