"""Verdicts against what an idle Slurm does with the same requests. Its dry run is wrong both ways, so they are run."""

import os
import random
import shlex
import time
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import pytest

from jobs.domain.info import JobInfo
from jobs.domain.inventory import NodeState
from jobs.domain.request import JobRequest
from jobs.domain.units import DAY, HOUR, MIB, MINUTE
from jobs.explain.cluster_view import ClusterView
from jobs.explain.defaults import default_diagnosis
from jobs.explain.fit import FitVerdict, fit
from jobs.explain.fixes import plan_fixes
from jobs.explain.preview import as_submitted
from jobs.explain.real_cause import real_cause
from jobs.schedulers.contract import Target
from jobs.schedulers.slurm import submit
from jobs.schedulers.slurm.adapter import SlurmAdapter
from jobs.schedulers.transports.prefix import PrefixTransport
from tests.cluster import Cluster

pytestmark = pytest.mark.cluster

SEED = int(os.environ.get("WHYQUEUED_TEST_SEED", "4"))
QUIET = 5  # seconds, which is two rounds of backfilling
ONE_ROUND = 1.5  # seconds, for the main scheduler
FIXED_JOBS = 40
DEBUG_JOBS = 5  # as many as QoS debug lets one user submit


def random_request(draw):
    def sometimes(chance, *values):
        return draw.choice(values) if draw.random() < chance else None

    nodes = sometimes(0.3, 1, 1, 2, 2, 3, 4, 5)
    tasks = sometimes(0.4, 1, 2, 3, 4, 5, 8, 9, 16, 17)
    gpus = sometimes(0.12, 1, 2, 3)
    memory = draw.choice(("memory_per_node", "memory_per_cpu"))
    megabytes = sometimes(0.45, 100, 500, 1000, 1001, 2000, 4000, 4001, 32_000, 32_001, 64_000, 64_001)
    machines = sometimes(0.1, ("small1",), ("small1", "small2"), ("big1",), ("gpu1",)) or ()
    return JobRequest(
        queue=sometimes(0.9, "gpu", "gpu", "long") if gpus else sometimes(0.9, "short", "long", "gpu", "short,long"),
        account=sometimes(0.2, "physics", "biology"),
        qos=sometimes(0.25, "normal", "long", "long", "strict", "debug"),
        nodes=nodes,
        tasks=tasks and max(tasks, nodes or 1),
        cpus_per_task=sometimes(0.35, 1, 2, 2, 3, 4, 5, 8, 9, 16, 17),
        gpus=gpus,
        gpu_type=gpus and sometimes(0.4, "a100", "a100", "v100"),
        walltime=sometimes(0.7, MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 4 * HOUR, 5 * HOUR, DAY, 7 * DAY, 8 * DAY),
        features=sometimes(0.15, ("intel",), ("amd",), ("amd", "bigmem"), ("old",), ("intel", "amd")) or (),
        candidate_machines=machines if len(machines) >= (nodes or 1) else (),
        exclusive=sometimes(0.08, True),
        **{memory: megabytes and megabytes * MIB},
    )


def random_requests(count):
    draw = random.Random(SEED)
    requests = [random_request(draw) for _ in range(count)]
    # One more would be refused for the others' sake, which says nothing of the request itself.
    for index in [index for index, request in enumerate(requests) if request.qos == "debug"][DEBUG_JOBS:]:
        requests[index] = replace(requests[index], qos=None)
    return requests


@pytest.fixture(scope="module")
def cluster():
    with Cluster(f"verdicts-{os.getpid()}", "slurm") as running:
        running.run("root", "slurmd", "-N", "down1")
        running.run("root", "scontrol", "update", "NodeName=drained1,down1", "State=RESUME")
        yield running


@pytest.fixture(scope="module")
def adapter(cluster):
    return SlurmAdapter(PrefixTransport(cluster.prefix("alice")))


@pytest.fixture(scope="module")
def view(adapter):
    deadline = time.monotonic() + 60
    while any(node.state is not NodeState.UP for node in adapter.inventory("alice").nodes):
        assert time.monotonic() < deadline, "a node did not come into service"
        time.sleep(0.5)
    return ClusterView(adapter.inventory("alice"), int(time.time()))


def as_alice(cluster, commands):
    """A login shell would print a greeting too."""
    return cluster.run("alice", "sh", input=f". /etc/profile.d/slurm.sh\n{commands}").stdout


def submit_held(cluster, requests):
    """The id of each, or None if sbatch refuses it. One shell sends them all, with the adapter's options."""
    lines = []
    for request in requests:
        options = [option for option in submit.options(request, "/tmp") if option != "--get-user-env"]
        lines.append(shlex.join(["sbatch", *options, "--hold", "--output=/dev/null", "--wrap=:"]) + " || echo refused")
    answers = as_alice(cluster, "\n".join(lines)).split()
    assert len(answers) == len(requests)
    return [None if answer == "refused" else answer for answer in answers]


def release(cluster, job_ids):
    # scontrol releases a job that is over its partition's limits, and then reports a failure.
    ids = ",".join(job_ids)
    reasons = as_alice(cluster, f"scontrol release {ids}; squeue --noheader --jobs={ids} --format=%r")
    assert "JobHeldUser" not in reasons  # Slurm itself may hold one that it cannot place


def those_that_run(cluster):
    """Waits until the cluster has been idle for a while with the rest still waiting."""
    before, quiet = None, 0
    deadline = time.monotonic() + 240
    while time.monotonic() < deadline:
        listing = as_alice(cluster, "squeue --noheader --states=all --format='%i %T'")
        states = dict(line.split() for line in listing.splitlines())
        if states != before or not set(states.values()) <= {"PENDING", "COMPLETED"}:
            before, quiet = states, 0
        elif (quiet := quiet + 0.5) > QUIET:  # not by the clock, which runs on while the machine stalls
            return {job_id for job_id, state in states.items() if state == "COMPLETED"}
        time.sleep(0.5)
    pytest.fail(f"the queue did not settle: {Counter(states.values())}")


def starts(cluster, job_id):
    """It returns once the job has ended, or has been given a reason to wait or been passed over."""
    began = time.monotonic()
    while time.monotonic() < began + 60:
        state, reason, *_ = as_alice(cluster, f"squeue -h --states=all --jobs={job_id} --format='%T %r'").split()
        if state == "COMPLETED":
            return True
        if state == "PENDING" and (reason != "None" or time.monotonic() > began + ONE_ROUND):
            return False
        time.sleep(0.1)
    pytest.fail(f"job {job_id} did not end")


def those_that_run_alone(cluster):
    """Backfilling may keep idle nodes for a job that never starts, so each job that is still in line gets a turn."""
    waiting = dict(line.split(maxsplit=1) for line in as_alice(cluster, "squeue -h --format='%i %r'").splitlines())
    in_line = [job_id for job_id, reason in waiting.items() if reason.startswith(("Priority", "Resources", "Nodes"))]
    as_alice(cluster, "".join(f"scontrol uhold {job_id}\n" for job_id in in_line) + "true")
    ran = set()
    for job_id in in_line:
        release(cluster, [job_id])
        if starts(cluster, job_id):
            ran.add(job_id)
        else:
            as_alice(cluster, f"scontrol uhold {job_id}; true")
    if in_line:
        release(cluster, in_line)
    return ran


class Trial(NamedTuple):
    request: JobRequest
    job: JobInfo | None  # as Slurm listed it before it started; None if sbatch refused it
    ran: bool


@pytest.fixture(scope="module")
def trials(cluster, adapter, view):
    requests = random_requests(200)
    job_ids = submit_held(cluster, requests)
    queued = adapter.list_jobs("alice").jobs()
    release(cluster, filter(None, job_ids))
    ran = those_that_run(cluster) | those_that_run_alone(cluster)
    return [Trial(request, queued.get(i), i in ran) for request, i in zip(requests, job_ids, strict=True)]


@pytest.mark.parametrize("judged", ["on the form", "in the queue"])
def test_never_is_said_of_no_job_that_runs_and_of_nearly_all_that_do_not(view, trials, judged):
    def never(trial):
        job = trial.job if judged == "in the queue" else None
        return fit(view, job or as_submitted(view, trial.request, "alice")).verdict is FitVerdict.NEVER

    runnable = [trial for trial in trials if trial.ran]
    impossible = [trial for trial in trials if not trial.ran]
    wrong = [trial.request.given() for trial in runnable if never(trial)]
    missed = [trial.request.given() for trial in impossible if not never(trial)]
    print(f"{judged}: ruled out {len(wrong)} of {len(runnable)} that ran; missed {len(missed)} of {len(impossible)}")
    assert min(len(runnable), len(impossible)) >= 60
    assert wrong == []
    assert len(missed) <= 0.05 * len(impossible), missed


def test_the_first_fix_makes_an_impossible_job_run(cluster, adapter, view, trials):
    left = adapter.list_jobs("alice").jobs()
    fixed = {}
    waiting = [left[trial.job.native_id] for trial in trials if trial.job and not trial.ran]
    # Slurm alone knows what to make of a list of machines that a job must have.
    for job in [job for job in waiting if "ReqNodes" not in job.other_constraints][:FIXED_JOBS]:
        diagnosis = real_cause(view, job, job.diagnosis or default_diagnosis(job.status, job.reason))
        fix = next(iter(plan_fixes(view, "slurm", job, diagnosis, adapter.capabilities)), None)
        if fix and fix.changes and not fix.resubmit:
            reply = adapter.change(Target(job.native_id, job.status), job.effective, fix.changes)
            fixed[job.native_id] = (job.effective.given(), job.other_constraints, fix.label, fix.warning, reply.words)
    ran = those_that_run(cluster)
    left = adapter.list_jobs("alice").jobs()
    stuck = [(*fixed[job_id], left[job_id].reason.text) for job_id in fixed if job_id not in ran]
    assert len(fixed) >= 30
    # Now and then Slurm sets aside a job that fits, as BadConstraints, when many start at once.
    assert len(stuck) <= 0.1 * len(fixed), stuck


def test_more_tasks_than_cores_is_not_impossible_when_they_share_them(cluster, adapter, view):
    (job_id,) = submit_held(cluster, [JobRequest(nodes=1, tasks=40, native=("--overcommit",))])
    assert fit(view, adapter.list_jobs("alice").parse(job_id)).verdict is not FitVerdict.NEVER


@pytest.mark.parametrize("option", ["--constraint=[intel*1&old*1]", "--sockets-per-node=2", "--licenses=matlab:1"])
def test_a_constraint_that_is_not_understood_gives_cannot_tell(cluster, adapter, view, option):
    (job_id,) = submit_held(cluster, [JobRequest(nodes=2, native=(option,))])
    assert fit(view, adapter.list_jobs("alice").parse(job_id)).verdict is FitVerdict.CANNOT_TELL
