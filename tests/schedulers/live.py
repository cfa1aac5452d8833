"""Driving a running scheduler from a test, through its adapter and nothing else."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jobs.domain.actions import Action
from jobs.domain.request import JobRequest
from jobs.schedulers.contract import Adapter, Target
from jobs.schedulers.errors import Refused

POLL = 0.3

# Ticks from a child process until the test opens the gate. It gives up, so that no failed test leaves it for ever.
TICKER = """#!/bin/sh
echo run >>runs
(n=0; while [ ! -e gate ] && [ $((n += 1)) -lt 3000 ]; do echo >>ticks; sleep 0.2; done)
"""
# On HTCondor: its first run goes on until a machine's policy holds it.
UNTIL_HELD = """grep -q '^NumHolds = [1-9]' "$_CONDOR_JOB_AD" || sleep 600; sleep 2"""


@dataclass(frozen=True, kw_only=True)
class LiveSite:
    """An installation with room for the owner to run at least one small job."""

    owner: Adapter  # a plain user's
    scratch: str  # a directory that the owner and the owner's jobs can write; made if missing
    operator: Adapter | None = None
    other: Adapter | None = None  # another plain user's
    base: Mapping[str, Any] = field(default_factory=dict)  # request fields for every job, such as a queue
    other_queue: str | None = None  # a queue to move a job to
    other_qos: str | None = None  # the QoS that a job needs there, if it must change
    # Request fields that the adapter passes on and the scheduler itself refuses, and a pattern in its words.
    refused: Mapping[str, Any] = field(default_factory=lambda: {"queue": "nosuchqueue"})
    refused_words: str = "(?i)queue|partition"
    patience: float = 60  # seconds to wait for any one thing


class Jobs:
    """The jobs and the directory of one test."""

    def __init__(self, site):
        self.site = site
        self.adapter = site.owner
        self.transport = site.owner.transport
        self.user = self.transport.login.user
        self.capabilities = site.owner.describe().capabilities
        self.began = int(time.time()) - 1
        self.directory = f"{site.scratch}/{secrets.token_hex(6)}"
        self.tags = {}  # by native id
        self.write("made-by-a-test", "")

    def path(self, name):
        return f"{self.directory}/{name}"

    def write(self, name, text="", **options):
        self.transport.write_file(self.path(name), text.encode(), **options)

    def read(self, name):
        """None if there is no such file."""
        try:
            return self.transport.read_file(self.path(name), limit=2**20).decode(errors="replace")
        except Refused:
            return None

    def request(self, **fields):
        program = {} if {"script", "command"} & set(fields) else {"script": TICKER}
        return JobRequest(**{**self.site.base, "working_directory": self.directory, **program, **fields})

    def submit(self, **fields):
        """Without a script or a command, the job is TICKER."""
        tag = secrets.token_hex(16)
        native_id = self.adapter.submit(self.request(**fields), tag)
        self.tags[native_id] = tag
        return native_id

    def listed(self, *native_ids):
        """These jobs in the queue, arrays with their tasks."""
        found = self.adapter.read_jobs(native_ids, self.user).jobs()
        return {key: job for key, job in found.items() if key in native_ids or job.array_id in native_ids}

    def live(self, *native_ids):
        return {key: job for key, job in self.listed(*native_ids).items() if job.status.state.live}

    def history(self, *native_ids, since=None):
        return self.adapter.history(native_ids, since, self.user).jobs() if self.capabilities.has_history else {}

    def look(self, native_id):
        """The job as the portal would learn of it: from the queue, else from the history, else None."""
        return self.listed(native_id).get(native_id) or self.history(native_id).get(native_id)

    def eventually(self, what, look, holds=bool):
        deadline = time.monotonic() + self.site.patience
        while not holds(seen := look()):
            assert time.monotonic() < deadline, f"Waited in vain for {what}. Last seen: {seen!r}"
            time.sleep(POLL)
        return seen

    def wait(self, native_id, what, holds):
        return self.eventually(f"job {native_id} {what}", lambda: self.look(native_id), lambda job: job and holds(job))

    def reaches(self, native_id, phase):
        return self.wait(native_id, f"to be {phase}", lambda job: job.status.phase is phase)

    def leaves(self, *native_ids):
        self.eventually(f"{native_ids} to end", lambda: self.live(*native_ids), lambda live: not live)

    def ends(self, native_id):
        """Its last record, or None where the scheduler declares that it keeps none."""
        self.leaves(native_id)
        if not self.capabilities.has_history:
            return self.look(native_id)
        return self.wait(native_id, "to have a record of its end", lambda job: not job.status.state.live)

    def ticking(self):
        before = self.read("ticks")
        self.eventually("the process to run", lambda: self.read("ticks"), lambda ticks: ticks != before)

    def still(self):
        def a_second_apart():
            before = self.read("ticks")
            time.sleep(1)
            return len(before), len(self.read("ticks"))

        self.eventually("the process to stop", a_second_apart, lambda counts: counts[0] == counts[1])

    def target(self, native_id):
        live = self.eventually(f"job {native_id} to be in the queue", lambda: self.live(native_id))
        return _target(native_id, list(live.values()))

    def actor(self, action):
        """The adapter that may do this. None, with the declared reason checked, if this site has none."""
        for declared, instead in (
            (self.capabilities.unsupported, None),
            (self.capabilities.operator_only, self.site.operator),
        ):
            if action in declared:
                assert declared[action].strip(), f"{action} is ruled out with no reason for the user"
                return instead
        return self.adapter

    def act(self, action, native_id, by=None):
        by = by or self.actor(action)
        replies = by.act(action, [self.target(native_id)], as_operator=by is self.site.operator, reason="A test.")
        assert not [reply for reply in replies.values() if reply.refused]

    def clean_up(self):
        live = self.live(*self.tags).values() if self.tags else ()
        families = {key: [job for job in live if key in (job.native_id, job.array_id)] for key in self.tags}
        if targets := [_target(key, family) for key, family in families.items() if family]:
            self.adapter.act(Action.CANCEL, targets)
            self.leaves(*self.tags)
        self.transport.run(["rm", "-rf", "--", self.directory])


def _target(native_id, family):
    statuses = [group.status for job in family for group in job.groups]
    statuses += [job.status for job in family if job.array_id == native_id and not job.groups]
    return Target(native_id, family[0].status, tuple(dict.fromkeys(statuses)))
