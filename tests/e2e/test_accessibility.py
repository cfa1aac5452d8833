"""Every page of a personal portal, in both themes."""

import pytest
from playwright.sync_api import expect

from tests.e2e.looks import faults_of

pytestmark = pytest.mark.browser


def test_axe_finds_nothing_serious_and_no_page_is_wider_than_the_window(page, on_local):
    long_name = "a-long-name-with-no-space-in-it-" * 4
    held = on_local.wait(on_local.submit(name=long_name, working_directory="/nowhere"), phase="held")["id"]
    failed = on_local.wait(
        on_local.submit("printf '\\033[31mred\\033[0m\\n' >&2; exit 1", stderr="errors"), phase="failed"
    )["id"]
    array = on_local.wait(on_local.submit("exit $((LOCAL_TASK_ID % 2))", array="1-4"), phase="failed")["id"]
    waiting = on_local.submit(depends_on=[{"native_id": on_local.job(held)["native_id"]}])
    running = on_local.wait(on_local.submit("sleep 600", walltime=700), phase="running")["id"]
    template = on_local.post("templates", {"name": long_name, "request": {"script": 'echo "$SEED"'}}).json["id"]
    paths = ["jobs/", "jobs/?group=name", "jobs/?q=nothing&older=1", "jobs/new/", "attention/", "attention/fix/"]
    paths += [f"jobs/{job}/" for job in (held, failed, array, waiting, running)]
    paths += [f"jobs/{held}/change/", f"jobs/{held}/cancel/", f"jobs/{failed}/stderr/", f"jobs/{array}/rerun-failed/"]
    paths += ["templates/", f"templates/{template}/", f"templates/{template}/edit/", "commands/", "commands/1/?record"]
    paths += ["clusters/1/", "explain/", "convert/", "console/", "notifications/", "nowhere/"]

    page.goto(on_local.link)
    assert faults_of(page, page.url.removesuffix("jobs/"), paths) == []


def test_a_job_is_submitted_found_and_released_by_keyboard_alone(page, on_local):
    def tab_to(control):
        for _ in range(120):
            if control.evaluate("control => control === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {control}")

    def press(role, name, key="Enter"):
        tab_to(page.get_by_role(role, name=name, exact=True))
        page.keyboard.press(key)

    page.goto(on_local.link)
    press("link", "New job")
    for label, text in (("Script", "exit 0"), ("Name", "typed")):
        tab_to(page.get_by_label(label, exact=True))
        page.keyboard.type(text)
    press("checkbox", "Submit held", "Space")
    press("button", "Submit")
    expect(page.locator("#state")).to_have_text("Held by you")
    press("link", "Jobs")
    page.wait_for_url("**/jobs/")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    press("link", "typed")
    press("button", "Release")
    expect(page.locator("#state")).to_have_text("Finished")
