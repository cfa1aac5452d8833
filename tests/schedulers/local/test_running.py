"""Limits, signals and what a job finds around it."""

import shlex
import signal
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from jobs.domain.actions import Action, Actor, Subject, allowed_actions
from jobs.domain.causes import Cause
from jobs.domain.states import Phase, Source, State
from jobs.domain.units import MIB
from jobs.schedulers.local.store import Store
from tests.schedulers.local.watching import change, finishes, is_gone, reported_process, said


def python(code):
    return shlex.join([sys.executable, "-c", code])


def sleeper(name, before=""):
    return python(f"import os, time; {before}; print(os.getpid(), file=open({name!r}, 'w')); time.sleep(300)")


# A plain child, a child in a session of its own with no variables, and a daemon whose parent has gone.
FAMILY = f"""
{sleeper("child", "pass")} &
env -i {sleeper("leader", "os.setsid()")} &
{sleeper("daemon", "os.fork() and os._exit(0); os.setsid(); os.fork() and os._exit(0)")}
"""
HOG = python("import os, time\nballast = b'x' * 40 * 2**20\nwhile not os.path.exists('gate'): time.sleep(0.1)")


def family(jobs):
    return [reported_process(jobs, name) for name in ("child", "leader", "daemon")]


def test_suspend_and_cancel_reach_every_process(jobs):
    job_id = jobs.submit(script=f"{FAMILY}\nwait")
    processes = family(jobs)

    def stopped():
        return {process.status() == psutil.STATUS_STOPPED for process in processes}

    jobs.act(Action.SUSPEND, job_id)
    jobs.eventually("all to stop", lambda: stopped() == {True})
    jobs.act(Action.RESUME, job_id)
    jobs.eventually("all to go on", lambda: stopped() == {False})
    jobs.act(Action.SUSPEND, job_id)
    jobs.act(Action.CANCEL, job_id)
    job = jobs.ends(job_id)
    assert (job.status.state, job.signal) == (State.CANCELLED, signal.SIGTERM)
    assert all(map(is_gone, processes))


def test_what_a_job_leaves_running_ends_with_it(jobs):
    job_id = jobs.submit(script=f"{FAMILY}\nwhile [ ! -e gate ]; do sleep 0.1; done; sleep 1")
    processes = family(jobs)
    jobs.write("gate")
    finishes(jobs, job_id)
    assert all(map(is_gone, processes))


def test_a_cancelled_job_may_clean_up_and_is_not_finished_for_exiting_with_0(jobs):
    job_id = jobs.submit(script="trap 'sleep 0.5; echo saved >saved; exit 0' TERM; echo $$ >pid; sleep 300 & wait")
    reported_process(jobs, "pid")
    jobs.act(Action.CANCEL, job_id)
    assert jobs.ends(job_id).status.state is State.CANCELLED
    assert jobs.read("saved") == "saved\n"


def test_a_job_that_ignores_sigterm_is_killed_and_a_cancel_overrides_its_requeue(jobs):
    job_id = jobs.submit(script="trap '' TERM; echo $$ >pid; sleep 300")
    reported_process(jobs, "pid")
    jobs.act(Action.REQUEUE, job_id)
    jobs.act(Action.CANCEL, job_id)
    job = jobs.ends(job_id)
    assert (job.status.state, job.signal, job.restarts) == (State.CANCELLED, signal.SIGKILL, 0)


def test_a_job_over_its_memory_is_held_and_its_owner_raises_and_releases_it(jobs):
    # Neither process is over the limit alone.
    job_id = jobs.submit(script=f"echo run; {HOG} & {HOG}; wait", memory_per_node=80 * MIB)
    job = jobs.reaches(job_id, Phase.HELD)
    assert (job.status.source, job.diagnosis.cause, job.restarts) == (Source.JOB_ERROR, Cause.MEMORY_EXCEEDED, 1)
    assert job.diagnosis.facts["usage"] > job.diagnosis.facts["limit"] == 80 * MIB
    assert said(job).startswith("Held: it used more memory than it asked for. It asked for 80 MiB and had reached")
    rulings = allowed_actions(Subject(owner=job.owner, status=job.status), Actor(username=job.owner), jobs.capabilities)
    assert rulings[Action.RELEASE].allowed

    change(jobs, job_id, memory_per_node=512 * MIB)
    jobs.act(Action.RELEASE, job_id)
    jobs.eventually("usage", lambda: jobs.adapter.usage([job_id]), lambda u: u and u[job_id].peak_memory > 80 * MIB)
    jobs.write("gate")
    assert finishes(jobs, job_id).usage.peak_memory > 80 * MIB
    assert jobs.read(f"local-{job_id}.out") == "run\nrun\n"


def test_a_job_that_must_not_run_twice_fails_over_its_memory(jobs):
    job = jobs.ends(jobs.submit(script=HOG, memory_per_node=20 * MIB, rerunnable=False))
    assert (job.status.state, job.diagnosis.cause) == (State.FAILED, Cause.MEMORY_EXCEEDED)


def test_a_job_past_its_time_fails_whatever_it_exits_with(jobs):
    job = jobs.ends(jobs.submit(script="trap 'exit 0' TERM; sleep 300 & wait", walltime=1))
    assert said(job).startswith("Failed: it ran past its time limit. It was stopped at its limit of 1 second.")


def test_the_clock_stands_still_while_a_job_is_suspended(jobs, adapter):
    job_id = jobs.submit(walltime=300)
    jobs.ticking()
    jobs.act(Action.SUSPEND, job_id)
    jobs.reaches(job_id, Phase.SUSPENDED)
    with closing(Store(Path(adapter.state_directory))) as store, store.transaction(write=True):
        job = store.get(job_id)
        job.run.began -= 600
        job.run.suspended_at -= 600
        store.put(job)
    time.sleep(1)  # the dispatcher samples twice a second
    jobs.act(Action.RESUME, job_id)
    jobs.ticking()
    time.sleep(1)
    jobs.write("gate")
    finishes(jobs, job_id)


def test_the_cpu_limit_sends_sigxcpu(jobs):
    job = jobs.ends(jobs.submit(script="ulimit -c 0; while :; do :; done", cpu_time_limit=1))
    assert (job.status.state, job.signal, job.usage.cpu_time) == (State.FAILED, signal.SIGXCPU, 1)


def test_a_signal_is_told_from_an_exit_code(jobs):
    killed, exited = jobs.submit(script="kill -KILL $$"), jobs.submit(script="exit 137")
    assert [(job.exit_code, job.signal) for job in map(jobs.ends, (killed, exited))] == [(None, 9), (137, None)]


@pytest.mark.parametrize(
    ("fields", "cause", "words"),
    [
        ({"command": "no-such-program"}, Cause.EXECUTABLE_PROBLEM, "its command no-such-program was not found"),
        ({"script": "#!/no/such/python\n"}, Cause.EXECUTABLE_PROBLEM, "its command /no/such/python was not found"),
        ({"command": "./made-by-a-test"}, Cause.EXECUTABLE_PROBLEM, "The system said: Permission denied."),
        ({"working_directory": "/no/such"}, Cause.DIRECTORY_PROBLEM, "working directory /no/such cannot be entered"),
        ({"stdin": "absent"}, Cause.INPUT_MISSING, "its input absent does not exist"),
        ({"stdin": "made-by-a-test/in"}, Cause.FILE_PERMISSION, "its input made-by-a-test/in cannot be read"),
        ({"stderr": "logs/err"}, Cause.DIRECTORY_PROBLEM, "the directory for its output logs/err does not exist"),
        ({"stdout": "."}, Cause.FILE_PERMISSION, "its output . cannot be written. The system said: Is a directory."),
    ],
)
def test_a_job_that_cannot_be_launched_is_held_for_its_own_error(jobs, fields, cause, words):
    job = jobs.reaches(jobs.submit(**fields), Phase.HELD)
    assert (job.status.source, job.diagnosis.cause) == (Source.JOB_ERROR, cause)
    assert (job.started_at, job.exit_code, job.restarts) == (None, None, 0)
    assert words in said(job)


def test_a_missing_command_holds_its_whole_array_until_it_is_corrected(jobs):
    array = jobs.submit(command="ture", array="1-5")
    jobs.reaches(array, Phase.HELD)
    jobs.eventually("all to be held", lambda: all(job.status.held for job in jobs.listed(array).values()))
    assert len(jobs.listed(array)) == 3
    change(jobs, array, command="true")
    jobs.act(Action.RELEASE, array)
    jobs.leaves(array)
    assert [job.status.state for job in jobs.history(array).values()] == [State.FINISHED] * 5


def test_output_goes_to_one_file_in_the_working_directory_unless_named(jobs, home):
    (home / "project").mkdir()
    (home / "project/old").write_text("from another job\n")
    script = "echo out; echo err >&2; echo more"
    default = finishes(jobs, jobs.submit(script=script, working_directory="project"))
    assert default.effective.stdout == default.effective.stderr == f"{home}/project/local-{default.native_id}.out"
    assert Path(default.effective.stdout).read_text() == "out\nerr\nmore\n"
    finishes(jobs, jobs.submit(script=script, working_directory="project", stdout="old"))
    assert (home / "project/old").read_text() == "out\nerr\nmore\n"


def test_a_job_gets_the_login_profile_and_not_the_portals_virtualenv(home, monkeypatch, request):
    (home / ".profile").write_text("echo Welcome\nexport FROM_PROFILE='a\nb' DJANGO_SECRET=leak\numask 027\n")
    monkeypatch.setenv("VIRTUAL_ENV", "/portal/venv")
    monkeypatch.setenv("PATH", "/portal/venv/bin", prepend=":")
    jobs = request.getfixturevalue("jobs")
    finishes(jobs, jobs.submit(script="env; umask", stdout="seen"))
    seen = jobs.read("seen")
    assert "FROM_PROFILE=a\nb\n" in seen
    assert seen.endswith("\n0027\n")
    assert [word for word in ("/portal/venv", "PYTHONPATH", "leak", "Welcome") if word in seen] == []


def test_a_job_runs_and_is_told_when_the_login_profile_breaks(jobs, home):
    (home / ".profile").write_text("exit 1\n")
    finishes(jobs, jobs.submit(command="echo", args=("ran",), stdout="seen"))
    assert jobs.read("seen") == "whyqueued: the login shell gave no environment, so this job has a minimal one.\nran\n"


def test_a_job_stuck_in_its_login_profile_can_be_cancelled(jobs, home):
    (home / ".profile").write_text(f"echo $$ >{jobs.path('pid')}; sleep 300\n")
    job_id = jobs.submit()
    shell = reported_process(jobs, "pid")
    jobs.act(Action.CANCEL, job_id)
    assert jobs.ends(job_id).status.state is State.CANCELLED
    assert is_gone(shell)


@pytest.mark.parametrize("name", ["INT", "QUIT", "HUP", "PIPE"])
def test_a_job_ignores_no_signal_that_the_schedulers_processes_do(jobs, name):
    job = jobs.ends(jobs.submit(command="sh", args=("-c", f"ulimit -c 0; kill -{name} $$")))
    assert job.signal == signal.Signals[f"SIG{name}"]
