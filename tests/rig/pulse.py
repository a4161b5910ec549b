import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.rig.common import lacking, wait_until


class VirtualMicrophone:
    """A PulseAudio null sink, whose monitor PortAudio sees as the ALSA device `rigmic`."""

    def __init__(self):
        shutil.which("pulseaudio") or lacking("needs pulseaudio")
        self.folder = Path(tempfile.mkdtemp(prefix="mic"))  # short, for the socket
        self.process, self.players = None, []
        self.env = os.environ | {
            "HOME": str(self.folder),
            "XDG_RUNTIME_DIR": str(self.folder),
            "PULSE_SERVER": f"unix:{self.folder}/socket",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
        }
        self.describe()

    def describe(self, *names_before):
        (self.folder / ".asoundrc").write_text(
            "".join(
                f'pcm.{name} {{ type pulse; device "rig.monitor"; hint {{ show on; description "rig" }} }}\n'
                for name in (*names_before, "rigmic")
            )
        )

    def plug_in(self):
        (self.folder / "socket").unlink(missing_ok=True)
        options = "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes --realtime=no"
        modules = (
            f"--load=module-native-protocol-unix socket={self.folder}/socket auth-anonymous=1",
            "--load=module-null-sink sink_name=rig rate=48000 channels=2 format=s16le norewinds=1",
        )
        self.process = subprocess.Popen(
            ["pulseaudio", *options.split(), *modules], env=self.env, stderr=subprocess.DEVNULL
        )
        wait_until(
            lambda: (
                b"rig"
                in subprocess.run(
                    ["pactl", "list", "short", "sinks"], env=self.env, capture_output=True
                ).stdout
            )
        )
        return self

    def play(self, path):
        self.players.append(
            subprocess.Popen(
                ["paplay", "-d", "rig", "--latency-msec=2000", path], env=self.env, stderr=subprocess.DEVNULL
            )
        )
        return self.players[-1]

    def unplug(self):
        for process in filter(None, (*self.players, self.process)):
            process.kill()
            process.wait()

    def close(self):
        self.unplug()
        shutil.rmtree(self.folder)
