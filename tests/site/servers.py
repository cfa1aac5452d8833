"""Private servers on loopback, which a test may kill and start again."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.e2e.portal import until

PASSWORD = "not-much-of-a-secret"
# Below those that the kernel hands out, and apart for each worker: a port is chosen long before it is bound.
_PORTS = itertools.count(20_000 + os.getpid() % 120 * 100)


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port


def program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    return shutil.which(name, path=os.pathsep.join(folders))


def listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


class Process:
    def __init__(self, argv, log, port=None, **options):
        self.argv, self.log, self.port, self.options = list(map(str, argv)), Path(log), port, options

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with self.log.open("a") as log:
            quiet = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.running = subprocess.Popen(self.argv, start_new_session=True, **quiet, **self.options)
        if self.port:
            until(lambda: self.running.poll() is not None or listening(self.port), self.argv[0])
            assert self.running.poll() is None, self.log.read_text()

    def stop(self, how=signal.SIGKILL):
        """With all its children."""
        with suppress(ProcessLookupError):
            os.killpg(self.running.pid, how)
        self.running.wait()


class Redis(Process):
    def __init__(self, folder):
        port = free_port()
        options = ["--bind", "127.0.0.1", "--port", port, "--requirepass", PASSWORD, "--save", "", "--dir", folder]
        super().__init__([program("redis-server"), *options], folder / "redis.log", port)
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{port}/0"


class PostgreSQL(Process):
    def __init__(self, folder):
        # It will not run as root, and another account cannot enter pytest's folders.
        self.data, port = Path(tempfile.mkdtemp(prefix="whyqueued-postgresql-")), free_port()
        who = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if who:
            shutil.chown(self.data, "nobody")
        create = [program("initdb"), "-D", self.data, "-U", "whyqueued", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **who)
        options = ["-p", port, "-k", "", "-h", "127.0.0.1", "-c", "max_connections=300"]
        super().__init__([program("postgres"), "-D", self.data, *options], folder / "postgresql.log", port, **who)
        self.url = f"postgresql://whyqueued:{PASSWORD}@127.0.0.1:{port}/postgres"

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.data)

    def start(self):
        super().start()
        ready = [program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", "whyqueued"]
        until(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL")

    def stop(self, how=signal.SIGQUIT):
        """As in a crash: it recovers from its log at the next start."""
        self.running.send_signal(how)
        self.running.wait()
