from dataclasses import replace

import pytest

from jobs import tasks
from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.info import Progress, Usage
from jobs.domain.states import Flag, Source, State, Status
from jobs.domain.units import DAY, GIB
from jobs.models import Command, Job
from jobs.schedulers.contract import Reply
from jobs.schedulers.errors import NotSent, Refused, TimedOut
from jobs.services import recovery
from tests.portal.conftest import MANY
from tests.portal.scheduler import ADMIN_HELD, FAILED, HELD, PREEMPTED, RUNNING, WAITING

TRUE = {"command": "true"}
OWN_FAULT = Status(State.PENDING, Flag.SYSTEM_HOLD, Source.JOB_ERROR)


class Killed(BaseException):
    """The worker's process ends here."""


def test_a_request_calls_no_scheduler_and_the_worker_does(portal, scheduler):
    job = portal.synced(HELD)
    scheduler.calls.clear()
    assert portal.post(f"jobs/{job.pk}/release").json()["status"] == "queued"
    assert "Releasing…" in portal.client.get("/jobs/").text
    assert scheduler.calls == []
    portal.work()
    assert portal.job(job.native_id).phase == "waiting"


@pytest.mark.parametrize(
    ("status", "action", "code", "words"),
    [
        (ADMIN_HELD, "release", 403, "only an admin"),
        (PREEMPTED, "resume", 409, "suspended by the system"),
        (PREEMPTED, "requeue", 403, "would undo"),
        (RUNNING, "hold", 409, "already running"),
        (FAILED, "cancel", 409, "already ended"),
    ],
)
def test_an_action_that_is_not_allowed_says_why(portal, status, action, code, words):
    reply = portal.post(f"jobs/{portal.synced(status).pk}/{action}")
    assert (reply.status_code, words in reply.json()["detail"]) == (code, True)
    assert not Command.objects.exists()


def test_a_job_that_changed_since_the_user_saw_it_is_skipped(portal, scheduler):
    job = portal.synced(WAITING)
    scheduler.set(job.native_id, RUNNING)
    [item] = portal.command(f"jobs/{job.pk}/cancel", {"seen": job.seen})["items"]
    assert (item["outcome"], "is now running" in item["message"]) == ("skipped", True)
    assert scheduler.count("act") == 0


def test_the_worker_asks_the_rules_again(portal, scheduler):
    job = portal.synced(HELD)
    scheduler.set(job.native_id, ADMIN_HELD)
    assert portal.command(f"jobs/{job.pk}/release")["counts"] == {"skipped": 1}


def test_a_form_posted_twice_makes_one_job(portal, scheduler):
    for _ in range(2):
        portal.client.post("/jobs/new/", {"script": "true", "token": "abc"})
        portal.work()
    assert scheduler.count("submit") == Job.objects.count() == 1


def test_a_key_used_for_something_else_is_refused(portal):
    assert portal.post("jobs", TRUE, **{"Idempotency-Key": "k"}).status_code == 202
    assert portal.post("jobs", {"command": "false"}, **{"Idempotency-Key": "k"}).status_code == 409


def test_a_submission_that_timed_out_is_found_by_its_tag_and_not_sent_again(portal, scheduler):
    scheduler.after["submit"] = TimedOut("no answer")
    command = portal.command("jobs", TRUE)
    assert command["counts"] == {"sent": 1}
    portal.sync()
    assert portal.get(f"commands/{command['id']}")["counts"] == {"done": 1}
    assert (scheduler.count("submit"), Job.objects.get().requested.command) == (1, "true")


@pytest.mark.parametrize(("moment", "outcome", "jobs"), [("before", "unknown", 0), ("after", "done", 1)])
def test_a_crash_around_the_call_never_submits_twice(portal, scheduler, later, moment, outcome, jobs):
    getattr(scheduler, moment)["submit"] = Killed()
    command = portal.post("jobs", TRUE).json()
    with pytest.raises(Killed):
        portal.work()
    recovery.after_restart()
    for _ in range(4):
        later(minutes=1)
        tasks.tick()
        portal.work()
        portal.sync()
    assert portal.get(f"commands/{command['id']}")["counts"] == {outcome: 1}
    assert (scheduler.count("submit"), len(scheduler.queue)) == (1, jobs)


@pytest.mark.parametrize(("minutes", "outcome"), [(1, "done"), (31, "expired")])
def test_a_command_that_the_broker_lost_is_picked_up_or_expires(portal, later, minutes, outcome):
    command = portal.post("jobs", TRUE).json()
    portal.pending.clear()
    later(minutes=minutes)
    tasks.tick()
    portal.work()
    assert portal.get(f"commands/{command['id']}")["counts"] == {outcome: 1}


@pytest.mark.parametrize(("error", "outcome"), [(Refused("no such account"), "refused"), (NotSent("down"), "failed")])
def test_a_submission_that_fails_leads_back_to_the_form_as_typed(portal, scheduler, error, outcome):
    scheduler.before["submit"] = error
    sent = portal.client.post("/jobs/new/", {"script": "echo <kept>", "walltime": "90m"})
    portal.work()
    page = portal.client.get(sent.url, follow=True).text
    assert all(text in page for text in (str(error), "echo &lt;kept&gt;", 'value="90m"'))
    assert Command.objects.get().tally() == {outcome: 1}


def test_the_fresh_read_decides_whatever_the_call_said(portal, scheduler, later, monkeypatch):
    worked, ignored = portal.synced(HELD), portal.synced(HELD)
    scheduler.after["act"] = TimedOut("no answer")
    assert portal.command(f"jobs/{worked.pk}/release")["counts"] == {"done": 1}

    monkeypatch.setattr(scheduler, "act", lambda *_, **__: {})
    command = portal.command(f"jobs/{ignored.pk}/release")
    assert command["counts"] == {"sent": 1}
    later(minutes=1)
    portal.sync()
    assert portal.get(f"commands/{command['id']}")["counts"] == {"no_effect": 1}


def test_a_bulk_action_is_one_call_and_spares_a_workflows_engine(portal, scheduler):
    for _ in range(200):
        scheduler.add(WAITING)
    portal.synced(WAITING, engine="DAGMan", progress=Progress(total=200))
    reply = portal.post("bulk/hold", {"jobs": list(Job.objects.values_list("pk", flat=True))})
    portal.work()
    assert portal.get(f"commands/{reply.json()['items'][0]['id']}")["counts"] == {"done": 200, "skipped": 1}
    assert scheduler.count("act") == 1


def test_all_that_match_are_confirmed_and_frozen_first(portal, scheduler):
    chosen, other = portal.synced(request={"name": "a"}), portal.synced(request={"name": "b"})
    asked = portal.client.post("/jobs/bulk/", {"action": "cancel", "all": "1", "filter": "name=a"})
    assert "Cancel 1 job?" in asked.text
    late = portal.synced(request={"name": "a"})
    portal.client.post("/jobs/bulk/", {"action": "cancel", "job": asked.context["selection"], "confirmed": "1"})
    portal.work()
    assert [portal.job(job.native_id).phase for job in (chosen, other, late)] == ["cancelled", "waiting", "waiting"]


def out_of_memory(scheduler, status, used, **fields):
    facts = Diagnosis(Cause.MEMORY_EXCEEDED, facts={"limit": GIB, "usage": used})
    request = {"memory_per_node": GIB, "walltime": 3600}
    return scheduler.add(status, request=request, diagnosis=facts, usage=Usage(peak_memory=used), **fields)


def test_one_click_fixes_many_jobs_each_by_its_own_numbers(portal, scheduler):
    used = {out_of_memory(scheduler, OWN_FAULT, (2 + n % 5) * GIB): (2 + n % 5) * GIB for n in range(MANY)}
    portal.sync()
    plan = portal.client.get("/attention/fix/", {"cause": "memory_exceeded"})
    assert f"Fix {MANY:,} jobs?" in plan.text
    portal.client.post("/attention/fix/", {"job": plan.context["selection"]})
    portal.work()
    assert Command.objects.get().tally() == {"done": MANY}
    sizes = {key: info.effective.memory_per_node for key, info in scheduler.queue.items() if info.status == WAITING}
    assert all(used[key] < sizes[key] <= 2 * used[key] for key in used)


def test_a_job_is_not_released_when_its_change_was_refused(portal, scheduler, monkeypatch):
    native_id = out_of_memory(scheduler, OWN_FAULT, 2 * GIB)
    portal.sync()
    monkeypatch.setattr(scheduler, "change", lambda *_: Reply(refused=True, words="Access denied"))
    [item] = portal.command(f"jobs/{portal.job(native_id).pk}/fix")["items"]
    assert (item["outcome"], portal.job(native_id).phase) == ("refused", "held")


def test_a_rerun_must_be_named_is_linked_and_keeps_the_earlier_output(portal, scheduler):
    job = portal.command("jobs", {**TRUE, "stdout": "/out/run.log", "memory_per_node": GIB})["job"]
    scheduler.end("1", FAILED, started_at=1, diagnosis=Diagnosis(Cause.MEMORY_EXCEEDED))
    portal.sync()
    assert portal.post(f"jobs/{job}/fix").status_code == 409
    copy = portal.get(f"jobs/{portal.command(f'jobs/{job}/fix', {'name': 'raise_memory'})['job']}")
    assert (copy["rerun_of"], copy["requested"]["stdout"]) == (job, f"/out/run.after-{job}.log")
    assert portal.post(f"jobs/{job}/fix", {"name": "raise_memory"}).status_code == 409


def test_a_fix_whose_values_have_changed_since_they_were_shown_is_refused(portal):
    job = portal.synced(request={"walltime": 3 * DAY}, diagnosis=Diagnosis(Cause.PRIORITY))
    assert portal.client.post(f"/jobs/{job.pk}/fix/", {"name": "move", "mark": "outdated"}).status_code == 409


def test_our_own_edit_is_not_called_a_rewrite(portal):
    portal.sync()
    job = portal.command("jobs", {**TRUE, "queue": "short"})["job"]
    assert portal.command(f"jobs/{job}/move", {"queue": "long"})["counts"] == {"done": 1}
    assert not Job.objects.get().rewritten


def test_the_same_rerun_asked_for_twice_makes_one_job(portal, scheduler):
    portal.sync()
    pk = portal.command("jobs", {"script": "#!/bin/sh\ntrue\n", "walltime": 600})["job"]
    scheduler.end("1", FAILED, diagnosis=Diagnosis(Cause.TIME_EXCEEDED))
    portal.sync()
    name = next(fix["name"] for fix in portal.get(f"jobs/{pk}")["explanation"]["fixes"] if fix["resubmits"])
    assert [portal.post(f"jobs/{pk}/fix", {"name": name}).status_code for _ in range(2)] == [202, 202]
    portal.work()
    assert list(scheduler.queue) == ["2"]


def test_a_rerun_keeps_output_that_a_pattern_with_no_id_named(portal, scheduler):
    portal.sync()
    pk = portal.command("jobs", {"name": "fit", "command": "true", "native": ["--output=%x.log"]})["job"]
    wrote = replace(scheduler.queue["1"].effective, stdout="/home/alice/fit.log")
    scheduler.end("1", FAILED, exit_code=1, started_at=10**9, effective=wrote)
    portal.sync()
    portal.command(f"jobs/{pk}/fix", {"name": "retry"})
    assert scheduler.queue["2"].effective.stdout == f"/home/alice/fit.after-{pk}.log"
