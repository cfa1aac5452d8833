"""What is particular to Slurm, on the real thing."""

import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest

from jobs.domain.actions import Action
from jobs.domain.causes import Cause
from jobs.domain.inventory import NodeState
from jobs.domain.request import Dependency
from jobs.domain.states import Flag, Phase, Source, State, Status
from jobs.domain.units import HOUR, MIB
from jobs.schedulers.contract import Target
from jobs.schedulers.errors import NotSent, Refused, SchedulerError
from jobs.schedulers.output import with_files
from tests.cluster import Cluster
from tests.schedulers.contract import an_hour_from_now, has_fields
from tests.schedulers.live import TICKER, Jobs
from tests.schedulers.slurm.conftest import live_site

pytestmark = pytest.mark.cluster

GREEDY = """python3 -c 'import time; kept = b"x" * (200 << 20); time.sleep(60)'"""


def recorded(jobs, job_id):
    return jobs.eventually("its end in accounting", lambda: jobs.history(job_id))[job_id]


def explained(jobs, job_id, cause):
    return jobs.wait(job_id, f"to show {cause}", lambda job: job.diagnosis and job.diagnosis.cause is cause)


@contextmanager
def stopped(cluster, daemon):
    cluster.run("root", "slurm-daemon", "stop", daemon)
    try:
        yield
    finally:
        cluster.run("root", "slurm-daemon", "start", daemon)


def test_each_failure_is_what_it_is_in_the_queue_and_in_accounting(jobs):
    greedy = [jobs.submit(script=f"{how} {GREEDY}", memory_per_node=50 * MIB) for how in ("exec", "srun")]
    killed = jobs.submit(script="kill -KILL $$")
    exit_137 = jobs.submit(script="exit 137")
    no_output = jobs.submit(script="true", stdout="/etc/not-mine.out")

    for job_id in greedy:
        explained(jobs, job_id, Cause.MEMORY_EXCEEDED)
        for job in (jobs.look(job_id), recorded(jobs, job_id)):
            assert (job.status.state, job.diagnosis.cause) == (State.FAILED, Cause.MEMORY_EXCEEDED)
            assert job.diagnosis.facts["usage"] > job.diagnosis.facts["limit"] == 50 * MIB
    for job in (jobs.ends(killed), recorded(jobs, killed)):
        assert (job.status.state, job.signal, job.diagnosis) == (State.FAILED, 9, None)
    assert jobs.ends(exit_137).exit_code == 137
    assert recorded(jobs, exit_137).exit_code in (137, None)
    assert jobs.ends(no_output).diagnosis.facts == {"path": "/etc/not-mine.out"}
    assert recorded(jobs, no_output).diagnosis.wording == "output_not_opened"


def test_a_timeout_and_a_node_failure_are_told_apart(jobs, cluster):
    late = jobs.submit(queue="long", walltime=600)
    unlucky = jobs.submit(candidate_machines=("small2",), rerunnable=False)
    for job_id in (late, unlucky):
        jobs.reaches(job_id, Phase.RUNNING)
    cluster.run("root", "scontrol", "update", f"JobId={late}", "EndTime=now+1")
    cluster.run("root", "scontrol", "update", "NodeName=small2", "State=DOWN", "Reason=test")
    cluster.run("root", "scontrol", "update", "NodeName=small2", "State=RESUME")
    for job_id, cause in ((unlucky, Cause.NODE_FAULT), (late, Cause.TIME_EXCEEDED)):
        for job in (jobs.ends(job_id), recorded(jobs, job_id)):
            assert (job.status.state, job.diagnosis.cause, job.exit_code) == (State.FAILED, cause, None)


def test_a_missing_working_directory_is_refused_wherever_it_is_named(jobs):
    for fields in (
        {"working_directory": "/no/such"},
        {"working_directory": None, "script": "#SBATCH -D /no/such\ntrue"},
    ):
        with pytest.raises(Refused, match="/no/such does not exist"):
            jobs.submit(**fields)


def test_an_admins_hold_and_suspension_are_not_the_owners_to_lift(jobs, site):
    job_id = jobs.submit()
    jobs.ticking()
    jobs.act(Action.SUSPEND, job_id, by=site.operator)
    assert jobs.reaches(job_id, Phase.SUSPENDED).status == Status(State.RUNNING, Flag.SYSTEM_SUSPEND, Source.ADMIN)
    assert jobs.adapter.act(Action.RESUME, [jobs.target(job_id)])[job_id].refused
    jobs.act(Action.RESUME, job_id, by=site.operator)
    jobs.ticking()

    jobs.act(Action.STOP_AND_HOLD, job_id, by=site.operator)
    assert jobs.reaches(job_id, Phase.HELD).status == Status(State.PENDING, Flag.SYSTEM_HOLD, Source.ADMIN)
    assert jobs.adapter.act(Action.RELEASE, [jobs.target(job_id)])[job_id].words == "Access/permission denied"


def test_nobody_resumes_a_preempted_job(jobs, site):
    victim = jobs.submit(candidate_machines=("small1",), cpus_per_task=4)
    jobs.ticking()
    urgent = jobs.submit(queue="urgent", candidate_machines=("small1",), cpus_per_task=4, script="sleep 600")
    preempted = Status(State.RUNNING, Flag.SYSTEM_SUSPEND, Source.PREEMPTION)
    assert jobs.reaches(victim, Phase.SUSPENDED).status == preempted
    assert site.operator.act(Action.RESUME, [jobs.target(victim)], as_operator=True)[victim].refused
    assert jobs.look(victim).status == preempted
    jobs.act(Action.CANCEL, urgent)
    jobs.reaches(victim, Phase.RUNNING)


def test_suspending_stops_sruns_tasks_too_and_an_arrays_waiting_tasks_do_not_block_it(jobs):
    jobs.write("ticker", TICKER, executable=True)
    array = jobs.submit(script="srun ./ticker", array="1-3%1")
    jobs.ticking()
    task = f"{array}_1"
    assert jobs.eventually("its usage", lambda: jobs.adapter.usage([task]))[task].peak_memory
    jobs.act(Action.SUSPEND, array)
    jobs.still()
    jobs.act(Action.RESUME, array)
    jobs.ticking()


def test_odd_names_come_back_whole(jobs, cluster):
    names = {b"a|b": "a|b", b"two\nlines": "two\nlines", b'it\'s "so"': 'it\'s "so"', b"caf\xe9": "caf\ufffd"}
    ids = [cluster.run("alice", "sbatch", "--parsable", "-H", "--wrap=true", "-J", n).stdout.strip() for n in names]
    listed = jobs.listed(*ids)
    assert [listed[job_id].effective.name for job_id in ids] == list(names.values())
    jobs.adapter.act(Action.CANCEL, [Target(job_id, listed[job_id].status) for job_id in ids])
    assert [recorded(jobs, job_id).effective.name for job_id in ids][:2] == ["a|b", "two\nlines"]


def test_percent_signs_in_paths_stay_as_typed(jobs):
    jobs.write("50%j/made", "")
    directory = jobs.path("50%j")
    named = jobs.submit(script='echo "$SLURM_SUBMIT_DIR"', working_directory=directory, stdout="out-%j")
    plain = jobs.submit(script='echo "$SLURM_SUBMIT_DIR"', working_directory=directory)
    assert jobs.ends(named).effective.stdout == f"{directory}/out-%j"
    assert jobs.ends(plain).effective.stdout == f"{directory}/slurm-{plain}.out"
    assert jobs.read("50%j/out-%j") == jobs.read(f"50%j/slurm-{plain}.out") == f"{directory}\n"


def test_each_component_of_a_heterogeneous_job_is_a_job_with_one_id_for_life(jobs):
    script = "#!/bin/sh\n#SBATCH -p short\n#SBATCH hetjob\n#SBATCH -p long -c 2\ntrue"
    leader = jobs.submit(script=script, hold=True)
    second = str(int(leader) + 1)
    assert jobs.adapter.find_submission(jobs.tags[leader], jobs.began, jobs.user) == leader
    assert [jobs.look(job_id).effective.queue for job_id in (leader, second)] == ["short", "long"]
    assert jobs.look(second).other_constraints["HetJobID"] == leader
    jobs.act(Action.RELEASE, leader)
    assert [recorded(jobs, job_id).status.state for job_id in (leader, second)] == [State.FINISHED] * 2


def test_a_requeued_job_ends_once_with_its_first_submit_time(jobs):
    job_id = jobs.submit()
    first = jobs.reaches(job_id, Phase.RUNNING)
    jobs.ticking()
    jobs.act(Action.REQUEUE, job_id)
    again = explained(jobs, job_id, Cause.BEGIN_TIME)
    assert (again.restarts, again.submitted_at, again.diagnosis.wording) == (1, None, "requeue_pause")
    jobs.write("gate")
    assert not jobs.adapter.change(jobs.target(job_id), again.effective, {"start_after": None}).refused
    ended = recorded(jobs, job_id)
    assert (ended.status.state, ended.restarts, ended.submitted_at) == (State.FINISHED, 1, first.submitted_at)


def test_a_task_that_an_admin_held_is_not_hidden_in_its_array(jobs, cluster):
    array = jobs.submit(array="1-5", start_after=an_hour_from_now())
    explained(jobs, array, Cause.BEGIN_TIME)
    cluster.run("portal", "scontrol", "hold", f"{array}_4")
    listed = jobs.listed(array)
    assert [(group.tasks, group.status.phase) for group in listed[array].groups] == [("1-3,5", Phase.WAITING)]
    assert listed[f"{array}_4"].status.source is Source.ADMIN


def test_every_field_is_read_back_and_wins_over_the_script(jobs):
    parent = jobs.submit(hold=True)
    fields = {
        "name": "all fields",
        "queue": "gpu",
        "account": "physics",
        "qos": "long",
        "nodes": 1,
        "tasks": 1,
        "cpus_per_task": 2,
        "memory_per_cpu": 300 * MIB,
        "disk": 10 * MIB,
        "gpus": 2,
        "gpu_type": "a100",
        "walltime": HOUR,
        "features": ("amd",),
        "candidate_machines": ("gpu1",),
        "exclusive": True,
        "rerunnable": False,
        "stdin": jobs.path("in"),
        "stdout": jobs.path("out"),
        "stderr": jobs.path("err"),
        "depends_on": (Dependency(parent),),
    }
    script = "#SBATCH -p short -t 5 --mem=1G --gres=gpu:1 --comment=kept\ntrue"
    job = has_fields(jobs, jobs.submit(script=script, args=("wrapped",), hold=True, **fields), fields)
    assert (job.comment, job.other_constraints, job.effective.command) == ("kept", {}, None)


def test_a_node_count_that_was_asked_for_is_told_from_slurms_estimate(jobs):
    asked, estimated = (jobs.look(jobs.submit(hold=True, tasks=8, nodes=nodes)) for nodes in (2, None))
    assert (asked.effective.nodes, asked.other_constraints) == (2, {})
    assert (estimated.effective.nodes, estimated.effective.tasks) == (None, 8)


def test_every_changeable_field_is_changed(jobs):
    parent = jobs.submit(hold=True)
    job_id = jobs.submit(hold=True, cpus_per_task=64, features=("intel",))
    job = jobs.look(job_id)
    for changes in (
        {"cpus_per_task": 2, "name": "a=b c", "stdout": jobs.path("100%")},
        {"tasks": 2, "nodes": 2, "memory_per_cpu": 200 * MIB, "disk": MIB},
        {"tasks": 1, "nodes": 1, "memory_per_node": 300 * MIB, "memory_per_cpu": None, "disk": None},
        {"depends_on": (Dependency(parent),), "features": ()},
        {"depends_on": (), "start_after": an_hour_from_now()},
        {"queue": "long", "qos": "long", "walltime": 5 * HOUR, "account": "biology", "start_after": None},
    ):
        assert not jobs.adapter.change(jobs.target(job_id), job.effective, changes).refused
        job = has_fields(jobs, job_id, changes)
    assert jobs.adapter.change(jobs.target(job_id), job.effective, {"queue": "nope"}).words.startswith("Invalid part")
    jobs.act(Action.RELEASE, job_id)
    assert jobs.reaches(job_id, Phase.RUNNING).cores == 2


def test_a_limits_reason_leads_to_its_numbers_in_the_inventory(jobs):
    jobs.reaches(jobs.submit(account="biology", queue="long", cpus_per_task=5, walltime=600), Phase.RUNNING)
    job_id = jobs.submit(account="biology", queue="long", cpus_per_task=2, walltime=600)
    facts = explained(jobs, job_id, Cause.GROUP_LIMIT).diagnosis.facts
    inventory = jobs.adapter.inventory("alice")
    (limit,) = [
        limit
        for limit in inventory.limits
        if (limit.resource, limit.per) == (facts["resource"], facts["per"]) and getattr(limit, facts["set_by"])
    ]
    assert (limit.account, limit.value, limit.used) == ("biology", 6, 5)
    assert {node.name: node.state for node in inventory.nodes}["drained1"] is NodeState.DRAINING
    outlook = jobs.adapter.outlooks("alice")[job_id]
    assert outlook.place == 1
    assert outlook.factors["fairshare"] > 0


def test_a_stopped_daemon_is_an_error_and_never_an_empty_answer(jobs, cluster):
    job_id = jobs.submit(hold=True)
    target, members = jobs.target(job_id), jobs.adapter.inventory("alice").memberships
    with stopped(cluster, "slurmdbd"):
        with pytest.raises(SchedulerError, match="Connection refused"):
            jobs.history(job_id)
        assert jobs.adapter.describe().capabilities.has_history
        assert [m.qos for m in jobs.adapter.inventory("alice").memberships] == [m.qos for m in members]

    calls = (
        lambda: jobs.adapter.list_jobs("alice"),
        lambda: jobs.adapter.act(Action.RELEASE, [target]),
        lambda: jobs.adapter.submit(jobs.request(), secrets.token_hex(16)),
    )
    # Each takes nine seconds to give up.
    with stopped(cluster, "slurmctld"), ThreadPoolExecutor() as pool:
        errors = [future.exception() for future in [pool.submit(call) for call in calls]]
        assert jobs.adapter.detect()
    assert [type(error) for error in errors] == [SchedulerError, SchedulerError, NotSent]
    assert jobs.look(job_id).status.held


def test_without_accounting_the_queue_still_tells_how_jobs_end():
    with Cluster(f"slurm-bare-{os.getpid()}", "slurm", "no-accounting") as cluster:
        jobs = Jobs(replace(live_site(cluster), operator=None))
        assert not jobs.capabilities.has_history
        inventory = jobs.adapter.inventory("alice")
        assert (len(inventory.nodes), inventory.limits, inventory.memberships) == (6, (), ())
        greedy = jobs.submit(script=f"exec {GREEDY}", memory_per_node=50 * MIB)
        failing = jobs.submit(script="exit 3")
        assert explained(jobs, greedy, Cause.MEMORY_EXCEEDED).diagnosis.facts["limit"] == 50 * MIB
        assert jobs.ends(failing).exit_code == 3
        assert jobs.adapter.find_submission(jobs.tags[failing], jobs.began, "alice") == failing
        assert jobs.adapter.find_submission(secrets.token_hex(16), jobs.began, "alice") is None


def test_a_script_gets_its_own_count_of_nodes_from_among_the_candidates(jobs):
    candidates = ("small1", "small2", "drained1")
    job = jobs.ends(jobs.submit(script="#SBATCH -N 2\ntrue", candidate_machines=candidates))
    assert (job.status.state, job.effective.nodes) == (State.FINISHED, 2)


def test_the_files_of_tasks_that_were_never_listed_follow_from_their_arrays_pattern(jobs):
    script = "#!/bin/sh\n#SBATCH -J 7 -o %3x-%j-%3a.log\necho $SLURM_ARRAY_TASK_ID\n"
    array_id = jobs.submit(script=script, array="1-2", hold=True)
    patterns = jobs.listed(array_id)[array_id].file_patterns
    jobs.act(Action.RELEASE, array_id)
    for record in jobs.eventually("two ends", lambda: jobs.history(array_id), lambda ends: len(ends) == 2).values():
        path = with_files(type(jobs.adapter), record, patterns).effective.stdout
        assert int(jobs.transport.read_file(path, limit=100)) == record.task_id
