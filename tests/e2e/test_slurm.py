"""The portal on real Slurm."""

import json
import os
import re
import signal
import subprocess

import pexpect
import pytest
from playwright.sync_api import expect

from jobs.domain.units import MIB
from tests.e2e.life import live_a_life, open_job
from tests.e2e.portal import COMMAND, Portal, behind, environment, until

pytestmark = pytest.mark.cluster


@pytest.fixture
def over_ssh(slurm, tmp_path):
    """An environment in which `ssh` reads the test cluster's configuration."""
    shim = tmp_path / "bin" / "ssh"
    shim.parent.mkdir()
    shim.write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/last-ssh\nexec /usr/bin/ssh -F {slurm.ssh_config} "$@"\n')
    shim.chmod(0o755)
    return {"PATH": f"{shim.parent}:{os.environ['PATH']}"}


def kill_the_shared_connection(tmp_path):
    socket = until(lambda: re.search(r"-S (\S+)", (tmp_path / "last-ssh").read_text()))[1]
    said = subprocess.run(["ssh", "-S", socket, "-O", "check", "any"], capture_output=True, text=True, check=True)
    os.kill(int(re.search(r"pid=(\d+)", said.stderr)[1]), signal.SIGKILL)


def shell_of(slurm):
    return lambda line: slurm.run("alice", "sh", "-c", line).stdout


def sbatch(slurm, *options, user="alice", script="sleep 600"):
    return slurm.run(user, "sbatch", "--parsable", *options, "--wrap", script).stdout.strip()


@pytest.mark.browser
def test_a_jobs_life(page, slurm, on_slurm):
    live_a_life(page, on_slurm, shell_of(slurm))


@pytest.mark.browser
def test_a_jobs_life_through_ssh_and_a_jump_host(page, slurm, over_ssh, tmp_path):
    with Portal(tmp_path / "data", "--ssh", f"{slurm.name}-jump", env=over_ssh) as portal:
        assert "Slurm cluster lab as alice" in portal.greeting
        live_a_life(page, portal, shell_of(slurm))


@pytest.mark.browser
def test_a_second_factor_is_asked_once_and_again_only_when_the_user_reconnects(page, slurm, over_ssh, tmp_path):
    question = "(?i)password: *"
    with Portal(
        tmp_path / "data", "--ssh", f"{slurm.name}-2fa", env=over_ssh, answers=[(question, "424242")]
    ) as portal:
        job = portal.submit(hold=True)
        page.goto(portal.link)
        kill_the_shared_connection(tmp_path)
        slurm.run("alice", "scancel", portal.job(job)["native_id"])
        portal.refresh()
        expect(page.get_by_text("has dropped.").first).to_be_visible()
        assert portal.job(job)["phase"] == "held"
        assert portal.terminal.expect([question, pexpect.TIMEOUT], timeout=2) == 1

        page.get_by_role("button", name="Reconnect").click()
        portal.terminal.expect(question)
        portal.terminal.sendline("424242")
        expect(page.locator("#tab-cancelled")).to_be_visible()
        expect(page.get_by_role("button", name="Reconnect")).to_have_count(0)


@pytest.mark.browser
def test_an_owner_cannot_lift_an_admins_hold_or_a_preemption(page, slurm, on_slurm):
    outside = sbatch(slurm, "--begin=now+1hour")
    slurm.run("root", "scontrol", "hold", outside)
    victim = on_slurm.submit("sleep 600", candidate_machines=["small1"], cpus_per_task=4)
    on_slurm.wait(victim, state="Running")
    urgent = sbatch(slurm, "-p", "urgent", "-w", "small1", "-c", "4", "-t", "5", user="bob")

    held = on_slurm.wait(on_slurm.find(outside), substate="SystemHold", source="admin", requested=None)
    preempted = on_slurm.wait(victim, substate="SystemSuspend", cause="preempted")
    for job, action, words in ((held, "release", "Held by an admin"), (preempted, "resume", "Suspended by the system")):
        assert on_slurm.post(f"jobs/{job['id']}/{action}").status in (403, 409)
        assert on_slurm.post(f"jobs/{job['id']}/fix").status in (403, 409)
        assert on_slurm.post(f"bulk/{action}", {"jobs": [job["id"]]}).json["items"][0]["counts"] == {"skipped": 1}
        assert on_slurm.request("POST", f"/jobs/{job['id']}/{action}/").status in (403, 409)
        open_job(page, on_slurm, job["id"])
        expect(page.locator("#state")).to_have_text(words)
        expect(page.get_by_text(f"You cannot {action} it.")).to_be_visible()
        expect(page.get_by_role("button", name=action)).to_have_count(0)
        assert on_slurm.wait(job["id"], substate=job["substate"])
    assert on_slurm.get("jobs", native_id=urgent)["items"] == []
    slurm.run("bob", "scancel", urgent)


def test_each_ending_is_shown_as_what_it_is(slurm, on_slurm):
    slow = on_slurm.submit("sleep 600", walltime=120)
    hungry = on_slurm.submit("x=$(head -c 200000000 /dev/zero | tr '\\0' x); sleep 60", memory_per_node=50 * MIB)
    broken, fine, unwanted = on_slurm.submit("exit 42"), on_slurm.submit("true"), on_slurm.submit("sleep 600")
    # The shortest limit that Slurm has is a minute.
    native_id = on_slurm.wait(slow, state="Running")["native_id"]
    slurm.run("root", "scontrol", "update", f"JobId={native_id}", "EndTime=now+1")
    on_slurm.wait(unwanted, state="Running")
    on_slurm.command(f"jobs/{unwanted}/cancel")

    assert on_slurm.wait(unwanted, state="Cancelled", cause="cancelled")
    assert on_slurm.wait(fine, state="Finished", exit_code=0, explanation=None)
    assert on_slurm.wait(broken, state="Failed", exit_code=42, cause="exit_error")
    assert "50 MiB" in on_slurm.wait(hungry, state="Failed", cause="memory_exceeded")["explanation"]["detail"]
    assert on_slurm.wait(slow, state="Failed", cause="time_exceeded")


@pytest.mark.browser
def test_a_stopped_controller_changes_no_job_and_the_portal_recovers_by_itself(page, slurm, on_slurm):
    running, held = on_slurm.submit("sleep 600"), on_slurm.submit(hold=True)
    before = [on_slurm.wait(running, state="Running")["seen"], on_slurm.job(held)["seen"]]
    page.goto(on_slurm.link)
    slurm.run("root", "slurm-daemon", "stop", "slurmctld")
    try:
        on_slurm.refresh()
        expect(page.get_by_text("Stale data")).to_be_visible(timeout=90_000)
        expect(page.get_by_role("alert")).to_contain_text("Unable to contact slurm controller")
        assert [on_slurm.job(job)["seen"] for job in (running, held)] == before
    finally:
        slurm.run("root", "slurm-daemon", "start", "slurmctld")
    expect(page.get_by_text("Stale data")).to_have_count(0, timeout=90_000)
    assert [on_slurm.job(job)["seen"] for job in (running, held)] == before


@pytest.mark.browser
def test_odd_names_are_listed_intact_and_harm_nothing(page, slurm, on_slurm):
    names = ["two\nlines", "a|b", '"it\'s"', "<script>alert(1)</script>", "$(id)", "`touch harmed`"]
    inside = {on_slurm.submit(name=name, hold=True): name for name in names}
    outside = {on_slurm.find(sbatch(slurm, "-H", "-J", name)): name for name in names}
    latin = on_slurm.find(sbatch(slurm, "-H", "-J", os.fsdecode(b"caf\xe9")))
    page.goto(on_slurm.link)
    for job_id, name in {**inside, **outside, latin: "caf\ufffd"}.items():
        assert on_slurm.job(job_id)["name"] == name
        assert page.locator(f"#job-{job_id}").text_content() == name
    on_slurm.command(f"jobs/{latin}/cancel")
    assert on_slurm.post("bulk/release", {"jobs": list(inside)}).json["items"][0]["counts"] == {"done": len(names)}
    for job_id, name in inside.items():
        assert on_slurm.wait(job_id, state="Finished")["name"] == name
    assert slurm.run("alice", "test", "-e", "harmed", check=False).returncode == 1


def test_the_same_submission_twice_is_one_job_also_across_a_sigkill(slurm, on_slurm):
    def send(number):
        body, key = {"name": f"once-{number}", "command": "true", "hold": True}, {"Idempotency-Key": f"key-{number}"}
        return on_slurm.request("POST", "/api/v1/jobs", body, key).json["id"]

    first = [send(number) for number in range(10)]
    on_slurm.stop(signal.SIGKILL)
    on_slurm.__enter__()
    assert [send(number) for number in range(10)] == first

    def agree():
        on_slurm.refresh()  # a submission whose answer the kill cut off is found by a sync
        counts = [on_slurm.get(f"commands/{command}")["counts"] for command in first]
        queued = [name for name in slurm.run("alice", "squeue", "-ho", "%j").stdout.split() if name.startswith("once-")]
        done = [f"once-{number}" for number in range(10) if counts[number] == {"done": 1}]
        return sorted(queued) == done and [count for count in counts if count != {"done": 1}] in ([], [{"sent": 1}])

    until(agree, "the commands and the queue to agree", pause=0.5)


@pytest.mark.browser
def test_the_form_warns_as_one_types_and_keeps_what_was_typed_after_a_refusal(page, on_slurm):
    page.goto(f"{on_slurm.url}/jobs/new/?token={on_slurm.token}")
    until(lambda: on_slurm.get("clusters/1")["inventory"]["nodes"], "the nodes to be read")
    page.reload()
    page.get_by_label("Script", exact=True).fill("echo kept")
    page.get_by_label("Memory per node").fill("50 GB")
    expect(page.locator("#preview")).to_contain_text("50 GiB")
    expect(page.locator("#preview")).to_contain_text("long")
    page.get_by_role("button", name="Ask Slurm first").click()
    expect(page.locator("#dry-run")).to_contain_text("did not accept it")

    page.get_by_label("Memory per node").fill("1 GB")
    page.get_by_label("Name").fill("refuse-me")
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("site rule: this job name is not allowed")
    expect(page.get_by_label("Script", exact=True)).to_have_value("echo kept")
    expect(page.get_by_label("Memory per node")).to_have_value("1 GB")


def test_why_gives_the_portals_answer_in_a_terminal(slurm, on_slurm):
    job = on_slurm.wait(on_slurm.submit(walltime=3 * 86400), cause="impossible_request")
    why = [COMMAND, "why", job["native_id"], "--json", *behind(slurm)]
    told = json.loads(subprocess.check_output(why, env=environment()))
    assert told["detail"] == job["explanation"]["detail"]
    assert [fix["label"] for fix in told["fixes"]] == [fix["label"] for fix in job["explanation"]["fixes"]]
