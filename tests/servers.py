"""A real PostgreSQL and a real `chroma run`, each on a free loopback port with its files in a folder of its own."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PASSWORD = "not-a-real-password"


class Server:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="langmem_plus-server-"))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)


class Postgres(Server):
    def __init__(self, durable=False):
        super().__init__()
        found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
        if not found:
            raise RuntimeError("PostgreSQL is not installed")
        self._programs, self._user = Path(found[0]).resolve().parent, "postgres" if os.geteuid() == 0 else None
        self.url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(PASSWORD)
        if self._user:  # Postgres refuses to run as root.
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-U", "tester", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-sync")
        self._options = f"-p {self.port} -h 127.0.0.1 -k '' "
        if not durable:
            self._options += " -c fsync=off -c full_page_writes=off -c autovacuum=off -c jit=off"

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", self._options)

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


class Chroma(Server):
    def start(self):
        self.url = f"http://127.0.0.1:{self.port}"
        command = [Path(sys.executable).with_name("chroma"), "run", "--host", "127.0.0.1", "--port", str(self.port)]
        self._process = subprocess.Popen([*command, "--path", "data"], cwd=self.folder, stdout=subprocess.DEVNULL)
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.1)
        raise RuntimeError("Chroma did not start")

    def crash(self):
        self._process.kill()
        self._process.wait()
