import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import psycopg

from tests.rig.common import free_port, lacking, wait_until


class Postgres:
    def __init__(self):
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None) or lacking(
            "needs PostgreSQL"
        )
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="postgres")), free_port()
        self.url = f"postgresql://hub@127.0.0.1:{self.port}/postgres"
        self.options = {"cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if not os.geteuid():  # it refuses to run as root
            shutil.chown(self.folder, "postgres")
            self.options["user"] = "postgres"
        subprocess.run(
            [self.programs / "initdb", "-N", "-U", "hub", "-A", "trust", "-E", "UTF8", "data"],
            check=True,
            **self.options,
        )
        self.start()

    def start(self):
        command = [
            self.programs / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        ]
        self.process = subprocess.Popen(command, **self.options)

        def answers():
            if self.process.poll() is not None:  # the killed one's shared memory was not free yet
                self.process = subprocess.Popen(command, **self.options)
            try:
                psycopg.connect(self.url).close()
            except psycopg.OperationalError:
                return False
            return True

        wait_until(answers, 60)

    def kill(self):
        (server := psutil.Process(self.process.pid)).suspend()
        for process in (*server.children(), server):
            process.kill()
        self.process.wait()

    def close(self):
        self.process.send_signal(3)  # at once, but freeing its shared memory
        self.process.wait()
        shutil.rmtree(self.folder)
