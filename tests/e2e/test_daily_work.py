"""Templates, sweeps, output and CPU time, with real jobs."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.e2e.life import open_job
from tests.e2e.portal import until

SCRIPT = """#!/bin/bash
#SBATCH --job-name=fit
#SBATCH --time=10 --mem=60M
echo "seed $SEED"
if [ "$SEED" = 101 ]; then
  printf '10%%\\r50%%\\r\\033[32mhalfway\\033[0m\\n'
  until [ -e go ]; do sleep 0.2; done
  echo "went on"
fi
[ $((SEED % 20)) != 0 ] || [ -e mended ]
"""
AWKWARD = ["two  words", 'it\'s "quoted"', "$(id) `id` $HOME", "two\nlines\n", "%j \\ é"]
SHOW = 'printf \'%s\\0\' "$@" "$A" "$B"'
live_schedulers = pytest.mark.parametrize(
    "portal",
    [
        "on_local",
        *(pytest.param(f"on_{name}", marks=pytest.mark.cluster) for name in ("slurm", "htcondor", "gridengine")),
    ],
    indirect=True,
)


@pytest.fixture
def portal(request):
    return request.getfixturevalue(request.param)


@pytest.mark.cluster
@pytest.mark.browser
def test_a_script_is_pasted_saved_swept_watched_and_its_failures_run_again(page, slurm, on_slurm):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{on_slurm.url}/jobs/new/?token={on_slurm.token}")
    page.evaluate("text => navigator.clipboard.writeText(text)", SCRIPT)
    page.get_by_label("Script", exact=True).press("Control+V")
    expect(page.get_by_label("Time limit")).to_have_value("10m")
    page.get_by_role("button", name="Save as a template").click()
    expect(page.get_by_label("Variable").first).to_have_value("SEED")
    page.get_by_label("Kind").first.select_option("number")
    page.get_by_role("button", name="Save").click()

    page.get_by_label("Rows").fill("seed\n" + "\n".join(map(str, range(101, 151))))
    page.get_by_role("button", name="Preview the sweep").click()
    page.get_by_role("button", name="Submit 50 jobs").click()
    expect(page.locator("#grid > *")).to_have_count(50)
    array = int(re.search(r"/jobs/(\d+)/", page.url)[1])

    page.locator('#grid a[title^="Task 1:"]').click()
    page.get_by_role("link", name="Output").click()
    expect(page.locator("#log")).to_have_text("seed 101\nhalfway\n")
    expect(page.locator("#log .green")).to_have_text("halfway")
    slurm.run("alice", "touch", "go")
    expect(page.locator("#log")).to_contain_text("went on")

    on_slurm.wait(array, tasks={"failed": 2, "finished": 48}, seconds=120)
    slurm.run("alice", "touch", "mended")
    open_job(page, on_slurm, array)
    page.get_by_role("link", name="Run the 2 failed again…").click()
    page.get_by_role("button", name="Run them again").click()
    expect(page.locator("#grid .finished")).to_have_count(2)
    page.locator('#grid a[title^="Task 40:"]').click()
    page.get_by_role("link", name="Output").click()
    expect(page.locator("#log")).to_have_text("seed 140\n")
    assert not on_slurm.job(array)["needs_attention"]


@live_schedulers
def test_arguments_environment_and_sweep_values_arrive_unchanged_from_a_script_with_crlf(portal):
    value = "".join(AWKWARD)
    request = {"script": f"#!/bin/bash\r\n{SHOW}\r\n", "args": AWKWARD, "environment": {"A": value}}
    template = portal.post("templates", {"name": "awkward", "request": request, "parameters": []}).json["id"]
    cell = value.replace('"', '""')
    array = portal.command(f"templates/{template}/run", {"table": f'B,N\n"{cell}",1\nplain,2\n'})["job"]
    portal.wait(array, tasks={"finished": 2})
    printed = [portal.get(f"jobs/{task['id']}/output")["text"] for task in portal.get("jobs", array=array)["items"]]
    assert [text.split("\0")[:-1] for text in printed] == [[*AWKWARD, value, value], [*AWKWARD, value, "plain"]]


@live_schedulers
def test_output_can_be_read_while_the_job_runs(portal):
    job = portal.submit("echo first; sleep 600")
    portal.wait(job, state="Running")
    until(lambda: "first" in portal.request("GET", f"/api/v1/jobs/{job}/output").text, "its output")
    portal.command(f"jobs/{job}/cancel")


@pytest.mark.cluster
def test_two_tasks_are_ended_at_their_total_ceiling_which_neither_reached(on_slurm):
    # Each computes for 4 s, and then idles.
    task = "python3 -c 'import time\nwhile time.process_time() < 4: pass\ntime.sleep(600)'"
    job = on_slurm.submit(f"srun {task}", tasks=2, total_cpu_time={"ceiling": 6})
    told = until(lambda: (now := on_slurm.job(job))["state"] == "Failed" and now["explanation"], "its end", 120)
    assert (told["cause"], told["facts"]["limit"]) == ("time_exceeded", 6)
    assert 6 <= told["facts"]["usage"] <= 9


@live_schedulers
def test_a_posix_limit_sends_sigxcpu_and_is_explained(portal):
    if "cpu_time_limit" not in portal.get("clusters")["items"][0]["request_fields"]:
        assert portal.post("jobs", {"command": "true", "cpu_time_limit": 1}).json["field"] == "cpu_time_limit"
        return
    job = portal.wait(portal.submit("while :; do :; done", cpu_time_limit=1), cause="time_exceeded")
    assert "CPU" in job["explanation"]["headline"]


def test_a_huge_log_opens_at_its_end_and_a_pipe_hangs_nothing(on_local):
    job = on_local.wait(on_local.submit("echo start", stdout="log"), state="Finished")["id"]
    assert on_local.request("GET", f"/jobs/{job}/stdout/download/").text == "start\n"
    os.truncate(on_local.home / "log", 10**10)
    with (on_local.home / "log").open("a") as log:
        log.write("the <end>\n")
    assert "the &lt;end&gt;" in on_local.request("GET", f"/jobs/{job}/stdout/").text
    assert "start" in on_local.request("GET", f"/jobs/{job}/stdout/?before=100").text
    for special in (os.mkfifo, lambda path: path.symlink_to("/dev/zero")):
        (on_local.home / "log").unlink()
        special(on_local.home / "log")
        assert "not a regular file" in on_local.request("GET", f"/jobs/{job}/stdout/").text
