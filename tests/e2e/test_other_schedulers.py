"""The portal on real HTCondor and Grid Engine, alone and together."""

import shlex
import time

import pytest
from playwright.sync_api import expect

from jobs.domain.units import MIB
from tests.e2e.life import open_job
from tests.e2e.portal import Portal, until
from tests.schedulers.gridengine.drmaa import OUR_STATES, Drmaa
from tests.schedulers.live import UNTIL_HELD

pytestmark = pytest.mark.cluster


@pytest.mark.browser
def test_a_machines_hold_shows_its_reason_subcode_and_machine_and_is_released(page, on_htcondor):
    job = on_htcondor.submit(UNTIL_HELD, memory_per_node=128 * MIB, native=["MY.NeedsMemory = 200"])
    on_htcondor.wait(job, phase="held")
    open_job(page, on_htcondor, job)
    for words in ("Virtual memory exhausted.", "subcode 1", "head"):
        expect(page.locator("#verdict")).to_contain_text(words)
    page.get_by_role("button", name="and release").click()
    expect(page.locator("#state")).to_have_text("Finished")
    expect(page.locator(".timeline")).to_contain_text("Released")


@pytest.mark.browser
def test_htcondors_own_analysis_is_shown_with_its_source(page, on_htcondor):
    open_job(page, on_htcondor, on_htcondor.submit(native=['requirements = OpSys == "WINDOWS"']))
    page.get_by_role("button", name="Ask HTCondor for its own analysis").click()
    expect(page.locator("#nodes")).to_contain_text("-better-analyze")
    expect(page.locator("#analysis-text")).to_contain_text("WINDOWS")


@pytest.mark.browser
def test_many_held_jobs_are_fixed_from_needs_attention_ten_first(page, htcondor, on_htcondor):
    program = "executable = /bin/true\ntransfer_executable = false"
    for size in range(900, 912):
        htcondor.run("alice", "condor_submit", input=f"{program}\nrequest_memory = {size} GB\nqueue\n")
    on_htcondor.refresh()
    page.goto(f"{on_htcondor.url}/attention/?token={on_htcondor.token}")
    page.get_by_role("link", name="Fix 12 jobs…").click()
    page.get_by_role("button", name="Try 10 first").click()
    expect(page.locator("#tally")).to_have_text("10 done.")
    page.get_by_role("link", name="See what still needs attention").click()
    page.get_by_role("link", name="Fix 2 jobs…").click()
    page.get_by_role("button", name="Fix 2 jobs").click()
    expect(page.locator("#tally")).to_have_text("2 done.")


@pytest.mark.browser
def test_an_eqw_job_is_explained_and_retried(page, gridengine, on_gridengine):
    job = on_gridengine.submit(working_directory="/home/alice/later")
    on_gridengine.wait(job, native_state="Eqw")
    open_job(page, on_gridengine, job)
    expect(page.locator("#verdict")).to_contain_text("/home/alice/later")
    gridengine.run("alice", "mkdir", "later")
    page.get_by_role("button", name="Clear the error and retry").click()
    expect(page.locator("#state")).to_have_text("Finished")


def test_a_job_submitted_through_libdrmaa_has_the_state_that_libdrmaa_reports(gridengine, on_gridengine):
    drmaa = Drmaa(gridengine)
    native_id = drmaa.submit("/bin/sleep", "600")
    job = on_gridengine.find(native_id)

    def both_say(name):
        until(lambda: drmaa.state(native_id) == name, f"libdrmaa to say {name}")
        state, substate = OUR_STATES[name]
        assert on_gridengine.wait(job, state=state, substate=substate)
        assert on_gridengine.get(f"jobs/{job}/drmaa")["states"]["drmaa1"].endswith(name)

    both_say("USER_ON_HOLD")
    gridengine.run("portal", "qhold", "-h", "o", native_id)
    both_say("USER_SYSTEM_ON_HOLD")
    drmaa.control(native_id, "release")
    both_say("SYSTEM_ON_HOLD")
    gridengine.run("portal", "qrls", "-h", "o", native_id)
    both_say("RUNNING")
    drmaa.control(native_id, "suspend")
    both_say("USER_SUSPENDED")
    gridengine.run("root", "qmod", "-sq", "long")
    try:
        both_say("USER_SYSTEM_SUSPENDED")
        drmaa.control(native_id, "resume")
        both_say("SYSTEM_SUSPENDED")
    finally:
        gridengine.run("root", "qmod", "-usq", "long")


def test_grid_engines_dry_run_submits_nothing(gridengine, on_gridengine):
    fine = on_gridengine.post("dry-run", {"command": "true", "name": "trial", "walltime": 60}).json
    hopeless = on_gridengine.post("dry-run", {"command": "true", "name": "trial", "walltime": 10**7}).json
    assert (fine["accepted"], hopeless["accepted"]) == (True, False)
    assert "trial" not in gridengine.run("alice", "qstat").stdout


@pytest.mark.browser
def test_one_list_shows_two_clusters_and_a_hung_one_delays_no_other(page, htcondor, gridengine, tmp_path):
    hang = tmp_path / "hang"
    gate = ["sh", "-c", f'while [ -e {hang} ]; do sleep 0.2; done; exec "$@"', "sh"]
    prefixes = [shlex.join([*gate, *htcondor.prefix("bob")]), shlex.join(gridengine.prefix("bob"))]
    options = ["--prefix", prefixes[0], "--prefix", prefixes[1], "--scheduler", "htcondor", "--scheduler", "gridengine"]
    with Portal(tmp_path / "data", *options) as portal:
        stuck = portal.submit(cluster="htcondor", name="there", hold=True)
        hang.touch()
        try:
            portal.refresh()
            waiting = portal.request("POST", f"/api/v1/jobs/{stuck}/cancel").json["id"]
            time.sleep(1)
            portal.wait(portal.submit(cluster="gridengine", name="here"), state="Finished")
            assert portal.get(f"commands/{waiting}")["status"] != "done"
            page.goto(portal.link)
            expect(page.locator("table.jobs td.name a")).to_have_text(["here", "there"])
        finally:
            hang.unlink()
        until(lambda: portal.job(stuck)["state"] == "Cancelled", "the hung cluster to catch up")
