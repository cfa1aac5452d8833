"""Torque's own output, as a site without Maui gives it."""

import pytest

from jobs.domain.causes import Cause
from jobs.domain.inventory import Limit, NodeState, Per
from jobs.domain.request import Condition, CpuTime, Dependency
from jobs.domain.states import Phase, Source, State
from jobs.domain.units import HOUR, MIB
from jobs.schedulers.errors import SchedulerError, UnreadableOutput
from jobs.schedulers.output import with_files
from jobs.schedulers.torque import history
from jobs.schedulers.torque.info import job_info
from tests.schedulers.torque.output import NOW, recording, reply_to, text_of, written


@pytest.fixture
def listed(adapter, transport):
    def listed(output, user=None):
        transport.answer("qstat", "-x", stdout=output)
        return adapter.list_jobs(user)

    return listed


def test_a_running_job_has_its_request_and_its_machine(listed):
    job = listed(recording("qstat-x.xml")).parse("10")
    assert (job.owner, job.status.phase, job.machines, job.started_at) == ("alice", Phase.RUNNING, "n02", 1799123020)
    asked = job.effective
    assert (asked.name, asked.queue, asked.account, asked.stdout) == (
        "run1",
        "default",
        "proj1",
        "/home/alice/run1.o10",
    )
    assert (asked.walltime, asked.memory_per_node) == (5400, 200 * MIB)
    assert (asked.total_cpu_time, asked.cpu_time_limit) == (CpuTime(ceiling=600), 300)
    assert (asked.script, asked.command, asked.qos) == (None, None, None)


def test_a_dependency_and_a_start_time_are_not_holds(listed):
    jobs = listed(recording("qstat-x.xml")).jobs()
    assert jobs["33"].status.substate == "UserHold"
    assert (jobs["36"].status.phase, jobs["36"].diagnosis.cause) == (Phase.WAITING, Cause.BEGIN_TIME)
    assert (jobs["42"].status.phase, jobs["42"].diagnosis.cause) == (Phase.WAITING, Cause.DEPENDENCY_WAITING)
    assert jobs["42"].effective.depends_on == (Dependency("10", Condition.SUCCESS),)
    assert (jobs["41"].status.state, jobs["41"].diagnosis.facts) == (State.CANCELLED, {"dependency": "40"})


def test_a_users_listing_has_only_their_jobs(listed, transport):
    assert set(listed(recording("qstat-x.xml"), "bob").records) == {"38", "39"}
    assert transport.calls[0].argv == ["qstat", "-f", "-x", "-u", "bob"]


@pytest.mark.parametrize(
    ("holds", "depend", "substate"),
    [
        ("u", "", "UserHold"),
        ("o", "", "SystemHold"),
        ("s", "", "SystemHold"),
        ("sou", "", "UserSystemHold"),
        ("s", "beforeok:9.head", "SystemHold"),
        ("s", "afterok:9.head", None),
        ("su", "afterok:9.head", "UserHold"),
        ("l", "", None),
    ],
)
def test_hold_types(listed, holds, depend, substate):
    status = listed(written({"job_state": "H", "Hold_Types": holds, "depend": depend})).parse("1").status
    assert status.substate == substate
    assert (status.source is Source.ADMIN) == ("System" in (substate or ""))


@pytest.mark.parametrize(
    ("native_id", "state", "exit_code", "wording"),
    [
        ("56", State.FINISHED, 0, None),
        ("57", State.FAILED, 3, None),
        ("58", State.FAILED, 127, None),
        ("59", State.FINISHED, 0, "undelivered"),
        ("60", State.FAILED, None, "over_walltime"),
        ("61", State.FAILED, None, "over_cpu_time"),
        ("63", State.CANCELLED, None, None),
        ("64", State.CANCELLED, None, None),
        ("66", State.FAILED, 139, None),
    ],
)
def test_an_ended_job_has_its_true_outcome(listed, native_id, state, exit_code, wording):
    job = listed(recording("finished.xml")).parse(native_id)
    assert (job.status.state, job.exit_code, job.diagnosis and job.diagnosis.wording) == (state, exit_code, wording)


def test_the_accounting_file_agrees_with_the_queue(listed):
    queue = listed(recording("finished.xml")).jobs()
    ends = history.parse_ends(text_of("accounting.txt"), "alice")
    assert set(ends) == {"57", "60", "63", "64"}
    for key, end in ends.items():
        job = job_info(key, end)
        assert (job.status, job.exit_code, job.machines) == (
            queue[key].status,
            queue[key].exit_code,
            queue[key].machines,
        )
    assert job_info("63", ends["63"]).diagnosis.facts == {"by": "alice@head"}


@pytest.mark.parametrize(
    ("messages", "state", "exit_code"),
    [
        (["Exit_status=0"], State.FINISHED, 0),
        (["Exit_status=3"], State.FAILED, 3),
        (["Exit_status=-9"], State.FAILED, None),
        (["Job deleted at request of alice@head", "Exit_status=271"], State.CANCELLED, None),
        (["Exit_status=0", "Job deleted at request of alice@head"], State.CANCELLED, None),
    ],
)
def test_a_log_that_leaves_out_usage_still_tells_the_outcome(messages, state, exit_code):
    """The lines are written for this test, after the server's source."""
    log = "".join(f"01/05/2027 20:34:13.867;08;PBS_Server.70;Job;37.head;{message}\n" for message in messages)
    job = job_info("37", history.parse_ends(log, "alice")["37"])
    assert (job.status.state, job.exit_code) == (state, exit_code)


def test_a_log_line_that_is_still_being_written_is_no_end():
    assert "57" not in history.parse_ends(text_of("accounting.txt").partition("status=3")[0], "alice")


def test_log_files_are_searched_a_day_to_either_side():
    assert history.file_names(NOW - HOUR, NOW, by_id=False) == ["20270103", "20270104", "20270105", "20270106"]
    assert len(history.file_names(0, NOW, by_id=True)) == 34


def test_an_array_is_folded_but_for_its_started_tasks(adapter, transport):
    transport.answer("qstat", "-f", stdout=written({"Job_Id": "48[].head", "job_array_request": "1-4%1"}))
    transport.answer("qstat", "-t", "48[]", stdout=recording("qstat-x-t-array.xml"))
    jobs = adapter.list_jobs("alice").jobs()
    assert set(jobs) == {"48[]", "48[1]"}
    assert (jobs["48[1]"].array_id, jobs["48[1]"].task_id, jobs["48[1]"].status.phase) == ("48[]", 1, Phase.RUNNING)
    (group,) = jobs["48[]"].groups
    assert (group.tasks, group.status.phase, group.diagnosis.facts) == ("2-4", Phase.WAITING, {"limit": 1})


def test_a_task_that_is_known_only_from_the_logs_has_the_file_that_the_queue_would_have_named(adapter, transport):
    transport.answer("qstat", "-f", stdout=written({"Job_Id": "48[].head", "Output_Path": "head:/home/alice/arr.o48"}))
    transport.answer("qstat", "-t", "48[]", stdout=recording("qstat-x-t-array.xml"))
    logged = job_info("48[3]", {"job_state": "C", "Job_Owner": "alice"})
    listed = adapter.list_jobs("alice").jobs().values()
    paths = [with_files(type(adapter), logged, known.file_patterns).effective.stdout for known in listed]
    assert paths == ["/home/alice/arr.o48-3"] * 2


def test_tasks_that_torque_has_yet_to_make_are_counted(adapter, transport):
    array = {"Job_Id": "5[].head", "job_array_request": "1-1000", "idle_slot_limit": 2}
    transport.answer("qstat", "-f", stdout=written(array))
    transport.answer("qstat", "-t", stdout=written({"Job_Id": "5[1].head"}, {"Job_Id": "5[2].head"}))
    assert [group.tasks for group in adapter.list_jobs("alice").parse("5[]").groups] == ["1-2", "3-1000"]


@pytest.mark.parametrize("name", ["account-markup", "env-control", "env-latin1", "name-markup"])
def test_hostile_text_forges_and_hides_nothing(listed, name):
    (job,) = listed(recording(f"hostile-{name}.xml")).jobs().values()
    assert job.status.substate == "UserHold"
    assert job.effective.name == ('a<b>&"c' if name == "name-markup" else "job.sh")


def test_one_odd_record_hides_no_other(listed):
    listing = listed(written({}, {"Job_Id": "2.head.example.edu", "ctime": "noon"}, {"Job_Id": ""}))
    assert listing.parse("1").owner == "alice"
    assert len(listing.problems) == 1
    with pytest.raises(UnreadableOutput, match="job 2"):
        listing.parse("2")


@pytest.mark.parametrize("output", [recording("qstat-x.xml")[:9000], b"Job ID  Name\n", b"<Data>oops</Data>"])
def test_a_listing_that_is_not_whole_is_an_error(listed, output):
    with pytest.raises(UnreadableOutput, match="qstat"):
        listed(output)


def test_silence_is_an_empty_queue_only_if_qselect_agrees(listed, transport):
    transport.answer("qselect")
    assert not listed(b"").records
    transport.answer("qselect", stdout="1.head\n")
    with pytest.raises(UnreadableOutput):
        listed(b"")


def test_a_server_that_is_down_is_an_error(adapter, transport):
    transport.answer("qstat", **reply_to("server-down.jsonl", "qstat -x"))
    with pytest.raises(SchedulerError, match="Connection refused"):
        adapter.list_jobs(None)


def test_usage_does_not_change_a_running_jobs_record(listed, adapter):
    early, late = ({"job_state": "R", "resources_used": {"cput": cput, "mem": "2048kb"}} for cput in ("1", "01:00"))
    assert listed(written(early)).records == listed(written(late)).records
    used = adapter.usage(["1"])["1"]
    assert (used.cpu_time, used.peak_memory) == (60, 2 * MIB)


def test_nodes_that_differ_are_left_as_a_constraint(listed):
    job = listed(written({"Resource_List": {"nodes": "1:ppn=4+2:ppn=1", "file": "1gb"}})).parse("1")
    assert (job.cores, job.effective.nodes) == (6, None)
    assert job.other_constraints == {"nodes": "1:ppn=4+2:ppn=1", "file": "1gb"}


def test_nodes_queues_and_limits(adapter, transport):
    transport.answer("-B", stdout=recording("qstat-Bf.txt"))
    transport.answer("-Q", stdout=recording("qstat-Qf.txt"))
    transport.answer("pbsnodes", stdout=recording("pbsnodes-x.xml"))
    inventory = adapter.inventory(None)
    _, busy, down, idle, _ = inventory.nodes
    assert (busy.state, busy.cores, busy.cores_used, busy.features) == (NodeState.UP, 2, 2, ("bigmem",))
    assert (down.state, down.reason, down.memory) == (NodeState.DOWN, "disk swap", None)
    assert (idle.cores_used, idle.memory) == (0, 25273532416)
    short, route, private = inventory.queues
    assert (short.max_walltime, route.routes_to, private.users.allowed) == (4 * HOUR, ("test",), ("bob",))
    assert inventory.limits == (Limit(resource="submitted", per=Per.USER, value=2, queue="short"),)
    assert (inventory.reservations, inventory.schedules_memory) == ((), False)


def test_a_value_that_no_parser_foresaw_is_reported_as_unreadable(adapter, transport):
    transport.answer("qstat", stdout=written({"job_state": "R", "resources_used": {"mem": "=kb"}}))
    with pytest.raises(UnreadableOutput, match=r"Torque.*=kb"):
        adapter.usage(["1"])
