"""Jobs that run while the portal is off, or that it first sees late."""

import pytest
from playwright.sync_api import expect

from tests.e2e.life import open_job
from tests.e2e.portal import Portal, behind, until

pytestmark = pytest.mark.cluster

FAILS_AT_FIRST = """#!/bin/sh
#SBATCH --mem=50M -o out_%a.log
echo "task ${SLURM_ARRAY_TASK_ID:-$1 $LABEL}"; test -e /home/alice/mended
"""


def outputs(portal, array):
    return [portal.get(f"jobs/{task['id']}/output")["text"] for task in portal.get("jobs", array=array)["items"]]


def forget_ended_jobs(slurm):
    def keep_for(seconds):
        edit = f"sed -i 's/^MinJobAge=.*/MinJobAge={seconds}/' /etc/slurm/slurm.conf; scontrol reconfigure"
        slurm.run("root", "sh", "-ec", edit)

    keep_for(2)
    until(lambda: not slurm.run("alice", "squeue", "-h", "--states=all").stdout, "Slurm to forget them", 180, pause=1)
    keep_for(300)


def test_grid_engine_tasks_have_their_output_also_in_a_directory(gridengine, tmp_path):
    gridengine.run("alice", "mkdir", "logs")
    with Portal(tmp_path, *behind(gridengine)) as portal:
        arrays = [portal.submit("echo task $SGE_TASK_ID", array="1-2", hold=True, stdout=to) for to in (None, "logs")]
        numbers = ",".join(portal.job(array)["native_id"] for array in arrays)
    gridengine.run("alice", "qrls", numbers)
    until(lambda: not gridengine.run("alice", "qstat").stdout, "the tasks to end")
    with Portal(tmp_path, *behind(gridengine)) as portal:
        for array in arrays:
            portal.wait(array, tasks={"finished": 2})
            assert outputs(portal, array) == ["task 1\n", "task 2\n"]


def test_a_slurm_array_from_outside_is_run_again_from_its_file_with_a_file_for_each_task(slurm, tmp_path):
    def failed(*options):
        number = slurm.run("alice", "sbatch", "--parsable", *options, "job.sh").stdout.strip()
        until(lambda: not slurm.run("alice", "squeue", "-h").stdout, "it to end", pause=0.5)
        return number

    slurm.run("alice", "tee", "job.sh", input=FAILS_AT_FIRST)
    seen = failed("--array=1-2")
    with Portal(tmp_path, *behind(slurm)) as portal:
        array = portal.wait(portal.find(seen), tasks={"failed": 2})["id"]
    unseen = failed("--array=7", "--output=never-%j.log")
    forget_ended_jobs(slurm)
    slurm.run("alice", "touch", "mended")
    with Portal(tmp_path, *behind(slurm)) as portal:
        assert outputs(portal, portal.find(unseen)) == ["task 7\n"]
        copy = portal.wait(portal.command(f"jobs/{array}/rerun-failed")["job"], tasks={"finished": 2})["id"]
        assert outputs(portal, copy) == outputs(portal, array) == ["task 1\n", "task 2\n"]


def test_a_slurm_job_from_outside_is_run_again_with_its_arguments_and_each_tasks_input(slurm, on_slurm, page):
    script = '#!/bin/sh\n#SBATCH --mem=50M\necho "$#: $* $SEED $(cat)"; test -e /home/alice/fed\n'
    slurm.run("alice", "sh", "-c", "cat >feed.sh; echo one >in_1; echo two >in_2", input=script)

    def failed(*words):
        number = slurm.run("alice", "sbatch", "--parsable", *words).stdout.strip()
        return on_slurm.wait(on_slurm.find(number), phase="failed", wanted=lambda job: job["ended_at"])["id"]

    array = failed(
        "-J",
        "feed.sh",
        "--array=1-2%1",
        "--exclude=small1",
        "-o",
        "fed-%A-%a",
        "--export=ALL,SEED=7",
        "-i",
        "in_%a",
        "./feed.sh",
        "--rate",
        "0.1",
    )
    quoted = failed("--array=1", "feed.sh", "a b")
    slurm.run("alice", "touch", "fed")
    copy = on_slurm.wait(on_slurm.command(f"jobs/{array}/rerun-failed")["job"], tasks={"finished": 2})["id"]
    assert outputs(on_slurm, copy) == outputs(on_slurm, array) == ["2: --rate 0.1 7 one\n", "2: --rate 0.1 7 two\n"]
    sent = on_slurm.job(copy)["requested"]
    assert (sent["array"], sent["native"]) == ("1-2%1", ["--exclude=small1", "--output=fed-%A-%a", "--input=in_%a"])

    [item] = on_slurm.post(f"jobs/{quoted}/rerun-failed").json["items"]
    assert (item["outcome"], "without their quotes" in item["message"]) == ("refused", True)
    open_job(page, on_slurm, quoted)
    expect(page.locator("#arguments")).to_have_text("a b")
    page.get_by_role("link", name="Run again with changes").click()
    expect(page.locator("#doubt")).to_contain_text("--array=1 feed.sh a b")
    expect(page.get_by_label("Arguments")).to_have_value("a b")


def test_each_task_of_an_htcondor_array_from_outside_is_run_again_with_its_own_arguments(htcondor, on_htcondor):
    htcondor.run("alice", "sh", "-c", "cat >job.sh; chmod +x job.sh", input=FAILS_AT_FIRST)
    description = "executable = job.sh\narguments = $(sample)\noutput = $(sample).log\n"
    description += """environment = "LABEL='of $(sample)'"\nrequirements = Cpus < 999\nqueue sample in (a b)\n"""
    number = htcondor.run("alice", "condor_submit", "-terse", input=description).stdout.partition(".")[0]
    array = on_htcondor.wait(on_htcondor.find(number), tasks={"failed": 2})["id"]
    htcondor.run("alice", "touch", "mended")
    on_htcondor.command(f"jobs/{array}/rerun-failed")
    copies = [job["id"] for job in on_htcondor.get("jobs")["items"] if job["id"] != array]
    printed = [outputs(on_htcondor, on_htcondor.wait(copy, tasks={"finished": 1})["id"]) for copy in copies]
    assert sorted(printed) == [["task a of a\n"], ["task b of b\n"]]
    assert on_htcondor.job(copies[0])["requested"]["native"] == ["requirements = Cpus < 999"]
    assert on_htcondor.wait(array, needs_attention=False)
