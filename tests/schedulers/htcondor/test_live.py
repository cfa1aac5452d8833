"""What only HTCondor does, on a real pool. The pool's rules are in tests/cluster/htcondor.sh."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from jobs.domain.actions import Action, Actor, Subject, allowed_actions
from jobs.domain.causes import Cause
from jobs.domain.info import Progress
from jobs.domain.states import Phase, Source, State
from jobs.domain.units import MIB
from jobs.explain.explanation import explain
from jobs.schedulers.contract import Target
from tests.schedulers.live import UNTIL_HELD, Jobs

pytestmark = pytest.mark.cluster

DAG = """JOB done node.sub
VARS done program="true"
JOB failed node.sub
VARS failed program="false"
JOB running node.sub
VARS running program="sleep"
JOB later node.sub
VARS later program="true"
PARENT running CHILD later
"""


@pytest.fixture
def jobs(site):
    jobs = Jobs(site)
    yield jobs
    jobs.clean_up()


def change(jobs, native_id, **changes):
    job = jobs.look(native_id)
    assert not jobs.adapter.change(Target(native_id, job.status), job.effective, changes).refused


def test_the_owner_raises_memory_and_releases_a_job_that_a_machine_held(jobs):
    job_id = jobs.submit(script=UNTIL_HELD, memory_per_node=64 * MIB, native=("MY.NeedsMemory = 200",))
    job = jobs.reaches(job_id, Phase.HELD)
    detail = explain("htcondor", job.diagnosis, job.reason).detail
    assert "“Virtual memory exhausted.” (hold code 21, subcode 1)" in detail
    assert (job.diagnosis.facts["node"], job.diagnosis.facts["limit"]) == ("head", 64 * MIB)
    assert jobs.wait(job_id, "to show its eviction", lambda job: job.eviction).eviction.machine == "head"
    rulings = allowed_actions(Subject(owner="alice", status=job.status), Actor(username="alice"), jobs.capabilities)
    assert rulings[Action.RELEASE].allowed

    change(jobs, job_id, memory_per_node=256 * MIB)
    jobs.act(Action.RELEASE, job_id)
    job = jobs.ends(job_id)
    assert (job.status.state, job.restarts) == (State.FINISHED, 1)


def test_each_kind_of_hold_has_its_own_cause_and_source(jobs):
    expected = {
        jobs.submit(script="true", transfer_output=("result",)): (Cause.OUTPUT_MISSING, Source.JOB_ERROR),
        jobs.submit(stdout="nowhere/out"): (Cause.DIRECTORY_PROBLEM, Source.JOB_ERROR),
        jobs.submit(stdout="/etc/out"): (Cause.FILE_PERMISSION, Source.JOB_ERROR),
        jobs.submit(walltime=1): (Cause.TIME_EXCEEDED, Source.JOB_ERROR),
        jobs.submit(script="exit 4", native=("on_exit_hold = ExitCode != 0",)): (Cause.EXIT_POLICY, Source.JOB_ERROR),
        jobs.submit(native=('MY.Demo = "system"',)): (Cause.SITE_POLICY, Source.POLICY),
    }
    for job_id, meaning in expected.items():
        job = jobs.reaches(job_id, Phase.HELD)
        assert (job.diagnosis.cause, job.status.source) == meaning


def test_a_missing_input_is_corrected_and_the_output_comes_back(jobs):
    jobs.write("the $input", "data\n")
    job_id = jobs.submit(script="cp 'the $input' result", transfer_input=("typo",), transfer_output=("result",))
    held = jobs.reaches(job_id, Phase.HELD)
    assert (held.diagnosis.cause, held.diagnosis.facts["path"]) == (Cause.INPUT_MISSING, jobs.path("typo"))
    change(jobs, job_id, transfer_input=("the $input",))
    jobs.act(Action.RELEASE, job_id)
    job = jobs.ends(job_id)
    assert (job.status.state, job.restarts, job.eviction) == (State.FINISHED, 0, None)
    assert jobs.read("result") == "data\n"


def test_only_the_jobs_own_files_come_back(jobs, pool):
    jobs.write("given", "data\n")
    jobs.ends(jobs.submit(script="cp given made", transfer_input=("given",)))
    assert jobs.read("made") == "data\n"
    assert pool.run("alice", "find", jobs.path(""), "-name", "job*").stdout == ""


def test_evictions_are_counted_until_the_queue_holds_the_job(jobs, pool):
    once = "requirements = (MY.NumJobStarts ?: 0) < 1 || MY.Again =?= true"
    job_id = jobs.submit(native=('MY.Demo = "preempt"', once))
    evicted = jobs.wait(job_id, "to be evicted", lambda job: job.eviction and job.restarts)
    assert (evicted.eviction.machine, evicted.restarts) == ("head", 1)
    pool.run("alice", "condor_qedit", job_id, "Again", "true")
    job = jobs.reaches(job_id, Phase.HELD)
    assert (job.diagnosis.cause, job.status.source) == (Cause.TOO_MANY_RESTARTS, Source.POLICY)
    assert job.restarts >= 2


def test_a_hold_leaves_a_running_job_alone_and_an_admins_suspension_is_known(jobs, site):
    job_id = jobs.submit()
    running = jobs.reaches(job_id, Phase.RUNNING)
    jobs.ticking()
    assert jobs.adapter.act(Action.HOLD, [Target(job_id, running.status)])[job_id].refused
    jobs.act(Action.SUSPEND, job_id, by=site.operator)
    assert jobs.reaches(job_id, Phase.SUSPENDED).status.source is Source.ADMIN
    jobs.act(Action.RESUME, job_id, by=site.operator)
    jobs.reaches(job_id, Phase.RUNNING)
    jobs.act(Action.SUSPEND, job_id)
    assert jobs.reaches(job_id, Phase.SUSPENDED).status.substate == "UserSuspend"


def test_an_admins_hold_takes_the_place_of_the_owners(jobs, site):
    job_id = jobs.submit(start_after=datetime.now(UTC) + timedelta(hours=1))
    jobs.act(Action.HOLD, job_id)
    assert jobs.look(job_id).status.source is Source.OWNER
    jobs.act(Action.HOLD, job_id, by=site.operator)
    job = jobs.look(job_id)
    assert (job.status.source, job.diagnosis.facts) == (Source.ADMIN, {"by": "portal", "note": "A test."})


def test_a_request_reads_back_as_it_was_unless_the_site_rewrites_it(jobs):
    asked = {
        "name": 'a "plain" $(job)',
        "stdin": "in $x",
        "stdout": "out",
        "stderr": "err",
        "account": "physics",
        "cpus_per_task": 2,
        "memory_per_cpu": 64 * MIB,
        "disk": 10 * MIB,
        "gpus": 1,
        "gpu_type": "NVIDIA A100",
        "walltime": 600,
        "candidate_machines": ("head", "other.example"),
        "container": "docker://debian:13",
        "transfer_input": ("a", "b c"),
        "transfer_output": ("d",),
        "start_after": datetime(2099, 1, 1, tzinfo=UTC),
    }
    request = jobs.request(**asked)
    assert jobs.look(jobs.submit(hold=True, **asked)).effective == replace(request, script=None)
    rewritten = jobs.look(jobs.submit(hold=True, name="rewrite me", memory_per_node=64 * MIB))
    assert (rewritten.effective.memory_per_node, rewritten.other_constraints) == (256 * MIB, {})


def test_a_job_runs_once_what_kept_it_waiting_is_edited_away(jobs):
    later = datetime.now(UTC) + timedelta(hours=1)
    ours = jobs.submit(script="true", start_after=later, gpus=1, candidate_machines=("elsewhere",))
    deferred = jobs.submit(script="true", native=(f"deferral_time = {int(later.timestamp())}",))
    assert jobs.look(deferred).diagnosis.cause is Cause.BEGIN_TIME
    change(jobs, ours, start_after=None, gpus=None, candidate_machines=("head",), stdout="new.$(Process)")
    change(jobs, deferred, start_after=None)
    assert [jobs.ends(job).status.state for job in (ours, deferred)] == [State.FINISHED] * 2
    assert jobs.read("new.0") == ""


def test_the_analysis_names_the_clause_that_no_machine_passes(jobs):
    job_id = jobs.submit(native=('requirements = OpSys == "WINDOWS"',))
    assert jobs.look(job_id).other_constraints == {"Requirements": 'OpSys == "WINDOWS"'}
    analysis = jobs.adapter.analyse(job_id)
    assert analysis.diagnosis.cause is Cause.IMPOSSIBLE_REQUEST
    assert analysis.diagnosis.facts["clause"] == 'OpSys == "WINDOWS"'
    assert set(analysis.rejections) == {"head"}


def test_tasks_keep_their_numbers_and_an_edited_one_stands_alone(jobs):
    array_id = jobs.submit(script='touch "task$HTCONDOR_TASK_ID"', array="10-30:10", hold=True)
    assert not jobs.adapter.change(Target(f"{array_id}.1", None), None, {"walltime": 60}).refused
    listed = jobs.listed(array_id)
    assert [group.tasks for group in listed[array_id].groups] == ["10,30"]
    assert (listed[f"{array_id}.1"].task_id, listed[f"{array_id}.1"].effective.walltime) == (20, 60)
    jobs.act(Action.RELEASE, array_id)
    jobs.leaves(array_id)
    assert [jobs.read(f"task{number}") for number in (10, 20, 30)] == [""] * 3


def test_a_dag_shows_its_progress_and_owns_its_nodes(jobs):
    jobs.write("node.sub", "executable = /bin/$(program)\narguments = 300\nrequest_memory = 32\nqueue\n")
    jobs.write("work.dag", DAG)
    assert jobs.transport.run(["env", "-C", jobs.directory, "condor_submit_dag", "work.dag"]).returncode == 0
    progress = Progress(total=4, done=1, failed=1, queued=1, unsubmitted=1)

    def in_dag():
        return [job for job in jobs.adapter.list_jobs(jobs.user).jobs().values() if job.engine == "DAGMan"]

    seen = jobs.eventually("the DAG's progress", in_dag, lambda seen: progress in [job.progress for job in seen])
    (manager,), (node,) = [job for job in seen if job.progress], [job for job in seen if not job.progress]
    assert (node.effective.name, node.comment) == ("running", manager.comment)
    jobs.act(Action.CANCEL, manager.native_id)
    assert jobs.ends(node.native_id).status.state is State.CANCELLED
