"""What is particular to Grid Engine, on the real one."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from jobs.domain.actions import Action
from jobs.domain.causes import Cause
from jobs.domain.request import Condition, Dependency
from jobs.domain.states import Flag, Phase, Source, State, Status
from jobs.domain.units import DAY, GIB, HOUR, MIB
from jobs.schedulers.errors import Refused
from jobs.schedulers.output import output_path, with_files
from tests.schedulers.gridengine.drmaa import OUR_STATES, Drmaa
from tests.schedulers.gridengine.site import adapter_on
from tests.schedulers.live import Jobs

pytestmark = pytest.mark.cluster

IN_ERROR = Status(State.PENDING, Flag.SYSTEM_HOLD, Source.JOB_ERROR)


@pytest.fixture
def jobs(site):
    jobs = Jobs(site)
    yield jobs
    jobs.clean_up()


@pytest.fixture
def manager(cluster):
    return lambda *argv: cluster.run("root", *argv)


@contextmanager
def meanwhile(run, do, undo):
    run(*do.split())
    try:
        yield
    finally:
        run(*undo.split())


def change(jobs, job_id, **changes):
    reply = jobs.adapter.change(jobs.target(job_id), jobs.look(job_id).effective, changes)
    assert not reply.refused, reply.words


def test_a_job_has_the_state_that_libdrmaa_reports(cluster, jobs, site, manager):
    drmaa = Drmaa(cluster)
    job_id = drmaa.submit("/bin/sleep", "600")
    jobs.tags[job_id] = None

    def both_say(state):
        job = jobs.wait(job_id, state, lambda job: (job.status.state, job.status.substate) == OUR_STATES[state])
        jobs.eventually(f"libdrmaa to say {state}", lambda: drmaa.state(job_id), lambda seen: seen == state)
        return job

    assert both_say("USER_ON_HOLD").effective.command == "/bin/sleep"
    jobs.act(Action.HOLD, job_id, by=site.operator)
    assert both_say("USER_SYSTEM_ON_HOLD").diagnosis.wording == "operator_hold"
    drmaa.control(job_id, "release")
    both_say("SYSTEM_ON_HOLD")
    jobs.act(Action.RELEASE, job_id, by=site.operator)
    both_say("RUNNING")
    drmaa.control(job_id, "suspend")
    both_say("USER_SUSPENDED")
    with meanwhile(manager, "qmod -sq long", "qmod -usq long"):
        both_say("USER_SYSTEM_SUSPENDED")
        jobs.act(Action.RESUME, job_id)
        job = both_say("SYSTEM_SUSPENDED")
        assert (job.status.source, job.diagnosis.wording) == (Source.ADMIN, "queue_suspended_by_admin")
        assert site.operator.act(Action.RESUME, [jobs.target(job_id)], as_operator=True)[job_id].refused
    both_say("RUNNING")


def test_only_a_manager_lifts_a_system_hold(cluster, jobs, site, manager):
    job_id = jobs.submit(hold=True)
    manager("qhold", "-h", "s", job_id)
    assert jobs.look(job_id).diagnosis.wording == "manager_hold"
    reply = site.operator.act(Action.RELEASE, [jobs.target(job_id)], as_operator=True)[job_id]
    assert reply.refused
    assert "must be manager" in reply.words
    with meanwhile(manager, "qconf -am portal", "qconf -dm portal"):
        jobs.act(Action.RELEASE, job_id, by=site.operator)
    assert jobs.look(job_id).status.substate == "UserHold"


def test_preemption_and_overload_are_the_systems_suspensions(jobs, manager):
    victim = jobs.submit(queue="long")
    jobs.reaches(victim, Phase.RUNNING)
    subordinate = "qconf -rattr queue subordinate_list {} short"
    with meanwhile(manager, subordinate.format("long=1"), subordinate.format("NONE")):
        jobs.submit()
        job = jobs.wait(victim, "to be in S", lambda job: job.native_state == "S")
        assert (job.status.substate, job.status.source) == ("SystemSuspend", Source.PREEMPTION)
    threshold = "qconf -rattr queue suspend_thresholds {} long"
    with meanwhile(manager, threshold.format("mem_used=1K"), threshold.format("NONE")):
        job = jobs.wait(victim, "to be in T", lambda job: job.native_state == "T")
        assert (job.status.substate, job.diagnosis.wording) == ("SystemSuspend", "threshold_suspend")


def test_jobs_in_error_name_their_path_and_run_once_it_is_changed(jobs):
    jobs.write("in", "input\n")
    faults = [
        ("working_directory", "/no/such dir", Cause.DIRECTORY_PROBLEM, jobs.directory),
        ("stdout", "/no/such/out", Cause.DIRECTORY_PROBLEM, "a: b"),
        ("stderr", "/etc/err", Cause.FILE_PERMISSION, "err"),
        ("stdin", "/no/in", Cause.INPUT_MISSING, "in"),
    ]
    ids = [jobs.submit(script=f"echo {name}; cat >{name}.ran", **{name: path}) for name, path, _, _ in faults]
    for job_id, (name, path, cause, repaired) in zip(ids, faults, strict=True):
        job = jobs.reaches(job_id, Phase.HELD)
        assert (job.status, job.native_state, job.diagnosis.cause) == (IN_ERROR, "Eqw", cause)
        assert (job.diagnosis.facts["path"], job.diagnosis.facts["field"]) == (path, name)
        change(jobs, job_id, **{name: repaired})
        jobs.act(Action.RELEASE, job_id)
    assert {jobs.ends(job_id).status.state for job_id in ids} == {State.FINISHED}
    assert jobs.read("working_directory.ran") == ""
    assert jobs.read("a: b") == "stdout\n"
    assert jobs.read("err") == ""
    assert jobs.read("stdin.ran") == "input\n"


def test_a_task_that_exits_with_100_keeps_its_id_and_is_retried(jobs):
    array_id = jobs.submit(script='[ "$SGE_TASK_ID" = 1 ] || [ -e cured ] || exit 100', array="1-2")
    task = jobs.reaches(f"{array_id}.2", Phase.HELD)
    assert (task.status, task.task_id, task.diagnosis.wording) == (IN_ERROR, 2, "exit_100")
    assert task.native_id not in jobs.history(array_id)
    jobs.write("cured")
    jobs.act(Action.RELEASE, task.native_id)
    assert jobs.ends(task.native_id).status.state is State.FINISHED


def test_the_listing_and_the_analysis_say_why_jobs_wait(jobs, manager):
    jobs.reaches(jobs.submit(cpus_per_task=2, gpus=2, native=("-l matlab=1",)), Phase.RUNNING)
    never, busy = Cause.IMPOSSIBLE_REQUEST, Cause.RESOURCES_BUSY
    # The request, its cause in the listing, and the cause and facts of the analysis.
    cases = [
        ({"walltime": 3 * DAY}, never, never, {"asked": 3 * DAY, "limit": 4 * HOUR, "place": "short"}),
        ({"cpus_per_task": 3}, busy, busy, {}),
        ({"cpus_per_task": 5}, busy, never, {"pe": "smp"}),
        ({"gpus": 1}, busy, busy, {"resource": "gpu", "amount": "0"}),
        ({"memory_per_node": 99 * GIB}, busy, never, {"resource": "h_vmem", "amount": "16.000G"}),
        ({"features": ("infiniband",)}, never, never, {"resource": "infiniband"}),
        ({"exclusive": True}, busy, busy, {}),
        ({"native": ("-l matlab=1",)}, Cause.LICENSE, Cause.LICENSE, {"license": "matlab"}),
        ({"native": ("-l mem_free=9000G",)}, busy, busy, {"resource": "mem_free"}),
    ]
    ids = [jobs.submit(**request) for request, *_ in cases]
    for job_id, (request, listed, analysed, facts) in zip(ids, cases, strict=True):
        assert jobs.wait(job_id, "to have a reason", lambda job: job.diagnosis).diagnosis.cause is listed, request
        diagnosis = jobs.adapter.analyse(job_id).diagnosis
        assert diagnosis.cause is analysed, request
        assert facts.items() <= diagnosis.facts.items()
    assert sorted(outlook.place for outlook in jobs.adapter.outlooks(jobs.user).values()) == list(range(1, 10))

    with meanwhile(manager, "qmod -d long", "qmod -e long"):
        job_id = jobs.submit(queue="long")
        assert jobs.wait(job_id, "to have a reason", lambda job: job.diagnosis).diagnosis.cause is Cause.QUEUE_CLOSED
    change(jobs, ids[0], queue="long")
    jobs.reaches(ids[0], Phase.RUNNING)


def test_a_job_killed_at_its_time_limit_says_so(jobs):
    job = jobs.ends(jobs.submit(walltime=1))
    assert (job.status.state, job.signal, job.diagnosis.cause) == (State.FAILED, 9, Cause.TIME_EXCEEDED)
    assert job.diagnosis.facts["limit"] == 1


def test_the_sites_rewrite_shows_in_the_effective_request(jobs):
    asked = {"hold": True, "walltime": 60, "memory_per_node": 256 * MIB}
    rewritten, plain = (jobs.look(jobs.submit(name=name, **asked)).effective for name in ("rewrite-me", "plain"))
    assert (rewritten.queue, rewritten.walltime, rewritten.memory_per_node) == ("long", 600, 256 * MIB)
    assert (plain.queue, plain.walltime, plain.memory_per_node) == ("short", 60, 256 * MIB)
    with pytest.raises(Refused, match="this site refuses jobs of that name"):
        jobs.submit(name="refuse-me")


def test_every_changeable_field_is_read_back(jobs):
    parent = jobs.submit(hold=True)
    job_id = jobs.submit(script="#$ -l arch=lx-amd64,h_rt=5 -q long -N theirs\ntrue", hold=True, walltime=60)
    job = jobs.look(job_id)
    assert (job.effective.name, job.effective.queue, job.effective.walltime) == ("theirs", "short", 60)
    later = datetime.now(UTC).replace(microsecond=0) + timedelta(days=200)
    for changes in (
        {"name": "ours", "account": "physics", "rerunnable": True, "start_after": later},
        {"depends_on": (Dependency(parent, Condition.END),), "memory_per_node": GIB},
        {"cpus_per_task": 4, "memory_per_node": GIB, "gpus": 1, "cpu_time_limit": 400},
        {"tasks": 2, "cpus_per_task": 2, "features": ("ssd",), "exclusive": True, "candidate_machines": ("head",)},
        {"memory_per_cpu": GIB, "memory_per_node": None},
        {"depends_on": (), "queue": None, "account": None, "walltime": None, "features": (), "gpus": None},
    ):
        change(jobs, job_id, **changes)
        job = jobs.look(job_id)
        assert job.effective == replace(job.effective, **changes)
    assert (job.cores, job.memory, job.other_constraints) == (4, 4 * GIB, {"-l arch": "lx-amd64"})


def test_a_site_that_forbids_changes_has_them_declared(cluster, jobs):
    def allow(parameters):
        script = 'cd /tmp && SGE_SINGLE_LINE=1 qconf -sconf | sed "$1" >global && qconf -Mconf global'
        cluster.run("root", "sh", "-c", script, "sh", f"s/^jsv_allowed_mod .*/jsv_allowed_mod {parameters}/")
        return adapter_on(cluster, "alice").describe().capabilities

    job_id = jobs.submit(hold=True)
    configuration = cluster.run("root", "env", "SGE_SINGLE_LINE=1", "qconf", "-sconf").stdout
    before = configuration.partition("jsv_allowed_mod")[2].split()[0]
    assert jobs.capabilities.changeable_fields == jobs.adapter.capabilities.changeable_fields
    try:
        narrowed = allow("N,o,w")
        assert narrowed.changeable_fields == {"name", "stdout"}
        assert Action.HOLD in narrowed.unsupported
        change(jobs, job_id, name="allowed")
        refusal = jobs.adapter.change(jobs.target(job_id), jobs.look(job_id).effective, {"queue": "long"})
        assert refusal.refused
        assert "jsv_allowed_mod" in refusal.words
        assert jobs.adapter.act(Action.HOLD, [jobs.target(job_id)])[job_id].refused
        assert Action.CHANGE in allow("none").unsupported
    finally:
        allow(before)


def test_a_job_that_cannot_be_stopped_is_not_left_with_a_hold(jobs):
    job_id = jobs.submit()
    jobs.reaches(job_id, Phase.RUNNING)
    reply = jobs.adapter.act(Action.STOP_AND_HOLD, [jobs.target(job_id)])[job_id]
    assert reply.refused
    assert "not rerunable" in reply.words
    assert jobs.look(job_id).status == Status(State.RUNNING)


def test_a_job_gets_the_login_environment_without_its_chatter(cluster, jobs):
    cluster.run(
        "alice", "sh", "-c", "cp .profile profile.was; echo 'export FROM_PROFILE=yes; echo hi; cd /' >>.profile"
    )
    try:
        job_id = jobs.submit(script='#$ -V\necho "$FROM_PROFILE,$PWD,$TZ,$LC_ALL"', hold=True)
        output = jobs.look(job_id).effective.stdout
        jobs.act(Action.RELEASE, job_id)
        jobs.ends(job_id)
    finally:
        cluster.run("alice", "mv", "profile.was", ".profile")
    assert jobs.transport.read_file(output, limit=1000).decode() == f"yes,{jobs.directory},,\n"


def test_a_jobs_only_resource_request_can_be_cleared(jobs):
    job_id = jobs.submit(walltime=HOUR, hold=True)
    change(jobs, job_id, walltime=None)
    assert jobs.look(job_id).effective.walltime is None


def test_the_files_of_jobs_that_were_never_listed_follow_from_their_requests(jobs):
    asked = [
        ("", {}),
        ("#$ -N both -j y -o $JOB_NAME-$HOSTNAME.log", {}),
        ("#$ -cwd -e :err.$JOB_ID", {"working_directory": None}),
        ("#$ -o unused -j y", {"stdout": "o.$TASK_ID", "stderr": "./", "array": "2"}),
    ]
    fields = [{"script": f"#!/bin/sh\n{line}\necho stdout; echo stderr >&2\n", **more} for line, more in asked]
    for job_id, given in [(jobs.submit(**given), given) for given in fields]:
        [record] = jobs.eventually("its record", lambda job_id=job_id: jobs.history(job_id)).values()
        found = with_files(type(jobs.adapter), record, jobs.adapter.requested_file_patterns(jobs.request(**given)))
        for stream in ("stdout", "stderr"):
            assert stream.encode() in jobs.transport.read_file(output_path(found, stream), limit=1000)
