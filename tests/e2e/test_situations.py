"""Stuck and failed jobs on real schedulers: each gets its cause and numbers, and the first fix makes it run."""

from datetime import UTC, datetime, timedelta

import pytest

from jobs.domain.units import DAY, GIB, HOUR, MIB, MINUTE
from tests.schedulers.live import UNTIL_HELD

pytestmark = pytest.mark.cluster

SLEEP = "sleep 600"
TOMORROW = (datetime.now(UTC) + timedelta(days=1)).isoformat()


def explained(portal, job_id, cause, *numbers):
    def says_them(job):
        return all(number in f"{job['explanation']['headline']} {job['explanation']['detail']}" for number in numbers)

    return portal.wait(job_id, says_them, cause=cause)


def first_fix_runs(portal, job, label, **values):
    """Returns the job that ran, which may be a copy."""
    fix = job["explanation"]["fixes"][0]
    assert label in fix["label"]
    assert fix["needs"] == list(values)
    fixed = portal.command(f"jobs/{job['id']}/fix", {"name": fix["name"], "values": values})["job"]
    ran = portal.wait(fixed, lambda job: job["phase"] in ("running", "finished"))
    assert ran["rerun_of"] == (job["id"] if fix["resubmits"] else None)
    return ran


def only_advice(job):
    return not any(fix["actionable"] and fix["name"] != "cancel" for fix in job["explanation"]["fixes"])


def after(portal, job_id):
    return [{"native_id": portal.job(job_id)["native_id"]}]


class TestSlurm:
    def test_time_limit_over_the_queues(self, on_slurm):
        job = explained(on_slurm, on_slurm.submit(SLEEP, walltime=3 * DAY), "impossible_request", "3 days", "4 hours")
        assert first_fix_runs(on_slurm, job, "Move to long")["effective"]["walltime"] == 3 * DAY

    def test_time_limit_over_the_qos(self, on_slurm):
        job_id = on_slurm.submit(SLEEP, qos="debug", walltime=HOUR)
        first_fix_runs(on_slurm, explained(on_slurm, job_id, "impossible_request", "1 hour", "30 minutes"), "")

    def test_held_by_its_owner(self, on_slurm):
        first_fix_runs(on_slurm, explained(on_slurm, on_slurm.submit(hold=True), "user_hold", "by you"), "Release")

    def test_held_by_an_admin(self, slurm, on_slurm):
        job_id = on_slurm.submit(start_after=TOMORROW)
        slurm.run("root", "scontrol", "hold", on_slurm.job(job_id)["native_id"])
        assert only_advice(explained(on_slurm, job_id, "admin_hold", "admin"))

    def test_start_time(self, on_slurm):
        job = explained(on_slurm, on_slurm.submit(start_after="2099-03-04T05:06:00Z"), "begin_time", "2099")
        first_fix_runs(on_slurm, job, "now")

    def test_dependency_failed(self, on_slurm):
        doomed = on_slurm.submit("exit 1", hold=True)
        job_id = on_slurm.submit(depends_on=after(on_slurm, doomed))
        on_slurm.command(f"jobs/{doomed}/release")
        job = explained(on_slurm, job_id, "dependency_failed", f"job {on_slurm.job(doomed)['native_id']}")
        first_fix_runs(on_slurm, job, "")

    def test_a_chain_whose_root_can_never_start(self, on_slurm):
        root = on_slurm.submit(walltime=3 * DAY)
        last = on_slurm.submit(depends_on=after(on_slurm, on_slurm.submit(depends_on=after(on_slurm, root))))
        job = explained(on_slurm, last, "dependency_waiting", f"job {on_slurm.job(root)['native_id']}", "never start")
        assert job["explanation"]["waiting_helps"] is False

    def test_closed_queue(self, on_slurm):
        job = explained(on_slurm, on_slurm.submit(queue="closed", walltime=10 * MINUTE), "queue_closed", "closed")
        first_fix_runs(on_slurm, job, "Move to")

    def test_maintenance(self, slurm, on_slurm):
        window = ["ReservationName=upgrade", "StartTime=now+3hours", "Duration=60", "Nodes=ALL", "Users=root"]
        slurm.run("root", "scontrol", "create", "reservation", *window, "Flags=maint,ignore_jobs")
        try:
            job = explained(on_slurm, on_slurm.submit(queue="long", walltime=DAY), "reservation", "upgrade", "1 day")
            assert first_fix_runs(on_slurm, job, "Lower to")["effective"]["walltime"] < 3 * HOUR
        finally:
            slurm.run("root", "scontrol", "delete", "ReservationName=upgrade")

    def test_the_users_job_limit(self, on_slurm):
        on_slurm.wait(on_slurm.submit(SLEEP, qos="debug"), state="Running")
        job = explained(on_slurm, on_slurm.submit(SLEEP, qos="debug"), "user_limit", "debug", "1 ")
        assert job["explanation"]["waiting_helps"] is True

    def test_the_groups_core_limit(self, on_slurm):
        four_cores = {"account": "biology", "cpus_per_task": 4, "walltime": 5 * MINUTE}
        on_slurm.wait(on_slurm.submit(SLEEP, **four_cores), state="Running")
        explained(on_slurm, on_slurm.submit(SLEEP, **four_cores), "group_limit", "biology", "4 of", "6 cores")

    def test_allocation_too_small(self, on_slurm):
        job_id = on_slurm.submit(SLEEP, account="biology", queue="long", cpus_per_task=4, walltime=2 * DAY)
        first_fix_runs(on_slurm, explained(on_slurm, job_id, "allocation_exhausted", "biology"), "")

    def test_licenses_in_use(self, on_slurm):
        on_slurm.wait(on_slurm.submit(SLEEP, native=["--licenses=matlab:2"]), state="Running")
        explained(on_slurm, on_slurm.submit(native=["--licenses=matlab:1"]), "license", "matlab")

    def test_its_only_node_is_drained(self, on_slurm):
        explained(on_slurm, on_slurm.submit(features=["old"]), "nodes_unavailable", "drained1")

    def test_waiting_its_turn(self, on_slurm):
        whole = {"queue": "long", "cpus_per_task": 16, "walltime": HOUR}
        on_slurm.wait(on_slurm.submit(SLEEP, **whole), state="Running")
        job_id = on_slurm.submit(SLEEP, **whole)
        assert explained(on_slurm, job_id, "resources_busy", "first in line")["explanation"]["waiting_helps"]
        assert on_slurm.get(f"jobs/{job_id}/nodes")["verdict"] == "not_now"

    def test_a_qos_left_stale_by_a_move_made_elsewhere(self, slurm, on_slurm):
        job_id = on_slurm.submit(qos="debug", queue="closed", walltime=10 * MINUTE)
        slurm.run("root", "scontrol", "update", f"JobId={on_slurm.job(job_id)['native_id']}", "Partition=long")
        job = explained(on_slurm, job_id, "qos_or_account_invalid", "debug", "long")
        assert first_fix_runs(on_slurm, job, "QoS")["effective"]["queue"] == "long"

    @pytest.mark.parametrize(("qos", "kept"), [("debug", "normal"), ("strict", "normal"), ("long", "long")])
    def test_the_portals_own_move_leaves_no_qos_that_the_queue_refuses(self, on_slurm, qos, kept):
        job_id = on_slurm.submit(qos=qos, queue="closed", walltime=10 * MINUTE)
        on_slurm.command(f"jobs/{job_id}/move", {"queue": "long"})
        effective = on_slurm.wait(job_id, state="Finished")["effective"]
        assert (effective["queue"], effective["qos"]) == ("long", kept)

    def test_out_of_memory(self, on_slurm):
        hungry = "dd if=/dev/zero bs=85M count=1 | sleep $((SLURM_MEM_PER_NODE > 60 ? 6 : 600))"
        job = explained(on_slurm, on_slurm.submit(hungry, memory_per_node=60 * MIB), "memory_exceeded", "60 MiB")
        copy = first_fix_runs(on_slurm, job, "Raise to")
        assert on_slurm.wait(copy["id"], state="Finished")

    def test_out_of_time(self, slurm, on_slurm):
        job = on_slurm.wait(on_slurm.submit(SLEEP, walltime=2 * MINUTE), state="Running")
        slurm.run("root", "scontrol", "update", f"JobId={job['native_id']}", "EndTime=now+1")
        first_fix_runs(on_slurm, explained(on_slurm, job["id"], "time_exceeded", "1 minute"), "Raise to")

    @pytest.mark.parametrize(
        ("script", "cause", "words"),
        [
            ("frobnicate", "executable_problem", ["frobnicate"]),
            ("/etc/passwd", "executable_problem", ["126"]),
            ("exit 137", "exit_error", ["137"]),
            ("kill -SEGV $$", "exit_error", ["SIGSEGV"]),
            ("conda activate lab", "executable_problem", ["conda"]),
            ("python3 -c 'import absent_package'", "exit_error", ["absent_package"]),
        ],
    )
    def test_a_failure(self, on_slurm, script, cause, words):
        explained(on_slurm, on_slurm.submit(script), cause, *words)

    def test_cpu_limit(self, on_slurm):
        explained(on_slurm, on_slurm.submit("while :; do :; done", cpu_time_limit=1), "time_exceeded", "CPU")

    def test_an_outside_job_is_rerun_with_a_warning_but_a_workflow_engines_never(self, slurm, on_slurm):
        def failed(*options):
            native_id = slurm.run("alice", "sbatch", "--parsable", *options, "--wrap", "test -e mended").stdout.strip()
            return explained(on_slurm, on_slurm.find(native_id), "exit_error", "1")

        outside, engines = failed(), failed("-J", "snakejob.align.3.sh")
        slurm.run("alice", "touch", "mended")
        retry = next(fix for fix in outside["explanation"]["fixes"] if fix["name"] == "retry")
        assert any("environment is unknown" in warning for warning in retry["warnings"])
        assert on_slurm.wait(on_slurm.command(f"jobs/{outside['id']}/fix", {"name": "retry"})["job"], state="Finished")
        assert only_advice(engines)


class TestHTCondor:
    def test_held_by_its_owner(self, on_htcondor):
        job = explained(on_htcondor, on_htcondor.submit(hold=True), "user_hold", "as you asked")
        first_fix_runs(on_htcondor, job, "Release")

    def test_input_missing(self, htcondor, on_htcondor):
        htcondor.run("alice", "touch", "data.txt")
        job = explained(on_htcondor, on_htcondor.submit(transfer_input=["dtaa.txt"]), "input_missing", "dtaa.txt")
        first_fix_runs(on_htcondor, job, "", transfer_input="data.txt")

    def test_output_missing(self, on_htcondor):
        job_id = on_htcondor.submit("touch result", transfer_output=["reslut"])
        job = explained(on_htcondor, job_id, "output_missing", "reslut")
        first_fix_runs(on_htcondor, job, "", transfer_output="result")

    def test_output_directory_missing(self, on_htcondor):
        job = explained(on_htcondor, on_htcondor.submit(stdout="nowhere/out"), "directory_problem", "nowhere")
        first_fix_runs(on_htcondor, job, "", stdout="out")

    def test_no_machine_is_big_enough(self, on_htcondor):
        job = explained(on_htcondor, on_htcondor.submit(memory_per_node=900 * GIB), "impossible_request", "900 GiB")
        first_fix_runs(on_htcondor, job, "Lower")

    def test_a_machines_memory_policy(self, on_htcondor):
        job_id = on_htcondor.submit(UNTIL_HELD, memory_per_node=128 * MIB, native=["MY.NeedsMemory = 200"])
        job = explained(on_htcondor, job_id, "memory_exceeded", "128 MiB", "head")
        first_fix_runs(on_htcondor, job, "Raise to")

    def test_out_of_time(self, on_htcondor):
        job = explained(on_htcondor, on_htcondor.submit(SLEEP, walltime=1), "time_exceeded", "1 second")
        first_fix_runs(on_htcondor, job, "Raise to")

    def test_start_time(self, on_htcondor):
        job = explained(on_htcondor, on_htcondor.submit(start_after="2037-03-04T05:06:00Z"), "begin_time", "2037")
        first_fix_runs(on_htcondor, job, "now")

    def test_its_own_exit_policy(self, on_htcondor):
        job_id = on_htcondor.submit("exit 9", native=["on_exit_hold = ExitCode != 0"])
        job = explained(on_htcondor, job_id, "exit_policy", "ExitCode")
        release = next(fix for fix in job["explanation"]["fixes"] if fix["label"].startswith("Release"))
        assert any("again" in warning for warning in release["warnings"])


class TestGridEngine:
    def test_held_by_its_owner(self, on_gridengine):
        job = explained(on_gridengine, on_gridengine.submit(hold=True), "user_hold", "by you")
        first_fix_runs(on_gridengine, job, "Release")

    def test_working_directory_missing(self, on_gridengine):
        job_id = on_gridengine.submit(working_directory="/home/alice/gone")
        job = explained(on_gridengine, job_id, "directory_problem", "/home/alice/gone")
        first_fix_runs(on_gridengine, job, "", working_directory="/home/alice")

    def test_output_not_writable(self, on_gridengine):
        job = explained(on_gridengine, on_gridengine.submit(stdout="/etc/out"), "file_permission", "/etc/out")
        first_fix_runs(on_gridengine, job, "", stdout="/home/alice/out")

    def test_time_limit_over_the_queues(self, on_gridengine):
        job_id = on_gridengine.submit(queue="short", walltime=3 * DAY)
        first_fix_runs(
            on_gridengine, explained(on_gridengine, job_id, "impossible_request", "3 days", "4 hours"), "long"
        )

    def test_more_memory_than_any_host(self, on_gridengine):
        job = explained(on_gridengine, on_gridengine.submit(memory_per_node=64 * GIB), "impossible_request", "64 GiB")
        first_fix_runs(on_gridengine, job, "Lower")

    def test_start_time(self, on_gridengine):
        job = explained(on_gridengine, on_gridengine.submit(start_after="2037-03-04T05:06:00Z"), "begin_time", "2037")
        first_fix_runs(on_gridengine, job, "now")

    def test_out_of_time(self, on_gridengine):
        job = explained(on_gridengine, on_gridengine.submit(SLEEP, walltime=2), "time_exceeded", "2 seconds")
        first_fix_runs(on_gridengine, job, "Raise to")


@pytest.mark.parametrize(
    ("scheduler", "request_fields", "rewritten"),
    [
        (
            "slurm",
            {"queue": "short", "walltime": 601, "memory_per_node": GIB},
            {"queue", "walltime", "memory_per_node"},
        ),
        ("htcondor", {"memory_per_node": GIB + 1}, {"memory_per_node"}),
        ("gridengine", {"queue": "short", "walltime": HOUR, "memory_per_node": GIB + 1}, {"queue", "walltime"}),
    ],
)
def test_a_request_that_the_site_rewrote_shows_its_difference_and_no_other_does(
    request, scheduler, request_fields, rewritten
):
    portal = request.getfixturevalue(f"on_{scheduler}")

    def differences(name):
        job = portal.wait(portal.submit(SLEEP, name=name, **request_fields), state="Running")
        return {each["field"] for each in job["differences"] if each["verdict"] == "rewritten"}

    assert differences("rewrite-me") == rewritten
    assert differences("leave me (as I am)") == set()
