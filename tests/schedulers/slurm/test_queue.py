"""Inputs are recordings, or a recorded row with the edit that the test shows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.domain.causes import Cause
from jobs.domain.request import Dependency
from jobs.domain.states import Flag, Phase, Source, State, Status
from jobs.domain.tasks import TaskSet
from jobs.domain.units import DAY, MIB
from jobs.schedulers.errors import SchedulerError, TimedOut, UnreadableOutput
from jobs.schedulers.slurm import paths, queue, values
from tests.schedulers.slurm.recorded import VERSIONS, by_name, calls, marked, recorded_adapter, recording

MARK, ROW_END = b"~recorded", b"~recorded^recorded\n"
CELLS = queue.cells_for((24, 11))


def row(name, **edits):
    """The recorded row of this job, with some fields replaced."""
    (found,) = [r for r in recording("squeue").split(ROW_END) if MARK + name.encode() + MARK in r]
    cells = []
    for names, cell in zip(CELLS, found.split(MARK), strict=True):
        parts = zip(names.split("|"), cell.split(b"|") if "|" in names else [cell], strict=True)
        edited = (edits.get(field.replace("-", "_"), value) for field, value in parts)
        cells.append(b"|".join(value if isinstance(value, bytes) else str(value).encode() for value in edited))
    return MARK.join(cells) + ROW_END


def listing(output, **answer):
    adapter = recorded_adapter()
    adapter.transport.answer("squeue", "--states=all", stdout=marked(output), **answer)
    return adapter.list_jobs("alice")


def job(name, **edits):
    (only,) = listing(row(name, **edits)).jobs().values()
    return only


@pytest.fixture(params=VERSIONS)
def adapter(request):
    return recorded_adapter(request.param)


def test_each_job_has_its_state_cause_and_exit(adapter):
    seen = {
        name: (
            job.status.substate or job.status.state,
            job.diagnosis and job.diagnosis.cause,
            job.exit_code,
            job.signal,
        )
        for name, job in by_name(adapter.list_jobs("alice")).items()
    }
    expected = {
        "ok": ("Finished", None, 0, None),
        "exit3": ("Failed", None, 3, None),
        "exit137": ("Failed", None, 137, None),
        "segv": ("Failed", None, None, 11),
        "oom": ("Failed", "memory_exceeded", None, 9),
        "timeout": ("Failed", "time_exceeded", None, None),
        "node-fail": ("Failed", "node_fault", None, None),
        "cancelled": ("Cancelled", None, None, None),
        "running": ("Running", None, None, None),
        "stopped": ("UserSuspend", None, None, None),
        "suspended": ("SystemSuspend", None, None, None),
        "held": ("UserHold", None, None, None),
        "a|b\n9|caf\ufffd": ("UserHold", None, None, None),
        "later": ("Pending", "begin_time", None, None),
        "licence": ("Pending", "license", None, None),
        "dependent": ("Pending", "dependency_waiting", None, None),
        "dead-dependency": ("Pending", "dependency_failed", None, None),
        "too-long": ("Pending", "impossible_request", None, None),
    }
    assert {name: seen[name] for name in expected} == expected


def test_the_request_is_read_as_far_as_squeue_tells_it(adapter):
    jobs = by_name(adapter.list_jobs("alice"))
    held, running = jobs["held"], jobs["running"]
    assert (held.effective.memory_per_cpu, held.effective.memory_per_node, held.memory) == (300 * MIB, None, 600 * MIB)
    assert (held.effective.features, held.comment, held.other_constraints) == (("intel",), "label", {})
    assert (running.effective.gpus, running.effective.gpu_type, running.machines) == (1, "a100", "gpu1")
    assert running.effective.stderr == "/home/alice/out-running-0010-gpu1"
    assert jobs["dependent"].effective.depends_on == (Dependency(running.native_id),)
    assert jobs["dead-dependency"].diagnosis.facts == {"dependency": jobs["exit3"].native_id}
    assert jobs["too-long"].effective.walltime == 3 * DAY
    assert (jobs["later"].started_at, jobs["later"].ended_at, running.ended_at) == (None, None, None)
    assert (jobs["requeued"].restarts, jobs["requeued"].submitted_at) == (1, None)
    assert jobs["cancelled"].reason.text == ""


def test_what_the_fields_cannot_say_is_named(adapter):
    spread = by_name(adapter.list_jobs("alice"))["spread"]
    assert (spread.effective.nodes, spread.effective.tasks, spread.effective.features) == (None, 8, ())
    assert spread.other_constraints["Features"] == "intel|amd"


def test_an_old_versions_estimate_of_two_nodes_for_one_task_is_not_believed():
    asked = job("held", NumNodes=2, MaxNodes=1).effective
    assert (asked.nodes, asked.memory_per_cpu) == (1, 300 * MIB)


def test_an_array_is_its_folded_tasks_and_those_that_differ(adapter):
    jobs = adapter.list_jobs("alice").jobs()
    assert [(group.tasks, group.reason.text) for group in jobs["11"].groups] == [("2-4,6", "JobArrayTaskLimit")]
    assert (jobs["11_1"].array_id, jobs["11_1"].task_id, jobs["11_1"].status.phase) == ("11", 1, Phase.RUNNING)
    assert jobs["11_1"].effective.stdout == "/home/alice/slurm-11_1.out"
    assert jobs["11_5"].status == Status(State.PENDING, Flag.SYSTEM_HOLD, Source.ADMIN)


@pytest.mark.parametrize(("tasks", "count"), [("3-8,11-14,20", 11), ("1-99:2%4", 50), ("0-999999", 10**6), ("7", 1)])
def test_waiting_tasks_stay_one_record(tasks, count):
    array = job("held", ArrayTaskID=tasks)
    assert (array.native_id, len(TaskSet.parse(array.groups[0].tasks))) == ("12", count)


def test_the_last_task_keeps_its_name_though_it_inherits_the_arrays_id():
    assert job("running", ArrayTaskID=7).native_id == "10_7"
    assert job("held", ArrayTaskID=7, RestartCnt=1).native_id == "12_7"


def test_cancelled_and_waiting_tasks_of_one_array_are_two_groups():
    rows = row("held", ArrayTaskID="1-2", State="CANCELLED") + row("held", ArrayTaskID="3-9")
    groups = listing(rows).parse("12").groups
    assert [(group.tasks, group.status.state) for group in groups] == [("3-9", "Pending"), ("1-2", "Cancelled")]


def test_a_huge_array_with_joined_reasons_is_not_expanded():
    array = job("later", ArrayTaskID="0-999999", Reason="Resources,JobHeldUser")
    assert (array.diagnosis.cause, array.reason.text) == (Cause.RESOURCES_BUSY, "Resources,JobHeldUser")


@pytest.mark.parametrize(
    ("reason", "flags", "source"),
    [
        ("job requeued in held state", Flag.USER_HOLD, None),
        ("launch failed requeued held", Flag.SYSTEM_HOLD, Source.JOB_ERROR),
        ("Reservation course was deleted", Flag.SYSTEM_HOLD, Source.JOB_ERROR),
        ("launch failure limit exceeded requeued held", Flag.SYSTEM_HOLD, Source.POLICY),
        ("BadConstraints", Flag.NONE, None),
        ("SomeFutureHold", Flag.SYSTEM_HOLD, None),
    ],
)
def test_a_holds_reason_tells_who_may_lift_it(reason, flags, source):
    assert job("held", Reason=reason).status == Status(State.PENDING, flags, source)


def test_a_suspensions_source_is_told_by_the_priority_unless_a_hold_hides_it():
    assert job("suspended").status.source is Source.ADMIN
    assert job("suspended", PriorityLong=2000).status.source is Source.PREEMPTION
    assert job("suspended", Reason="JobHeldUser").status.source is None


def test_endings_that_the_test_cluster_cannot_make():
    oom = job("segv", State="OUT_OF_MEMORY", Reason="OutOfMemory", exit_code="0:125")
    assert (oom.diagnosis.cause, oom.diagnosis.facts, oom.signal) == (Cause.MEMORY_EXCEEDED, {"limit": 100 * MIB}, None)
    assert job("segv", State="PREEMPTED", Reason="None").diagnosis.cause is Cause.PREEMPTED
    assert job("cancelled", Reason="DependencyNeverSatisfied").diagnosis.wording == "dependency_cancelled"


def test_a_launch_failure_is_told_from_the_signal_that_old_versions_call_one():
    assert job("segv", Reason="JobLaunchFailure", exit_code="1").diagnosis.cause is Cause.LAUNCH_FAILED
    assert job("segv", Reason="JobLaunchFailure", exit_code="11").diagnosis is None


def test_an_unknown_state_is_never_an_end():
    assert job("running", State="PONDERING").status.state is State.RUNNING
    assert job("later", State="PONDERING").status.state is State.PENDING
    assert job("running", State="COMPLETING").native_state == "COMPLETING"


@pytest.mark.parametrize("limit", ["UNLIMITED", "NOT_SET", "INVALID", "Partition_Limit"])
def test_a_time_limit_may_be_no_number(limit):
    assert job("held", TimeLimit=limit).effective.walltime is None


def test_dependencies_that_a_request_cannot_express_are_named():
    assert job("dependent", Dependency="singleton(unfulfilled)").diagnosis.wording == "singleton"
    either = "afterok:1(unfulfilled)?afterany:2_*(unfulfilled)"
    assert job("dependent", Dependency=either).other_constraints == {"Dependency": either}


def test_workflow_engines_are_recognised():
    assert job("held", Name="nf-ALIGN_(1)", Command="/w/ab/cd/.command.run").engine == "Nextflow"
    assert job("held", Name="0b7c1e52-8a55-4f0e-9d0c-3f1d2e4a5b6c", Comment="rule_align").engine == "Snakemake"
    assert job("held").engine is None


def test_drift_leaves_a_record_as_it_was_and_a_hold_does_not():
    before = listing(row("licence")).records
    assert listing(row("licence", PriorityLong=77, StartTime=1900000000, EndTime=1900000060)).records == before
    assert listing(row("licence", PriorityLong=0)).records != before


def test_an_empty_queue_and_chatter_are_fine():
    assert listing(b"").records == {}
    assert list(listing(b"Welcome | 42 users\n" + row("held"), stderr=b"squeue: warning: old").records) == ["12"]


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        (row("held") + row("later")[:50], {}),
        (row("held"), {"returncode": 1}),
        (row("held"), {"stderr": b"squeue: error: Invalid job format specification: SCT"}),
        (b"", {"stderr": b"squeue: error: Invalid user: alice"}),
        (b"JOBID PARTITION\n", {}),
    ],
    ids=["cut off", "failed in silence", "unknown field", "unknown user", "another format"],
)
def test_a_doubtful_reply_is_an_error(output, answer):
    with pytest.raises(SchedulerError, match="squeue"):
        listing(output, **answer)


def test_one_odd_row_hides_no_other():
    short = row("held").replace(MARK + b"label", b"")
    found = listing(row("ok") + short + b"nonsense" + ROW_END + row("later"))
    assert (found.parse("1").status.state, found.parse("23").status.state) == (State.FINISHED, State.PENDING)
    assert len(found.problems) == 1
    with pytest.raises(UnreadableOutput, match="job 12"):
        found.parse("12")


def test_a_long_listing_loses_no_row_between_chunks():
    template = row("held", JobID="@")
    assert len(listing(b"".join(template.replace(b"@", b"%d" % n) for n in range(3000))).records) == 3000


def test_one_job_is_read_by_its_id_and_several_by_their_owner():
    adapter = recorded_adapter()
    adapter.transport.answer("--jobs=99", stderr="slurm_load_jobs error: Invalid job id specified", returncode=1)
    assert adapter.read_jobs(["99_1", "99"], "alice").records == {}
    assert adapter.read_jobs(["--all"], "alice").records == {}
    assert {"1", "2"} <= set(adapter.read_jobs(["1", "2"], "alice").records)
    assert "--user=alice" in calls(adapter, "squeue")[2]


def test_killed_jobs_output_is_read_once_and_may_fail():
    adapter = recorded_adapter()
    assert adapter.list_jobs("alice").records == adapter.list_jobs("alice").records
    assert len(calls(adapter, "sh")) == 1
    adapter = recorded_adapter()
    adapter.transport.answer("sh", raises=TimedOut("The file system hangs."))
    assert by_name(adapter.list_jobs("alice"))["oom"].diagnosis is None


@given(st.binary().map(lambda name: name.replace(b"\0", b"")))
def test_no_name_comment_or_path_can_forge_anything(text):
    found = job("held", Name=text, Comment=text, WorkDir=text, StdOut=text, Account=text, Feature=text)
    assert (found.native_id, found.owner, found.status.substate) == ("12", "alice", "UserHold")
    assert found.effective.name == text.decode(errors="replace")


@given(st.text())
def test_an_escaped_path_is_read_back_as_typed(name):
    path = "/" + name.replace("\\", "")
    assert paths.filled_in({"working_directory": "/", "stdout": path.replace("%", "%%")}, {}) == {"stdout": path}


@given(st.integers(0, 400), st.integers(0, 23), st.integers(0, 59), st.integers(0, 59))
def test_durations(days, hours, minutes, seconds):
    assert values.duration(f"{minutes}:{seconds:02}.123") == minutes * 60 + seconds
    assert values.duration(f"{days}-{hours:02}:{minutes:02}:00") == days * DAY + hours * 3600 + minutes * 60


@pytest.mark.parametrize(
    ("machines", "first"), [("n7", "n7"), ("n[07-09,12],gpu1", "n07"), ("r[1-2]n[3,5].example.org", "r1n3")]
)
def test_a_file_is_named_after_the_first_of_the_jobs_machines(machines, first):
    symbols = paths.symbols("5", "5", "alice", "job", machines, folded=False)
    assert paths.filled_in({"working_directory": "/w", "stdout": "%N.out"}, symbols) == {"stdout": f"/w/{first}.out"}
