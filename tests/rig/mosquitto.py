import getpass
import json
import os
import shutil
import subprocess
import threading

from paho.mqtt import client as paho

from tests.rig.common import accepts, free_port, lacking, wait_until


class Mosquitto:
    """`port` follows `settings`; `open_port` lets anyone do anything, for the test's own subscriber."""

    def __init__(self, folder):
        self.folder, self.port, self.open_port = folder, free_port(), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin") or lacking(
            "needs mosquitto"
        )
        self.process, self.subscribers = None, []

    def start(self, settings="allow_anonymous true", general=""):
        config = self.folder / "mosquitto.conf"
        config.write_text(
            f"per_listener_settings true\nuser {getpass.getuser()}\nmax_queued_messages 0\n{general}\n"
            f"listener {self.open_port} 127.0.0.1\nallow_anonymous true\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )
        with (self.folder / "mosquitto.log").open("a") as log:
            self.process = subprocess.Popen([self.program, "-c", config], stderr=log)
        wait_until(lambda: accepts(self.port), what=(self.folder / "mosquitto.log").read_text)
        return self

    def stop(self, kill=True):
        if self.process:
            self.process.kill() if kill else self.process.terminate()
            self.process.wait()

    def close(self):
        for subscriber in self.subscribers:
            subscriber.close()
        self.stop()

    def subscribe(self, **options):
        self.subscribers.append(Subscriber(self.open_port, **options))
        return self.subscribers[-1]

    def with_password(self, user, password):
        subprocess.run(
            ["mosquitto_passwd", "-c", "-b", self.folder / "passwords", user, password], check=True
        )
        return f"allow_anonymous false\npassword_file {self.folder / 'passwords'}\n"

    def with_acl(self, text):
        (self.folder / "acl").write_text(text)
        return f"allow_anonymous true\nacl_file {self.folder / 'acl'}\n"

    def with_tls(self, names="IP:127.0.0.1"):
        """Makes ca, server and client certificates in the folder."""
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=" + names
        for name, rest in (
            ("ca", "-addext keyUsage=critical,keyCertSign"),
            ("server", signed),
            ("client", signed),
        ):
            command = f"{new} -subj /CN={name} {rest} -keyout {name}.key -out {name}.crt"
            subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
        self.url = self.url.replace("mqtt:", "mqtts:")
        files = {"cafile": "ca.crt", "certfile": "server.crt", "keyfile": "server.key"}
        return "".join(f"{setting} {self.folder / name}\n" for setting, name in files.items())


class Subscriber:
    def __init__(self, port, topic="#", session=None, prepare=lambda client: None):
        self.messages, ready = [], threading.Event()
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2, session or "", clean_session=not session)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: ready.set()
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)
        self.client.reconnect_delay_set(0.05, 0.05)
        prepare(self.client)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert ready.wait(10)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def payloads(self, suffix):
        return [message.payload for message in list(self.messages) if message.topic.endswith(f"/{suffix}")]

    def json(self, suffix="reading"):
        return [json.loads(payload, parse_constant=_not_json) for payload in self.payloads(suffix)]

    def wait_for(self, count, suffix="reading", timeout_s=60):
        wait_until(lambda: len(self.payloads(suffix)) >= count, timeout_s, lambda: f"{count} on {suffix}")
        return self.json(suffix)

    def wait_for_health(self, timeout_s=40, **fields):
        def matches():
            latest = self.json("health")[-1:]
            return latest and fields.items() <= latest[0].items() and latest[0]

        return wait_until(matches, timeout_s, lambda: (fields, self.json("health")[-1:]))


def _not_json(text):
    raise ValueError(f"{text} is not JSON")
