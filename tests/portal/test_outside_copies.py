"""A copy of a job that was submitted elsewhere runs what that job ran, or is not sent."""

import pytest

from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.info import TaskGroup
from jobs.domain.request import JobRequest
from jobs.domain.units import GIB
from jobs.explain.arguments import doubt_about
from jobs.schedulers.slurm.adapter import SlurmAdapter
from tests.portal.scheduler import FAILED

OUT_OF_MEMORY = Diagnosis(Cause.MEMORY_EXCEEDED)


def failed(portal, command, **more):
    request = {"command": command, "memory_per_node": GIB}
    return portal.synced(FAILED, request=request, started_at=1, diagnosis=OUT_OF_MEMORY, **more).pk


def rerun(portal, job):
    """The copy's request, or why there is none."""
    command = portal.command(f"jobs/{job}/fix", {"name": "raise_memory"})
    [item] = command["items"]
    return portal.get(f"jobs/{command['job']}")["requested"] if item["outcome"] == "done" else item["message"]


@pytest.mark.parametrize(
    ("script", "words", "sure"),
    [
        ('run "$@"', ("in.csv",), True),
        ('run "$@"', ("in.csv", "--rate", "0.1", "-v"), True),
        ('run "$@"', ("a", "b"), False),
        ('run "$@"', ("--title=a", "b"), False),
        ('run "$1"', ("a", "b"), False),
        ('run "$1" "${2}"', ("a", "b"), True),
        ("awk '{print $2}' \"$1\"", ("a", "b"), False),
        ("awk '{print $2}' in.csv", None, True),
        ('rm -r "out/$1"', None, False),
        ("while getopts v flag; do :; done", None, False),
        ("#!/usr/bin/env python\nmain()", None, False),
        ("", None, False),
    ],
)
def test_words_are_taken_for_the_arguments_only_where_they_can_be_nothing_else(script, words, sure):
    assert (doubt_about(script, words and JobRequest(args=words), "Slurm") is None) == sure


def test_a_script_gets_its_arguments_and_variables_again(portal, scheduler):
    scheduler.outside_inputs = JobRequest(args=("sample-7",), environment={"SEED": "3"})
    copy = rerun(portal, failed(portal, "/job.sh"))
    assert (copy["args"], copy["environment"]) == (["sample-7"], {"SEED": "3"})


def test_a_script_whose_arguments_are_not_known_is_not_run_without_them(portal, scheduler):
    scheduler.outside_script, scheduler.outside_inputs = '#!/bin/sh\nrm -r "out/$1"\n', None
    assert "does not tell its arguments" in rerun(portal, failed(portal, "/job.sh"))
    assert scheduler.sent == []


def test_a_command_line_goes_to_a_shell_unless_it_may_not_be_whole(portal, scheduler, monkeypatch):
    monkeypatch.setattr(SlurmAdapter, "command_is_script", False)
    monkeypatch.setattr(SlurmAdapter, "command_is_line", True)
    scheduler.outside_script = None
    assert rerun(portal, failed(portal, "sort 'a b' >out"))["script"] == "#!/bin/sh\nsort 'a b' >out\n"
    for line in ("#!/bin/sh;#BSUB -n 2;sleep 900", "rm -r " + "x" * 300):
        job = failed(portal, line)
        assert "may not be exact" in rerun(portal, job)
        assert "may cut it short" in portal.client.get("/jobs/new/", {"from": job}).text


def test_one_tasks_arguments_never_stand_for_a_whole_array(portal, monkeypatch):
    monkeypatch.setattr(SlurmAdapter, "tasks_differ", True)
    array = failed(portal, "/job.sh", groups=(TaskGroup(tasks="1-3", status=FAILED, diagnosis=OUT_OF_MEMORY),))
    refusal = portal.post(f"jobs/{array}/fix", {"name": "raise_memory"})
    assert (refusal.status_code, "one copy cannot stand for them all" in refusal.text) == (409, True)
    page = portal.client.get("/jobs/new/", {"from": array})
    assert (page.context["form"]["array"].value() or "", "arguments of one task" in page.text) == ("", True)
