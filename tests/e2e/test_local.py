"""The portal on a machine with no scheduler."""

import json
import signal
import stat
import subprocess

import pytest
from playwright.sync_api import expect

from tests.e2e.life import live_a_life, open_job
from tests.e2e.portal import COMMAND, Portal, environment, local_portal_in, until


def whyqueued(*arguments, **env):
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, env=environment(**env), timeout=60)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory, migrated):
    """It has been sent a wrong token, and has left a job held by an error and one by its owner."""
    with local_portal_in(tmp_path_factory.mktemp("stopped"), migrated) as portal:
        portal.held = portal.wait(portal.submit(command="no-such-program"), phase="held")
        portal.held_by_owner = portal.submit(hold=True)
        portal.request("GET", f"/nowhere/?token={portal.token}x")
        portal.stop()
        yield portal


@pytest.fixture
def read_only(stopped):
    with Portal(stopped.data_dir, "--scheduler", "local", "--read-only") as portal:
        yield portal


@pytest.mark.browser
def test_a_job_is_held_released_suspended_resumed_and_ends_with_its_exit_code(page, on_local):
    def shell(line):
        return subprocess.check_output(line, shell=True, env=environment(HOME=str(on_local.home)), text=True)

    live_a_life(page, on_local, shell)


@pytest.mark.browser
def test_an_empty_queue_offers_an_example_that_gets_held_explained_and_fixed(page, local):
    page.goto(local.link)
    page.get_by_role("button", name="Run out of memory").click()
    expect(page.locator("#verdict h2")).to_have_text("Held: it used more memory than it asked for.")
    expect(page.locator("#verdict")).to_contain_text("100 MiB")
    page.locator("#fix-1").click()
    expect(page.locator("#state")).to_have_text("Running")


@pytest.mark.browser
def test_a_redraw_keeps_ticks_focus_and_typed_text_and_ticked_jobs_are_released_together(page, on_local):
    first, second, third = (on_local.submit(name=f"batch-{n}", hold=True) for n in range(3))
    page.goto(on_local.link)
    page.keyboard.press("/")
    page.keyboard.type("batch")
    page.wait_for_url("**/?q=batch")
    page.locator(f"#tick-{first}").check()
    page.locator(f"#tick-{second}").check()
    on_local.submit(name="batch-late", hold=True)
    expect(page.get_by_role("link", name="batch-late")).to_be_visible()
    expect(page.locator(f"#tick-{second}")).to_be_checked()
    expect(page.locator(f"#tick-{second}")).to_be_focused()
    expect(page.locator("#search")).to_have_value("batch")
    expect(page.locator("[data-chosen]")).to_have_text("2 ticked")

    page.get_by_role("button", name="Release").click()
    expect(page.locator("#tab-finished b")).to_have_text("2")
    assert on_local.job(third)["phase"] == "held"


@pytest.mark.browser
def test_the_main_flow_works_without_javascript(browser, local):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(local.link)
        page.get_by_role("button", name="Start out held").click()
        open_job(page, local, until(lambda: local.get("jobs")["items"])[0]["id"])
        page.get_by_role("link", name="Cancel…").click()
        page.get_by_role("button", name="Cancel job").click()
        local.wait(1, state="Cancelled")
        page.reload()
        expect(page.locator("#state")).to_have_text("Cancelled")

        page.get_by_role("link", name="New job").click()
        page.get_by_label("Name").fill("plain")
        page.get_by_label("Script", exact=True).fill("echo no scripts here")
        page.get_by_label("Submit held").check()
        page.get_by_role("button", name="Submit", exact=True).click()
        local.wait(until(lambda: local.get("jobs", q="plain")["items"])[0]["id"], phase="held")
        page.get_by_role("link", name="Jobs", exact=True).click()
        page.get_by_role("searchbox").fill("plain")
        page.keyboard.press("Enter")
        page.wait_for_url("**/?*q=plain*")
        page.locator("#tick-2").check()
        page.get_by_role("button", name="Release").click()
        local.wait(2, state="Finished")
        open_job(page, local, 2)
        page.get_by_role("link", name="Output").first.click()
        expect(page.locator("main")).to_contain_text("no scripts here")


@pytest.mark.browser
def test_the_link_opens_django_admin_and_the_api_docs_ask_no_other_host(page, on_local):
    page.goto(on_local.link)
    page.goto(f"{on_local.url}/admin/")
    expect(page.get_by_role("link", name="Job templates")).to_be_visible()
    page.goto(f"{on_local.url}/api/v1/docs")
    expect(page.get_by_text("/jobs/{job_id}/fix")).to_be_visible()


@pytest.mark.browser
def test_a_page_says_so_when_the_portal_has_stopped(page, local):
    page.goto(local.link)
    local.stop()
    expect(page.get_by_text("The portal does not answer")).to_be_visible()


def test_sigkill_loses_no_job_and_no_command(local, tmp_path):
    running = local.submit('until [ -e "$HOME/go" ]; do sleep 0.1; done; exit 7')
    local.wait(running, state="Running")
    marks = [f"mark-{n}" for n in range(12)]
    accepted = [local.request("POST", "/api/v1/jobs", {"name": m, "script": f"echo {m} >>ran"}).json for m in marks]
    local.stop(signal.SIGKILL)
    (tmp_path / "go").touch()

    with local:
        assert local.wait(running, state="Failed")["exit_code"] == 7
        commands = [local.get(f"commands/{command['id']}", wait=30) for command in accepted]
        # The kill can fall between the record “sent” and the call. That one is looked for, and never sent again.
        doubtful = [command for command in commands if command["counts"] != {"done": 1}]
        assert [command["counts"] for command in doubtful] in ([], [{"sent": 1}])
        names = [local.wait(c["job"], state="Finished")["name"] for c in commands if c not in doubtful]
    assert sorted((tmp_path / "ran").read_text().split()) == sorted(names)


def test_a_second_server_says_where_the_first_runs_and_the_data_is_private(on_local):
    second = whyqueued("serve", "--port", "0", "--data-dir", str(on_local.data_dir))
    assert second.returncode == 1
    assert "already running on" in second.stderr
    assert stat.S_IMODE(on_local.data_dir.stat().st_mode) == 0o700


def test_the_token_is_new_at_each_start_and_never_logged(stopped, read_only):
    assert stopped.token not in stopped.log
    assert read_only.token != stopped.token
    assert read_only.request("GET", "/api/v1/jobs", headers={"Authorization": f"Bearer {stopped.token}"}).status == 401


def test_read_only_shows_jobs_and_refuses_every_change(stopped, read_only):
    held = stopped.held_by_owner
    assert "Read-only" in read_only.greeting
    for path, body in ((f"jobs/{held}/release", None), (f"jobs/{held}/fix", None), ("jobs", {"command": "true"})):
        assert read_only.post(path, body).status == 403
    assert read_only.job(held)["substate"] == "UserHold"


def test_why_gives_the_pages_answer_with_no_server_running(stopped, tmp_path):
    job = stopped.held
    options = ["--scheduler", "local", "--data-dir", str(stopped.data_dir)]
    told = json.loads(whyqueued("why", job["native_id"], "--json", *options).stdout)
    assert (told["cause"], told["headline"]) == (job["explanation"]["cause"], job["explanation"]["headline"])
    assert "no-such-program" in whyqueued("why", job["native_id"], *options).stdout
    (tmp_path / "sh").symlink_to("/bin/sh")
    missing = whyqueued("why", "999", *options[2:], PATH=str(tmp_path))
    assert missing.returncode == 1
    assert "has no job 999 of yours. No other scheduler's clients are on the PATH" in missing.stderr


def test_an_unreachable_ssh_host_never_falls_back_to_this_machine(tmp_path):
    (ssh := tmp_path / "ssh").write_text("#!/bin/sh\necho 'Connection refused' >&2; exit 255\n")
    ssh.chmod(0o755)
    served = whyqueued("serve", "--port", "0", "--data-dir", str(tmp_path / "d"), "--ssh", "hpc", PATH=str(tmp_path))
    assert served.returncode == 1
    assert "Could not log in to hpc: Connection refused" in served.stderr
