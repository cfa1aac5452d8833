"""A scheduler in memory, which a test sets up, breaks and inspects. It claims Slurm's capabilities."""

import copy
import itertools
import time
from dataclasses import replace

from jobs.domain import codec
from jobs.domain.actions import Action
from jobs.domain.info import JobInfo
from jobs.domain.inventory import Inventory, NodeInfo, NodeState, QueueInfo
from jobs.domain.request import JobRequest, with_changes
from jobs.domain.states import Flag, Source, State, Status
from jobs.domain.units import DAY, GIB, HOUR
from jobs.schedulers.contract import Listing, Origin, Reply, Site
from jobs.schedulers.slurm.adapter import SlurmAdapter
from jobs.schedulers.transports import Login
from tests.transports import FakeTransport

WAITING = Status(State.PENDING)
HELD = Status(State.PENDING, Flag.USER_HOLD, Source.OWNER)
ADMIN_HELD = Status(State.PENDING, Flag.SYSTEM_HOLD, Source.ADMIN)
RUNNING = Status(State.RUNNING)
PREEMPTED = Status(State.RUNNING, Flag.SYSTEM_SUSPEND, Source.PREEMPTION)
FINISHED = Status(State.FINISHED)
FAILED = Status(State.FAILED)

_AFTER = {
    Action.HOLD: HELD,
    Action.RELEASE: WAITING,
    Action.SUSPEND: Status(State.RUNNING, Flag.USER_SUSPEND, Source.OWNER),
    Action.RESUME: RUNNING,
    Action.CANCEL: Status(State.CANCELLED),
    Action.REQUEUE: WAITING,
    Action.STOP_AND_HOLD: HELD,
}
_BY_OPERATOR = {
    Action.HOLD: ADMIN_HELD,
    Action.STOP_AND_HOLD: ADMIN_HELD,
    Action.SUSPEND: Status(State.RUNNING, Flag.SYSTEM_SUSPEND, Source.ADMIN),
}


def node(name, queue, memory=16 * GIB):
    idle = {"cores_used": 0, "memory_used": 0, "gpus": {}}
    return NodeInfo(name=name, state=NodeState.UP, queues=(queue,), cores=8, memory=memory, **idle)


class Scheduler(SlurmAdapter):
    def __init__(self):
        super().__init__(FakeTransport())
        self.queue, self.records = {}, {}
        self.site_name = "lab"
        self.cluster = Inventory(
            nodes=(node("n1", "short"), node("n2", "long", 512 * GIB)),
            queues=(
                QueueInfo(name="short", default=True, max_walltime=4 * HOUR),
                QueueInfo(name="long", max_walltime=7 * DAY),
            ),
        )
        self.outside_script, self.outside_origin = "#!/bin/sh\necho from outside\n", Origin()
        self.calls = []
        self.before, self.after = {}, {}  # by method: something to do, or to raise, once
        self.problems = []
        self.sent = []  # each change: the method, and as whom
        self._ids = itertools.count(1)

    def add(self, status=WAITING, native_id=None, *, request=None, **fields):
        native_id = native_id or str(next(self._ids))
        defaults = {"owner": "alice", "native_state": status.state.upper(), "submitted_at": int(time.time())}
        effective = JobRequest(**{"name": f"job-{native_id}", "queue": "short", **(request or {})})
        self.queue[native_id] = JobInfo(native_id=native_id, status=status, effective=effective, **defaults | fields)
        return native_id

    def set(self, native_id, status, **fields):
        self.queue[native_id] = replace(self.queue[native_id], status=status, **fields)

    def end(self, native_id, status=FINISHED, **fields):
        self.records[native_id] = replace(self.queue.pop(native_id), status=status, ended_at=int(time.time()), **fields)

    def acting_as(self, user):
        """The same scheduler, reached as another account."""
        other = copy.copy(self)
        other.transport = FakeTransport()
        other.transport.login, other.transport.execute = Login(user, f"/home/{user}", {}), self.transport.execute
        return other

    def count(self, method):
        return self.calls.count(method)

    def describe(self):
        return self._call("describe", lambda: Site(name=self.site_name, version="1", capabilities=self.capabilities))

    def inventory(self, user):
        return self._call("inventory", lambda: self.cluster)

    def list_jobs(self, user):
        return self._call("list_jobs", lambda: self._listing(self.queue))

    def read_jobs(self, native_ids, user):
        return self._call("read_jobs", lambda: self._listing(self.queue))

    def history(self, native_ids, since, user):
        wanted = {key: info for key, info in self.records.items() if since is not None or key in native_ids}
        return self._call("history", lambda: self._listing(wanted))

    def dry_run(self, request):
        return self._call("dry_run", lambda: "It would start now.")

    def outlooks(self, user):
        return self._call("outlooks", dict)

    def usage(self, native_ids):
        return self._call(
            "usage", lambda: {key: used for key in native_ids if (used := getattr(self.queue[key], "usage", None))}
        )

    def script(self, native_id):
        return self._call("script", lambda: self.outside_script)

    def origin(self, job, script):
        return self.outside_origin

    def other_output_path(self, job, tried, *, errors):
        return None

    def submit(self, request, tag):
        given = {name: value for name, value in request.given().items() if name not in ("script", "hold")}
        return self._call(
            "submit",
            lambda: self.add(
                HELD if request.hold else WAITING, request=given, tag=tag, owner=self.transport.login.user
            ),
        )

    def find_submission(self, tag, since, user):
        return next((key for key, info in (self.queue | self.records).items() if info.tag == tag), None)

    def act(self, action, targets, *, as_operator=False, reason=""):
        def act():
            for target in targets:
                after = (_AFTER | _BY_OPERATOR if as_operator else _AFTER)[action]
                self.set(target.native_id, after, diagnosis=None)
            return {}

        return self._call("act", act)

    def change(self, target, current, changes):
        def change():
            info = self.queue[target.native_id]
            self.set(target.native_id, info.status, effective=with_changes(info.effective, changes))
            return Reply()

        return self._call("change", change)

    def _call(self, method, work):
        self.calls.append(method)
        if method in ("submit", "act", "change"):
            self.sent.append((method, self.transport.login.user))
        _interfere(self.before.pop(method, None))
        result = work()
        _interfere(self.after.pop(method, None))
        return result

    def _listing(self, jobs):
        records = {key: info if isinstance(info, bytes) else codec.encode(info).encode() for key, info in jobs.items()}
        return Listing(records, lambda key: codec.decode(records[key], JobInfo), "squeue", list(self.problems))


def _interfere(with_what):
    if isinstance(with_what, BaseException):
        raise with_what
    if with_what:
        with_what()
