import os
import subprocess
from pathlib import Path

from tests.rig.common import accepts, free_port, lacking, wait_until


class Sshd:
    """On loopback. `config` knows it as `node-*`, and as `hidden-*` behind a jump host."""

    def __init__(self, folder):
        Path("/usr/sbin/sshd").exists() or lacking("needs sshd")
        if not os.geteuid():
            Path("/run/sshd").mkdir(exist_ok=True)
        port, self.config = free_port(), folder / "ssh_config"
        for name in ("host", "id"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        # A session gets this machine's way to its package index, as a node's would have its own.
        passed = " ".join(
            f'"{name}={value}"' for name, value in os.environ.items() if name.startswith("PIP_")
        )
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/id.pub\n"
            "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication "
            "no\nKbdInteractiveAuthentication no\n"
            f"Subsystem sftp internal-sftp\nSetEnv RIG=1 {passed}\n"
        )
        (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
        self.config.write_text(
            f"Host hidden-*\n  ProxyJump node-jump\nHost absent\n  Port {free_port()}\n"
            f"Host *\n  HostName 127.0.0.1\n  Port {port}\n  IdentityFile {folder}/id\n  "
            f"UserKnownHostsFile {folder}/known\n"
        )
        self.process = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "sshd_config"])
        wait_until(lambda: accepts(port))

    def close(self):
        self.process.kill()
        self.process.wait()
