"""What every adapter must do, checked against its running scheduler.

Subclass it, and give a `site` fixture that returns a `LiveSite`:

    class TestContract(AdapterContract):
        @pytest.fixture
        def site(self):
            return LiveSite(owner=SomeAdapter(transport), scratch="/home/alice/contract")

Nothing here skips or names a scheduler. What an adapter cannot do, it must declare, and the test then checks the
declaration. A real scheduler takes seconds for each job, so one test follows a job through several steps.
"""

import re
import secrets
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from jobs.domain.actions import Action
from jobs.domain.causes import Cause
from jobs.domain.inventory import NodeState
from jobs.domain.request import REQUEST_FIELDS, Condition, CpuTime, Dependency, InvalidRequest
from jobs.domain.states import Flag, Phase, State
from jobs.domain.tasks import TaskSet
from jobs.domain.units import MIB
from jobs.schedulers.contract import Adapter, Target
from jobs.schedulers.errors import Refused
from jobs.schedulers.output import output_path, with_files
from tests.schedulers.live import TICKER, Jobs, LiveSite

__all__ = ["AdapterContract", "LiveSite"]

# Some schedulers tell times to the minute. A wrong zone is off by a quarter of an hour at least.
CLOCK_SLACK = 90

AWKWARD_TEXTS = (
    "two  words",
    'it\'s "quoted"',
    "$(touch expanded) `touch expanded` $HOME $$(Name) $ENV(HOME)",
    "line one\n#PBS -h\n#SBATCH --hold\nqueue 2\n",
    "",
    "-n",
    "a,b;c=d %j * é日本 back\\",
)

HOSTILE_NAMES = (
    "a\n987654|root|RUNNING\nJob Id: 987654\n    job_state = R",
    "x JobState=RUNNING>, User <root>, Status <DONE",
    '</Job><script>"\'&{"a":1}\x1e\x1f\x1b[31m é日本\\',
    "-h $(touch expanded) `touch expanded` $$(Name) a[3]",
)

REPORTER = """#!/bin/sh
for argument do printf '%s\\0' "$argument"; done >"$REPORT.arguments"
printf '%s\\0' "$V0" "$V1" "$V2" "$V3" "${V4-unset}" "$V5" "$V6" >"$REPORT.values"
"""

# A value for each field that a scheduler may lack.
SAMPLES = {
    **dict.fromkeys(("working_directory", "stdin", "stdout", "stderr", "container"), "/tmp/sample"),
    **dict.fromkeys(("queue", "account", "qos", "reservation", "gpu_type"), "sample"),
    **dict.fromkeys(("nodes", "tasks", "cpus_per_task", "gpus"), 2),
    **dict.fromkeys(("memory_per_node", "memory_per_cpu", "disk"), 64 * MIB),
    **dict.fromkeys(("walltime", "cpu_time_limit"), 120),
    **dict.fromkeys(("candidate_machines", "features", "transfer_input", "transfer_output", "native"), ("sample",)),
    **dict.fromkeys(("exclusive", "rerunnable"), True),
    **dict.fromkeys(("individual_cpu_time", "total_cpu_time"), CpuTime(ceiling=120)),
    "array": "1-3",
    "depends_on": (Dependency("1"),),
    "start_after": datetime(2099, 1, 1, tzinfo=UTC),
}


def honours(jobs, **fields):
    """Whether the adapter takes these fields. If it does not, it must refuse one of them by name."""
    try:
        jobs.adapter.check_request(jobs.request(**fields))
    except InvalidRequest as refusal:
        named = refusal.field
    else:
        return True
    assert named in fields
    return False


def assert_ended(jobs, native_id, state, exit_code):
    job = jobs.ends(native_id)
    if job is None:
        assert not jobs.capabilities.has_history
    else:
        assert (job.status.state, job.exit_code) == (state, exit_code)
    return job


def assert_never_finished(jobs, native_id):
    """Some schedulers keep no record of a cancelled job, or cannot tell it from a killed one."""
    jobs.leaves(native_id)
    for job in (*jobs.listed(native_id).values(), *jobs.history(native_id).values()):
        assert job.status.state in (State.CANCELLED, State.FAILED, State.UNKNOWN)


def assert_record_settles(jobs, native_id):
    """A reason may take a moment to appear, but a clock or a counter in the record would never settle."""

    def two_listings():
        before = jobs.adapter.list_jobs(jobs.user).records[native_id]
        time.sleep(1.5)
        return before, jobs.adapter.list_jobs(jobs.user).records[native_id]

    return jobs.eventually("the record to stay the same", two_listings, lambda pair: pair[0] == pair[1])[0]


def waits_for(jobs, native_id, cause):
    job = jobs.wait(native_id, f"to wait for {cause}", lambda job: job.diagnosis and job.diagnosis.cause is cause)
    assert (job.status.state, job.status.flags) == (State.PENDING, Flag.NONE)
    return job


def has_fields(jobs, native_id, fields):
    return jobs.wait(native_id, f"to have {fields}", lambda job: replace(job.effective, **fields) == job.effective)


def an_hour_from_now():
    return datetime.now(UTC).replace(microsecond=0) + timedelta(hours=1)


def unknown_id(like):
    return re.sub(r"\d+", "987654", like, count=1)


def about(moment):
    return pytest.approx(moment, abs=CLOCK_SLACK)


class AdapterContract:
    @pytest.fixture
    def jobs(self, site):
        jobs = Jobs(site)
        yield jobs
        jobs.clean_up()

    def test_the_site_is_detected_and_described(self, site):
        assert site.owner.detect()
        described, most = site.owner.describe(), site.owner.capabilities
        assert described.name
        assert described.version
        here = described.capabilities
        assert {"script", "command", "args", "environment", "name", "hold"} <= here.request_fields
        assert here.changeable_fields <= here.request_fields <= most.request_fields <= set(REQUEST_FIELDS)
        assert here.changeable_fields or Action.CHANGE in here.unsupported
        for sentence in (*here.unsupported.values(), *here.operator_only.values(), *here.costs.values()):
            assert sentence.strip()

    def test_the_inventory_has_a_working_node_and_the_queues_in_use(self, site):
        inventory = site.owner.inventory(site.owner.transport.login.user)
        assert [node for node in inventory.nodes if node.state is NodeState.UP and node.cores]
        assert len({node.name for node in inventory.nodes}) == len(inventory.nodes)
        assert {site.base.get("queue"), site.other_queue} - {None} <= {queue.name for queue in inventory.queues}

    def test_a_held_job_is_released_suspended_resumed_and_finishes(self, jobs):
        submitted = time.time()
        job_id = jobs.submit(name="contract", hold=True)
        tag = jobs.tags[job_id]
        job = jobs.reaches(job_id, Phase.HELD)
        assert (job.native_id, job.owner, job.status.substate) == (job_id, jobs.user, "UserHold")
        assert (job.effective.name, job.started_at, job.ended_at, job.exit_code) == ("contract", None, None, None)
        assert job.native_state
        assert job.submitted_at in (None, about(submitted))
        assert job.tag in (None, tag)
        assert jobs.adapter.find_submission(tag, jobs.began, jobs.user) == job_id
        assert jobs.adapter.find_submission(secrets.token_hex(16), jobs.began, jobs.user) is None
        held_record = assert_record_settles(jobs, job_id)
        assert jobs.read("runs") is None

        jobs.act(Action.RELEASE, job_id)
        jobs.reaches(job_id, Phase.RUNNING)
        jobs.ticking()
        job = jobs.wait(job_id, "to have a start time and a machine", lambda job: job.started_at and job.machines)
        assert job.started_at == about(time.time())
        assert assert_record_settles(jobs, job_id) != held_record
        assert job_id not in jobs.history(job_id, since=jobs.began)
        assert set(jobs.adapter.usage([job_id])) <= {job_id}

        if by := jobs.actor(Action.SUSPEND):
            jobs.act(Action.SUSPEND, job_id)
            job = jobs.reaches(job_id, Phase.SUSPENDED)
            assert job.status.substate == ("UserSuspend" if by is jobs.adapter else "SystemSuspend")
            jobs.still()
            jobs.act(Action.RESUME, job_id)
            jobs.reaches(job_id, Phase.RUNNING)
            jobs.ticking()

        jobs.write("gate")
        if job := assert_ended(jobs, job_id, State.FINISHED, 0):
            assert job.owner == jobs.user
            assert job.ended_at == about(time.time())
        assert jobs.read("runs") == "run\n"
        if jobs.capabilities.has_history:
            jobs.eventually("its end in the history", lambda: job_id in jobs.history(since=jobs.began))
            assert jobs.history(job_id)[job_id].status.state is State.FINISHED
            assert job_id not in jobs.history(since=int(time.time()) + 10 * CLOCK_SLACK)
            assert jobs.adapter.find_submission(tag, jobs.began, jobs.user) == job_id

    def test_a_windows_script_runs_and_its_exit_code_3_is_a_failure(self, jobs):
        jobs.write("in", "from stdin\n")
        streams = {"stdin": "in", "stdout": "out", "stderr": "err"}
        streams = {name: path for name, path in streams.items() if honours(jobs, **{name: path})}
        job_id = jobs.submit(script="#!/bin/sh\r\npwd -P >where\r\ncat\r\necho oops >&2\r\nexit 3\r\n", **streams)
        assert_ended(jobs, job_id, State.FAILED, 3)
        assert jobs.read("where").endswith(f"/{jobs.directory.rpartition('/')[2]}\n")
        # Output may be copied back after the end, and wrapped in a report.
        if {"stdin", "stdout"} <= set(streams):
            jobs.eventually("the output", lambda: "from stdin\n" in (jobs.read("out") or ""))
        if "stderr" in streams:
            jobs.eventually("the error output", lambda: "oops\n" in (jobs.read("err") or ""))
        if jobs.capabilities.has_history:
            recorded = jobs.eventually("its end in the history", lambda: jobs.history(job_id))[job_id]
            assert (recorded.status.state, recorded.exit_code) == (State.FAILED, 3)

    def test_cancelled_jobs_stop_and_are_never_finished(self, jobs):
        running, pending = jobs.submit(), jobs.submit(script="touch ran", hold=True)
        jobs.reaches(running, Phase.RUNNING)
        jobs.ticking()
        jobs.act(Action.CANCEL, pending)
        assert_never_finished(jobs, pending)
        jobs.act(Action.CANCEL, running)
        jobs.still()
        if job := jobs.ends(running):
            assert job.status.state in (State.CANCELLED, State.FAILED)
        assert_never_finished(jobs, pending)
        assert jobs.read("ran") is None

    def test_a_job_waits_for_its_start_time_and_can_be_held_meanwhile(self, jobs, site):
        later = an_hour_from_now()
        if not honours(jobs, start_after=later):
            return
        job_id = jobs.submit(start_after=later)
        reported = waits_for(jobs, job_id, Cause.BEGIN_TIME).effective.start_after
        assert reported is None or reported.timestamp() == about(later.timestamp())
        assert_record_settles(jobs, job_id)
        jobs.act(Action.HOLD, job_id)
        assert jobs.reaches(job_id, Phase.HELD).status.substate == "UserHold"
        jobs.act(Action.RELEASE, job_id)
        jobs.reaches(job_id, Phase.WAITING)

        if site.operator:
            assert job_id in site.operator.list_jobs(None).records
            jobs.act(Action.HOLD, job_id, by=site.operator)
            status = jobs.reaches(job_id, Phase.HELD).status
            if not jobs.capabilities.advisory_holds:
                assert status.substate == "SystemHold"
                jobs.adapter.act(Action.RELEASE, [Target(job_id, status)])
                time.sleep(1)
                assert jobs.look(job_id).status.substate == "SystemHold"
            jobs.act(Action.RELEASE, job_id, by=site.operator)
            jobs.reaches(job_id, Phase.WAITING)
        assert jobs.read("runs") is None

    def test_a_requeued_job_keeps_its_identity(self, jobs):
        if not jobs.actor(Action.REQUEUE):
            return
        job_id = jobs.submit(**({"rerunnable": True} if honours(jobs, rerunnable=True) else {}))
        first_seen = jobs.reaches(job_id, Phase.RUNNING)
        jobs.ticking()
        jobs.act(Action.REQUEUE, job_id)
        # It may start again before we look, or be kept back for minutes.
        job = jobs.wait(
            job_id, "to be back in line", lambda job: job.status.phase is Phase.WAITING or jobs.read("runs") != "run\n"
        )
        assert job.status.state.live
        assert (
            job.restarts
            or None in (job.submitted_at, first_seen.submitted_at)
            or (job.submitted_at == first_seen.submitted_at)
        )
        assert job_id not in jobs.history(job_id)

    def test_a_running_job_is_stopped_and_held(self, jobs):
        if not (by := jobs.actor(Action.STOP_AND_HOLD)):
            return
        job_id = jobs.submit(**({"rerunnable": True} if honours(jobs, rerunnable=True) else {}))
        jobs.reaches(job_id, Phase.RUNNING)
        jobs.ticking()
        jobs.act(Action.STOP_AND_HOLD, job_id)
        job = jobs.reaches(job_id, Phase.HELD)
        assert job.status.substate == "UserHold" or by is not jobs.adapter
        assert (job.ended_at, job.exit_code) == (None, None)
        jobs.still()
        assert jobs.read("runs") == "run\n"
        assert job_id not in jobs.history(job_id)
        jobs.act(Action.RELEASE, job_id, by=by)
        jobs.wait(job_id, "to be released", lambda job: job.status.phase in (Phase.WAITING, Phase.RUNNING))

    def test_changes_and_a_move_are_read_back(self, jobs, site):
        if not (by := jobs.actor(Action.CHANGE)):
            return
        changeable = jobs.capabilities.changeable_fields
        edits = {"walltime": (300, 240), "memory_per_node": (64 * MIB, 128 * MIB)}
        asked = {name: old for name, (old, _) in edits.items() if honours(jobs, **{name: old})}
        job_id = jobs.submit(hold=True, **asked)
        job = jobs.reaches(job_id, Phase.HELD)
        assert {name: getattr(job.effective, name) for name in asked} == asked

        # One at a time, since some schedulers' edits drop whatever is not sent again.
        steps = [{name: edits[name][1]} for name in asked if name in changeable]
        if site.other_queue and "queue" in changeable:
            steps.append({"queue": site.other_queue} | ({"qos": site.other_qos} if site.other_qos else {}))
        for changes in steps:
            assert not by.change(Target(job_id, job.status), job.effective, changes).refused
            asked |= changes
            job = has_fields(jobs, job_id, asked)
            assert job.status.substate == "UserHold"

    def test_an_array_is_one_record_until_its_tasks_start(self, jobs):
        if not honours(jobs, array="1-3"):
            return
        array_id = jobs.submit(array="1-3", hold=True)

        def folded(listed):
            groups = listed[array_id].groups if array_id in listed else ()
            return str(TaskSet.union(TaskSet.parse(group.tasks) for group in groups if group.status.held))

        listed = jobs.eventually("held tasks", lambda: jobs.listed(array_id), lambda seen: folded(seen) == "1-3")
        assert list(listed) == [array_id]
        assert jobs.adapter.find_submission(jobs.tags[array_id], jobs.began, jobs.user) == array_id

        def running(listed):
            return [job for job in listed.values() if job.status.state is State.RUNNING and not job.groups]

        jobs.act(Action.RELEASE, array_id)
        started = running(jobs.eventually("a task to start", lambda: jobs.listed(array_id), running))
        for task in started:
            assert task.native_id != array_id
            assert task.array_id == array_id
            assert task.task_id in (1, 2, 3)

        jobs.write("gate")
        jobs.leaves(array_id)
        assert jobs.read("runs") == "run\n" * 3
        if jobs.capabilities.has_history:
            ended = jobs.eventually("three ends", lambda: jobs.history(array_id), lambda ended: len(ended) >= 3)
            outcomes = {(job.array_id, job.task_id, job.status.state) for job in ended.values()}
            assert outcomes == {(array_id, task, State.FINISHED) for task in (1, 2, 3)}
            # A task may run between two polls, and its output must be found all the same.
            for task in started:
                unseen = with_files(type(jobs.adapter), ended[task.native_id], listed[array_id].file_patterns)
                assert output_path(unseen, "stdout") == output_path(task, "stdout") is not None

    def test_cancelling_an_array_ends_every_task(self, jobs):
        array = "1-3%1" if honours(jobs, array="1-3%1") else "1-3"
        if not honours(jobs, array=array):
            return
        array_id = jobs.submit(array=array)
        jobs.ticking()
        if "%" in array:
            time.sleep(1)
            assert jobs.read("runs") == "run\n"
        jobs.act(Action.CANCEL, array_id)
        assert_never_finished(jobs, array_id)
        jobs.still()

    def test_a_dependency_is_waiting_and_not_a_hold(self, jobs):
        offered = [c for c in Condition if honours(jobs, depends_on=(Dependency("1", c),))]
        if not offered:
            return
        condition = Condition.SUCCESS if Condition.SUCCESS in offered else Condition.END
        parent = jobs.submit(script="sleep 1; touch parent", hold=True)
        child = jobs.submit(script="test -e parent", depends_on=(Dependency(parent, condition),))
        if Condition.FAILURE in offered:
            jobs.submit(script="touch rescued", depends_on=(Dependency(parent, Condition.FAILURE),))
        assert waits_for(jobs, child, Cause.DEPENDENCY_WAITING).started_at is None
        jobs.act(Action.RELEASE, parent)
        assert_ended(jobs, child, State.FINISHED, 0)
        assert jobs.read("rescued") is None

    def test_arguments_and_variables_arrive_unchanged(self, jobs):
        jobs.write("a reporter", REPORTER, executable=True)
        values = {f"V{number}": text for number, text in enumerate(AWKWARD_TEXTS)}
        programs = {"command": jobs.path("a reporter"), "script": REPORTER}
        submitted = {
            kind: jobs.submit(**{kind: program}, args=AWKWARD_TEXTS, environment={**values, "REPORT": kind})
            for kind, program in programs.items()
        }
        for kind, job_id in submitted.items():
            assert_ended(jobs, job_id, State.FINISHED, 0)
            assert jobs.read(f"{kind}.arguments").split("\0")[:-1] == list(AWKWARD_TEXTS)
            assert jobs.read(f"{kind}.values").split("\0")[:-1] == list(AWKWARD_TEXTS)
        assert jobs.read("expanded") is None

    def test_a_job_starts_at_home_with_nothing_of_the_portals(self, jobs, monkeypatch):
        secret = secrets.token_hex(8)
        for name in ("WHYQUEUED_SECRET_KEY", "DJANGO_SECRET", "SOME_TOKEN"):
            monkeypatch.setenv(name, secret)
        streams = {name: jobs.path(name) for name in ("stdout", "stderr") if honours(jobs, **{name: "/tmp/sample"})}
        script = '#!/bin/sh\nenv >"$1/environment"\n[ . -ef "$HOME" ]'
        job_id = jobs.submit(script=script, args=(jobs.directory,), working_directory=None, **streams)
        assert_ended(jobs, job_id, State.FINISHED, 0)

        text = jobs.read("environment")
        assert secret not in text
        # The tag may travel in a variable.
        lines = [line for line in text.splitlines() if jobs.tags[job_id] not in line]
        seen = dict(line.split("=", 1) for line in lines if "=" in line)
        login = jobs.transport.login
        assert not [name for name in seen if name.startswith(("WHYQUEUED_", "DJANGO_"))]
        assert seen["HOME"] == login.home
        assert {"/bin", "/usr/bin"} & set(seen["PATH"].split(":"))
        for name, ours in {"LC_ALL": "C", "TZ": "UTC", **jobs.adapter.fixed_variables}.items():
            assert seen.get(name) != ours or login.environment.get(name) == ours, name

    def test_hostile_names_forge_nothing(self, jobs):
        before = set(jobs.adapter.list_jobs(jobs.user).records)
        submitted = [jobs.submit(name=name, hold=True) for name in HOSTILE_NAMES]
        for job_id in submitted:
            jobs.reaches(job_id, Phase.HELD)
        listing = jobs.adapter.list_jobs(jobs.user)
        assert not listing.problems
        assert set(listing.records) - before == set(submitted)
        for job in map(listing.parse, submitted):
            assert (job.owner, job.status.substate, job.array_id, job.groups) == (jobs.user, "UserHold", None, ())

        jobs.adapter.act(Action.CANCEL, [jobs.target(job_id) for job_id in submitted])
        jobs.leaves(*submitted)
        ended = jobs.history(*submitted)
        assert set(ended) <= set(submitted)
        assert {job.owner for job in ended.values()} <= {jobs.user}
        assert jobs.read("expanded") is None
        assert jobs.transport.run(["test", "-e", f"{jobs.transport.login.home}/expanded"]).returncode

    def test_a_refused_submission_has_the_schedulers_words(self, jobs, site):
        tag = secrets.token_hex(16)
        with pytest.raises(Refused, match=site.refused_words):
            jobs.adapter.submit(jobs.request(**site.refused), tag)
        assert jobs.adapter.find_submission(tag, jobs.began, jobs.user) is None

    def test_unknown_ids_and_strangers_harm_nothing(self, jobs, site):
        doomed, bystander = jobs.submit(hold=True), jobs.submit(hold=True)
        status = jobs.reaches(bystander, Phase.HELD).status
        unknown = unknown_id(like=doomed)
        assert unknown not in jobs.adapter.read_jobs([unknown], jobs.user).records
        assert set(jobs.listed(unknown, doomed)) == {doomed}
        assert jobs.history(unknown) == {}
        assert jobs.history() == {}
        assert jobs.adapter.usage([unknown]) == {}
        assert jobs.adapter.script(unknown) is None

        assert jobs.adapter.act(Action.CANCEL, []) == {}
        jobs.adapter.act(Action.RELEASE, [Target(unknown, status)])
        replies = jobs.adapter.act(Action.CANCEL, [Target(unknown, status), jobs.target(doomed)])
        assert set(replies) <= {unknown, doomed}
        assert doomed not in replies or not replies[doomed].refused
        jobs.leaves(doomed)

        if site.other:
            assert bystander not in site.other.list_jobs(site.other.transport.login.user).records
            reply = site.other.act(Action.CANCEL, [Target(bystander, status)])[bystander]
            assert reply.refused
            assert reply.words
        assert jobs.look(bystander).status == status

    def test_the_details_of_a_waiting_job_can_be_fetched(self, jobs):
        job_id = jobs.submit(script=f"{TICKER}echo 'a line to look for'\n", hold=True)
        jobs.reaches(job_id, Phase.HELD)
        if type(jobs.adapter).script is Adapter.script:
            assert jobs.adapter.script(job_id) is None
        else:
            assert "echo 'a line to look for'" in jobs.adapter.script(job_id)
        analysis = jobs.adapter.analyse(job_id)
        assert analysis is None or (analysis.command and analysis.text)
        assert set(jobs.adapter.outlooks(jobs.user)) <= set(jobs.adapter.list_jobs(jobs.user).records)

    def test_what_the_scheduler_lacks_is_refused_by_name(self, jobs):
        for name in set(REQUEST_FIELDS) - jobs.adapter.capabilities.request_fields:
            fields = {name: SAMPLES[name]} | ({"gpus": 1} if name == "gpu_type" else {})
            with pytest.raises(InvalidRequest) as refusal:
                jobs.submit(hold=True, **fields)
            assert refusal.value.field in fields
        with pytest.raises(InvalidRequest, match="script or a command"):
            jobs.submit(script=None)
