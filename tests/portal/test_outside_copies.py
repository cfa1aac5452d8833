"""A copy of a job that was submitted elsewhere runs what that job ran, or is not sent."""

import pytest

from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.info import TaskGroup
from jobs.domain.request import JobRequest
from jobs.domain.units import GIB
from jobs.schedulers.contract import Origin
from jobs.schedulers.slurm.adapter import SlurmAdapter
from tests.portal.scheduler import FAILED, FINISHED

OUT_OF_MEMORY = Diagnosis(Cause.MEMORY_EXCEEDED)


def failed(portal, command, **more):
    request = {"command": command, "memory_per_node": GIB}
    return portal.synced(FAILED, request=request, started_at=1, diagnosis=OUT_OF_MEMORY, **more).pk


def rerun(portal, job):
    """The copy's request, or why there is none."""
    command = portal.command(f"jobs/{job}/fix", {"name": "raise_memory"})
    [item] = command["items"]
    return portal.get(f"jobs/{command['job']}")["requested"] if item["outcome"] == "done" else item["message"]


def test_a_script_gets_its_arguments_variables_and_options_again(portal, scheduler):
    given = {"args": ("sample-7",), "environment": {"SEED": "3"}, "native": ("--signal=USR1",)}
    scheduler.outside_origin = Origin(JobRequest(**given))
    copy = rerun(portal, failed(portal, "/job.sh"))
    assert [copy[name] for name in given] == [["sample-7"], {"SEED": "3"}, ["--signal=USR1"]]


def test_a_doubt_stops_the_copy_and_the_template_and_is_shown_in_the_form(portal, scheduler):
    scheduler.outside_origin = Origin(doubt="It may differ.")
    job = failed(portal, "/job.sh")
    assert "It may differ." in rerun(portal, job)
    assert "has not yet told" in portal.client.post(f"/jobs/{job}/save/", follow=True).text
    portal.client.get(f"/jobs/{job}/")
    portal.work()
    assert "It may differ." in portal.client.post(f"/jobs/{job}/save/", follow=True).text
    assert (scheduler.sent, portal.get("templates")["items"]) == ([], [])


def test_a_script_that_did_not_come_is_asked_for_again(portal, scheduler, later):
    job = failed(portal, None)
    for script in (None, "#!/bin/sh\necho at last\n"):
        scheduler.outside_script = script
        portal.client.get(f"/jobs/{job}/")
        portal.work()
        later(minutes=3)
    assert "echo at last" in portal.client.get(f"/jobs/{job}/").text


def test_where_a_scheduler_keeps_only_a_command_line_the_form_has_it_and_no_button_runs_it(portal, monkeypatch):
    monkeypatch.delattr(SlurmAdapter, "origin")
    monkeypatch.setattr(SlurmAdapter, "command_is_line", True)
    job = failed(portal, "sort 'a b' >out")
    assert "does not give back all" in portal.post(f"jobs/{job}/fix", {"name": "raise_memory"}).json()["detail"]
    form = portal.client.get("/jobs/new/", {"from": job}).context["form"]
    assert form["script"].value() == "#!/bin/sh\nsort 'a b' >out\n"


@pytest.mark.parametrize(("ended", "outcome"), [((FAILED, FAILED), "done"), ((FINISHED, FAILED), "refused")])
def test_a_script_that_shares_out_work_by_the_arrays_size_is_not_run_again_in_part(portal, scheduler, ended, outcome):
    scheduler.outside_script = "#!/bin/sh\nshard $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_COUNT\n"
    for task, status in enumerate(ended, 1):
        scheduler.add(status, f"1_{task}", array_id="1", task_id=task, exit_code=int(status is FAILED))
    portal.sync()
    [item] = portal.command(f"jobs/{portal.job('1').pk}/rerun-failed")["items"]
    assert (item["outcome"], "SLURM_ARRAY_TASK_COUNT" in item["message"]) == (outcome, outcome == "refused")


def test_one_tasks_arguments_never_stand_for_a_whole_array(portal, monkeypatch):
    monkeypatch.setattr(SlurmAdapter, "tasks_differ", True)
    array = failed(portal, "/job.sh", groups=(TaskGroup(tasks="1-3", status=FAILED, diagnosis=OUT_OF_MEMORY),))
    refusal = portal.post(f"jobs/{array}/fix", {"name": "raise_memory"})
    assert (refusal.status_code, "one copy cannot stand for them all" in refusal.text) == (409, True)
    page = portal.client.get("/jobs/new/", {"from": array})
    assert (page.context["form"]["array"].value() or "", "arguments of one task" in page.text) == ("", True)
