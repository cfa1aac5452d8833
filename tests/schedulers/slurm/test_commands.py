"""Command lines. The replies here were written for these tests, in the words of Slurm 24.11."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from jobs.domain.actions import Action
from jobs.domain.request import Condition, Dependency, InvalidRequest, JobRequest
from jobs.domain.states import State, Status
from jobs.domain.units import MIB
from jobs.schedulers.contract import Reply, Target
from jobs.schedulers.errors import NotSent, Refused, SchedulerError, TimedOut
from jobs.schedulers.slurm.adapter import SlurmAdapter
from jobs.schedulers.slurm.submit import settings
from tests.schedulers.slurm.recorded import calls, recorded_adapter

TAG = "ab" * 16
STAGED = f"/tmp/whyqueued-{TAG}.x1y2"


def submitting(version="24.11", **reply):
    adapter = recorded_adapter(version)
    adapter.transport.answer(TAG, stdout=f"{STAGED}\n")
    adapter.transport.answer("rm")
    adapter.transport.answer("sbatch", **(reply or {"stdout": "501\n"}))
    return adapter


def sent(**fields):
    """sbatch's options and script."""
    adapter = submitting()
    adapter.submit(JobRequest(**{"script": "true", **fields}), TAG)
    (argv,) = calls(adapter, "sbatch")
    (script,) = [call.input.decode() for call in adapter.transport.calls if call.input]
    return argv[argv.index("sbatch") + 1 :], script


def targets(*ids):
    return [Target(native_id, Status(State.PENDING)) for native_id in ids]


def acting(version="24.11", **reply):
    adapter = recorded_adapter(version)
    for program in ("scontrol", "scancel"):
        adapter.transport.answer(program, **reply)
    return adapter


def commands(adapter):
    return [" ".join(call.argv) for call in adapter.transport.calls if call.argv[0] in ("scontrol", "scancel")]


def test_a_plain_script_goes_as_it_is_with_a_login_environment():
    options = ["--parsable", "--export-file=/dev/null", "--get-user-env", "--chdir=/home/alice", f"{STAGED}/job"]
    assert sent(script="#SBATCH -t 5\r\ntrue") == (options, "#!/bin/bash\n#SBATCH -t 5\ntrue\n")


def test_values_are_rounded_up_and_stay_text():
    options, _ = sent(
        name="-h",
        walltime=61,
        memory_per_node=MIB + 1,
        working_directory="run",
        stdout="50%j",
        depends_on=(Dependency("7_1"), Dependency("8", Condition.END)),
        start_after=datetime(2030, 1, 1, 12, tzinfo=timezone(timedelta(hours=2))),
        candidate_machines=("a", "b"),
        native=("--mail-type END", "-t 9"),
    )
    assert options[:2] == ["--mail-type=END", "-t9"]
    assert {
        "--job-name=-h",
        "--time=2",
        "--mem=2",
        "--chdir=/home/alice/run",
        "--output=/home/alice/run/50%%j",
        "--dependency=afterok:7_1,afterany:8",
        "--begin=2030-01-01T10:00:00",
        "--nodelist=a,b",
        "--nodes=1-1",
    } <= set(options)


def test_a_wrapped_script_keeps_its_directives_but_not_those_that_clash():
    script = "#SBATCH --mem 4G -t 5\n#SBATCH --gres=gpu:2\n#SBATCH --mem-bind=local\ntrue"
    _, wrapped = sent(script=script, memory_per_cpu=MIB, gpus=1, cpu_time_limit=30)
    assert wrapped.startswith("#!/bin/sh\n#SBATCH -t 5\n#SBATCH\n#SBATCH --mem-bind=local\nulimit -S -t 30\n")


@pytest.mark.parametrize(
    "fields",
    [
        *({"native": (item,)} for item in ("--wrap=id", "--wra id", "-HW", "-M other", "other.sh", "-p a b", "'")),
        {"script": "#SBATCH --wait\ntrue"},
        {"stdout": "a\\b"},
        {"features": ("a|b",)},
        {"candidate_machines": ("/etc/hosts",)},
        {"candidate_machines": ("a",), "nodes": 2},
        {"gpu_type": "a,b", "gpus": 1},
        {"depends_on": (Dependency("1+5"),)},
    ],
)
def test_what_slurm_would_misread_is_refused_by_name(fields):
    with pytest.raises(InvalidRequest) as refusal:
        SlurmAdapter.check_request(JobRequest(**{"script": "true", **fields}))
    assert refusal.value.field == next(iter(fields))


def test_an_old_slurm_is_not_asked_to_choose_among_machines():
    with pytest.raises(Refused, match="cannot choose"):
        submitting("22.05").submit(JobRequest(script="true", candidate_machines=("a", "b")), TAG)


@pytest.mark.parametrize("reply", ["501\n", "501;north\n", "Submitted batch job 501 on cluster north\n", "42\n501\n"])
def test_the_id_is_found_in_the_reply(reply):
    assert submitting(stdout=f"Quota: 97 of 100\n{reply}").submit(JobRequest(command="id"), TAG) == "501"


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ({"stderr": "sbatch: error: Batch job submission failed: Invalid qos", "returncode": 1}, Refused),
        ({"stderr": "sbatch: error: Invalid --time specification", "returncode": 255}, Refused),
        ({"stderr": "sbatch: error: Unable to contact slurm controller (connect failure)", "returncode": 1}, NotSent),
        ({"stderr": "sbatch: error: Socket timed out on send/recv operation", "returncode": 1}, SchedulerError),
        ({"returncode": -9}, SchedulerError),
        ({"stdout": "thanks"}, SchedulerError),
        ({"raises": TimedOut("No answer.")}, TimedOut),
    ],
)
def test_only_a_clear_no_means_that_there_is_no_job(reply, error):
    adapter = submitting(**reply)
    with pytest.raises(SchedulerError) as raised:
        adapter.submit(JobRequest(command="id"), TAG)
    assert raised.type is error
    assert calls(adapter, "rm") == [["rm", "-r", "--", STAGED]]


# In the recording 10 and 11_1 run, 21 is stopped by its owner, 22 is suspended by an admin, and 1 has ended.
@pytest.mark.parametrize(
    ("action", "as_operator", "ids", "expected"),
    [
        (Action.HOLD, False, "12 11", ["scontrol uhold 12,11"]),
        (Action.HOLD, True, "12", ["scontrol hold 12"]),
        (Action.RELEASE, False, "12", ["scontrol release 12"]),
        (Action.CANCEL, False, "12 11", ["scancel --verbose 12 11"]),
        (Action.REQUEUE, False, "1 11", ["scontrol requeue 11_1"]),
        (Action.STOP_AND_HOLD, False, "10", ["scontrol requeuehold 10"]),
        (Action.STOP_AND_HOLD, True, "10", ["scontrol hold 10", "scontrol requeue 10"]),
        (Action.SUSPEND, True, "10", ["scontrol suspend 10"]),
        (Action.SUSPEND, False, "10 12 22", [f"scancel --signal=STOP{o} --verbose 10" for o in ("", " --full")]),
        (Action.RESUME, False, "21 22", [f"scancel --signal=CONT{o} --verbose 21" for o in (" --full", "")]),
        (Action.RESUME, True, "22", ["scontrol resume 22"]),
    ],
)
def test_actions(action, as_operator, ids, expected):
    adapter = acting()
    adapter.act(action, targets(*ids.split()), as_operator=as_operator)
    assert commands(adapter) == expected


def test_an_old_scancel_that_keeps_retrying_still_gets_to_send_both_signals():
    adapter = acting("22.05", raises=TimedOut("No answer."))
    assert adapter.act(Action.SUSPEND, targets("11")) == {}
    assert len(commands(adapter)) == 2


def test_each_refusal_goes_to_its_own_job():
    said = (
        "Invalid user id for job 2\n3_1-2: Job has already finished\n3_3-5: No error\n"
        "4_1: Access/permission denied\nslurm_suspend error: No error"
    )
    assert acting(stderr=said, returncode=1).act(Action.RELEASE, targets("1", "2", "3", "4", "--all")) == {
        "2": Reply(True, "Invalid user id"),
        "4": Reply(True, "Access/permission denied"),
        "--all": Reply(True, "Invalid job id specified"),
    }


@pytest.mark.parametrize("said", ["Unexpected message received for job 1", ""])
def test_an_action_with_no_clear_answer_is_not_a_refusal(said):
    with pytest.raises(SchedulerError):
        acting(stderr=said, returncode=1).act(Action.HOLD, targets("1"))


def test_a_thousand_jobs_take_two_calls():
    adapter = acting()
    adapter.act(Action.RELEASE, targets(*map(str, range(1000))))
    assert len(commands(adapter)) == 2


def test_a_move_and_its_qos_go_in_one_call():
    adapter = acting()
    changes = {"queue": "long", "qos": "long", "memory_per_node": 2048 * MIB, "memory_per_cpu": None, "depends_on": ()}
    assert adapter.change(*targets("12"), JobRequest(), changes) == Reply()
    assert commands(adapter) == ["scontrol update JobId=12 Partition=long QOS=long MinMemoryNode=2048 Dependency="]


@pytest.mark.parametrize("changes", [{"walltime": None}, {"gpus": 2}, {"features": ("a|b",)}])
def test_a_change_that_slurm_cannot_make_is_not_sent(changes):
    adapter = acting()
    assert adapter.change(*targets("12"), JobRequest(), changes).refused
    assert commands(adapter) == []


def test_the_equivalent_command_is_the_owners():
    assert SlurmAdapter.equivalent_command(Action.HOLD, *targets("12")) == "scontrol uhold 12"
    assert SlurmAdapter.equivalent_command(Action.CHANGE, *targets("12")) is None


def test_a_resource_whose_name_only_begins_with_gpu_stays_in_the_script():
    _, script = sent(script="#SBATCH --gres=gpumem:20g\ntrue", gpus=1)
    assert "#SBATCH --gres=gpumem:20g\n" in script


@pytest.mark.parametrize(
    ("fields", "nodes"),
    [
        ({"script": "#SBATCH -N 2\ntrue"}, "2-2"),
        ({"script": "#SBATCH --nodes=2-8\ntrue"}, "2-3"),
        ({"script": "#SBATCH -N1\ntrue", "native": ("--nodes 2",)}, "2-2"),
        ({"script": "#SBATCH -n 64\ntrue"}, "1-3"),
        ({"script": "#SBATCH -n 64\ntrue", "tasks": 2}, "1-2"),
        ({"script": "#SBATCH -t 5\n#SBATCH hetjob\n#SBATCH -N 2\ntrue"}, "1-1"),
    ],
)
def test_candidate_machines_keep_the_size_that_the_script_asks_for(fields, nodes):
    options, _ = sent(candidate_machines=("a", "b", "c"), **fields)
    assert options[-2] == f"--nodes={nodes}"


def test_a_script_may_not_ask_for_more_nodes_than_there_are_candidates():
    with pytest.raises(InvalidRequest, match="2 nodes need"):
        SlurmAdapter.check_request(JobRequest(script="#SBATCH -N 2\ntrue", candidate_machines=("a",)))


@pytest.mark.parametrize(
    ("directive", "option"),
    [("--gres=gpu:a100:1", "a100:2"), ("-G 2080ti:1", "2080ti:2"), ("--gres=gpu:1", "2"), ("--gpus-per-node=4", "2")],
)
def test_a_count_of_gpus_keeps_the_type_that_the_script_names(directive, option):
    options, _ = sent(script=f"#SBATCH {directive}\ntrue", gpus=2)
    assert f"--gpus={option}" in options


@pytest.mark.parametrize("start", [None, datetime(2020, 1, 1, tzinfo=UTC)])
def test_a_job_that_is_to_start_now_never_starts_in_the_second_of_its_requeue(start):
    assert settings(JobRequest(), {"start_after": start}) == ["StartTime=now+2"]
