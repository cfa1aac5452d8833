"""The real `whyqueued serve` in a process of its own, driven through its API."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import pexpect

from jobs.schedulers.local.adapter import LocalAdapter
from jobs.schedulers.transports import DirectTransport

SMALL_MACHINE = {"WHYQUEUED_LOCAL_CORES": "2", "WHYQUEUED_LOCAL_MEMORY": "4G"}
COMMAND = str(Path(sys.executable).with_name("whyqueued"))
LINK = re.compile(r"(http://127\.0\.0\.1:\d+)/\?token=([\w-]+)\r?\n")


@dataclass
class Reply:
    status: int
    text: str

    @property
    def json(self):
        return json.loads(self.text)


def until(probe, what="it", seconds=60, pause=0.15):
    """Returns the first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"Waited {seconds} s in vain for {what() if callable(what) else what}"
        time.sleep(pause)
    return found


def environment(**more):
    inherited = {k: v for k, v in os.environ.items() if k not in ("DJANGO_SETTINGS_MODULE", "WHYQUEUED_DATA_DIR")}
    return {**inherited, **more}


def behind(cluster, user="alice"):
    return ["--prefix", shlex.join(cluster.prefix(user)), "--scheduler", cluster.scheduler]


class ServerError(AssertionError):
    pass


class Api:
    """`refresh` has the scheduler asked now, and `read_log` gives the server's log."""

    def __init__(self, url, token, refresh, read_log):
        self.url, self.token, self.refresh, self.read_log = url, token, refresh, read_log

    def request(self, method, path, body=None, headers=None):
        sent = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json", **(headers or {})}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {k: v for k, v in sent.items() if v}, method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as response:
                return Reply(response.status, response.read().decode())
        except urllib.error.HTTPError as error:
            with error:
                if error.code >= 500:
                    raise ServerError(self.read_log()[-5000:]) from error
                return Reply(error.code, error.read().decode())

    def get(self, path, **query):
        reply = self.request("GET", f"/api/v1/{path}?{urlencode(query)}")
        assert reply.status == 200, reply.text
        return reply.json

    def post(self, path, body=None, **options):
        return self.request("POST", f"/api/v1/{path}?wait=30", body, **options)

    def command(self, path, body=None):
        """Waits for it, and insists that it worked."""
        reply = self.post(path, body)
        assert reply.status == 202, reply.text
        command = reply.json
        for _ in range(4):
            if command["status"] != "done":
                command = self.get(f"commands/{command['id']}", wait=30)
        assert set(command["counts"]) == {"done"}, command
        return command

    def submit(self, script="true", **fields):
        """Returns the job's id."""
        program = {} if "command" in fields else {"script": f"#!/bin/bash\n{script}\n"}
        return self.command("jobs", {**program, **fields})["job"]

    def job(self, job_id):
        return self.get(f"jobs/{job_id}")

    def wait(self, job_id, wanted=None, seconds=60, **fields):
        """Until the job has these fields, `cause` among them, and `wanted` is true of it."""

        def probe():
            self.refresh()
            probe.last = job = self.job(job_id)
            flat = {**job, "cause": (job["explanation"] or {}).get("cause")}
            return all(flat[name] == value for name, value in fields.items()) and (not wanted or wanted(job)) and job

        def what():
            return f"{fields}; it is {probe.last['phase']}, {probe.last['explanation']}"

        return until(probe, what, seconds, pause=0.4)

    def find(self, native_id):
        """The id of a job that was submitted elsewhere."""

        def probe():
            self.refresh()
            return self.get("jobs", native_id=native_id)["items"]

        return until(probe, f"job {native_id} to be listed", pause=0.4)[0]["id"]

    def cancel_all(self):
        if live := [job["id"] for job in self.get("jobs", limit=1000)["items"] if job["ended_at"] is None]:
            self.post("bulk/cancel", {"jobs": live})
        assert "Traceback" not in self.read_log(), self.read_log()


class Portal(Api):
    """It has a terminal, so that ssh can ask for a second factor there."""

    def __init__(self, data_dir, *options, env=None, command=COMMAND, answers=()):
        self.data_dir = Path(data_dir)
        self.argv = [str(command), "serve", "--port", "0", "--data-dir", str(data_dir), *options]
        self.env = environment(**(env or {}))
        self.answers = answers

    def __enter__(self):
        self.terminal = pexpect.spawn(
            self.argv[0], self.argv[1:], env=self.env, cwd="/", encoding="utf-8", codec_errors="replace", timeout=90
        )
        for question, answer in self.answers:
            self.terminal.expect(question)
            self.terminal.sendline(answer)
        assert self.terminal.expect([LINK, pexpect.EOF]) == 0, self.terminal.before
        self.greeting = self.terminal.before
        self.url, self.token = self.terminal.match.groups()
        self.link = f"{self.url}/?token={self.token}"
        self.log = ""
        return self

    def __exit__(self, *_):
        self.stop()
        assert "Traceback" not in self.log, self.log

    def stop(self, how=signal.SIGTERM):
        if self.terminal.isalive():
            self.terminal.kill(how)
            until(self._has_stopped, "the portal to stop")
        self.read_log()
        self.terminal.close()

    def _has_stopped(self):
        self.read_log()
        return not self.terminal.isalive()

    def read_log(self):
        """A terminal that nobody reads would block the portal."""
        while not self.terminal.closed and self.terminal.expect([r"[\s\S]+", pexpect.TIMEOUT, pexpect.EOF], 0) == 0:
            self.log += self.terminal.after
        return self.log

    def refresh(self):
        self.request("POST", "/api/v1/refresh")


@contextmanager
def local_portal_in(home, migrated):
    shutil.copytree(migrated, home / "data")
    (home / "data").chmod(0o755)  # the portal must make it private
    portal = Portal(home / "data", "--scheduler", "local", env={**SMALL_MACHINE, "HOME": str(home)})
    portal.home = home
    try:
        with portal:
            yield portal
    finally:
        LocalAdapter(DirectTransport(), str(portal.data_dir / "local")).shut_down()
