"""An operator's actions, the owner's view of a job, and the audit log."""

import csv
import re
from dataclasses import replace
from html import unescape

import pytest

from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.inventory import Access, QueueInfo
from jobs.domain.units import DAY
from jobs.models import Command, CommandItem, Job
from jobs.queries import audit
from jobs.schedulers.errors import Refused, TimedOut
from tests.portal.scheduler import ADMIN_HELD, FAILED, RUNNING, WAITING

SECRET = "hunter2"


@pytest.fixture
def olga(site):
    return site.log_in("olga", "operator")


def confirm(site, page, **typed):
    """Sends the page's form, and lets the worker run."""
    hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text)
    reply = site.client.post(page.request["PATH_INFO"], {name: unescape(value) for name, value in hidden} | typed)
    site.work()
    return reply


def on_all(site, action, query="", **more):
    return site.client.post("/jobs/bulk/", {"action": action, "all": 1, "filter": query, **more})


def owner_reads(site, job):
    return site.log_in(job.owner).get(job.get_absolute_url()).text


def exported(client, **query):
    text = b"".join(client.get("/console/audit/export.csv", query).streaming_content).decode("utf-8-sig")
    return list(csv.DictReader(text.splitlines()))


@pytest.mark.parametrize(
    ("action", "before", "after"),
    [
        ("hold", WAITING, "held"),
        ("release", ADMIN_HELD, "waiting"),
        ("suspend", RUNNING, "suspended"),
        ("stop_and_hold", RUNNING, "held"),
        ("requeue", RUNNING, "waiting"),
        ("cancel", WAITING, "cancelled"),
    ],
)
@pytest.mark.parametrize("in_bulk", [False, True])
def test_an_operator_must_give_a_reason_which_the_owner_reads(site, scheduler, olga, action, before, after, in_bulk):
    job = site.synced(before)
    ticked = {"action": action, "job": f"{job.pk}:{job.seen}"}
    page = olga.post("/jobs/bulk/", ticked) if in_bulk else olga.post(f"/jobs/{job.pk}/{action}/")
    refused = confirm(site, page, reason=" \0")
    assert (page.status_code, refused.status_code, scheduler.sent) == (200, 400, [])
    assert "Give a reason" in refused.text
    assert confirm(site, refused, reason="The file server is failing").status_code == 302
    assert (site.job(job.native_id).phase, scheduler.sent) == (after, [("act", "portal")])
    assert "The file server is failing" in owner_reads(site, job)


def test_only_the_jobs_that_were_counted_are_acted_on(site, scheduler, olga):
    for status, owner in ((WAITING, "bob"), (WAITING, "bob"), (RUNNING, "bob"), (WAITING, "alice")):
        site.synced(status, owner=owner)
    page = on_all(site, "hold", "owner=bob", confirmed=1, reason="Too many")
    assert "Hold 2 jobs?" in page.text
    assert "1 job left alone" in page.text
    site.synced(owner="bob")
    confirm(site, page, reason="Too many")
    assert [job.native_id for job in Job.objects.filter(phase="held").order_by("pk")] == ["1", "2"]


@pytest.mark.parametrize(("where", "account"), [({}, "olga"), ({"console": 1}, "portal")])
def test_only_at_the_console_is_an_operator_one_on_their_own_jobs(site, scheduler, olga, where, account):
    site.synced(owner="olga")
    confirm(site, on_all(site, "hold", **where), reason="Mine too")
    assert scheduler.sent == [("act", account)]


@pytest.mark.parametrize("action", ["hold", "move", "set_qos"])
@pytest.mark.parametrize("role", ["help_desk", None])
def test_no_one_else_acts_on_anothers_job(site, scheduler, action, role):
    job = site.synced()
    asked = {"action": action, "job": job.pk, "value": "long", "counted": "long", "confirmed": 1, "reason": "Because"}
    site.log_in("helen", role).post("/jobs/bulk/", {**asked, "console": 1})
    site.work()
    assert scheduler.sent == []


@pytest.fixture
def slow_queue(scheduler):
    long = QueueInfo(name="long", qos=Access(allowed=("slow",)), default_qos="slow")
    scheduler.cluster = replace(scheduler.cluster, queues=(scheduler.cluster.queues[0], long))


def test_a_move_brings_a_qos_that_the_new_queue_allows(site, scheduler, olga, slow_queue):
    job = site.synced(request={"qos": "fast"})
    site.synced(request={"queue": "long", "qos": "slow"})
    mistyped = confirm(site, on_all(site, "move"), value="lnog", reason="Making room")
    assert "There is nothing to move" in mistyped.text
    recounted = confirm(site, mistyped, value="long", reason="Making room")
    assert "Move 1 job?" in recounted.text
    assert "already in queue long" in recounted.text
    assert scheduler.sent == []
    confirm(site, recounted, value="long", reason="Making room")
    job.refresh_from_db()
    assert (job.queue, job.qos, scheduler.sent) == ("long", "slow", [("change", "portal")])
    assert "Queue: long, QoS: slow). The reason given was “Making room”" in owner_reads(site, job)


def test_a_stale_qos_is_set_for_those_jobs_alone(site, olga, slow_queue):
    site.synced(request={"queue": "long", "qos": "fast"})
    site.synced(request={"qos": "fast"})
    page = confirm(site, on_all(site, "set_qos", "trouble=stale_qos", console=1), value="other", reason="Stale")
    assert "Queue long does not allow QoS other" in page.text
    assert confirm(site, page, value="slow", reason="Stale").url == "/console/jobs/?trouble=stale_qos"
    assert list(Job.objects.order_by("pk").values_list("qos", "stuck")) == [("slow", False), ("fast", False)]


def test_an_operators_change_and_fix_need_a_reason_too(site, scheduler, olga):
    job = site.synced(request={"walltime": 3 * DAY})
    asked = olga.post(f"/jobs/{job.pk}/fix/", {"name": "move"})
    form = olga.get(f"/jobs/{job.pk}/change/")
    assert (confirm(site, form).status_code, scheduler.sent) == (400, [])
    confirm(site, asked, reason="It needs the long queue")
    assert site.job(job.native_id).queue == "long"
    olga.post(f"/jobs/{job.pk}/change/", {"account": "physics", "reason": "Wrong account"})
    site.work()
    assert list(Command.objects.order_by("pk").values_list("reason", flat=True)) == [
        "It needs the long queue",
        "Wrong account",
    ]
    assert CommandItem.objects.last().changes == {"account": "physics"}


def test_the_owners_view_has_their_words_and_refusals(site, olga):
    job = site.synced(ADMIN_HELD)
    assert "only an admin can release it" not in olga.get(job.get_absolute_url()).text
    page = olga.get(f"/console/jobs/{job.pk}/as-owner/").text
    assert "only an admin can release it" in page
    assert "A help request to copy" in page
    assert olga.post(f"/console/jobs/{job.pk}/as-owner/").status_code == 405


@pytest.mark.parametrize("reads", [False, True])
def test_the_owners_view_shows_what_was_read_in_the_output_only_to_a_role_that_may_read_it(site, reads):
    job = site.synced(FAILED, exit_code=1, request={"command": SECRET, "environment": {"KEY": SECRET}})
    found = Diagnosis(Cause.INPUT_MISSING, facts={"path": f"/data/{SECRET}"})
    Job.objects.update(diagnosis=found, log_diagnosis=found)
    site.pending.clear()
    page = site.log_in("helen", "help_desk", reads_private=reads).get(f"/console/jobs/{job.pk}/as-owner/")
    assert (page.status_code, SECRET in page.text) == (200, reads)
    assert not [task for task, *_ in site.pending if task == "fetch_detail"]


@pytest.fixture
def history(site, scheduler):
    """Alice holds job 1; olga fails to cancel bob's job 2, and then holds all."""
    first, second = site.synced(), site.synced(owner="bob", request={"name": "=1+1"})
    site.command(f"jobs/{first.pk}/hold")
    site.log_in("olga", "operator")
    scheduler.before["act"] = Refused("Access denied")
    site.command(f"jobs/{second.pk}/cancel", {"reason": "Runaway"})
    confirm(site, on_all(site, "hold"), reason="Maintenance")
    return site.log_in("helen", "help_desk")


SEARCHES = [
    ({}, ["olga hold 2", "olga hold 1", "olga cancel 2", "alice hold 1"]),
    ({"q": "OLGA runaway"}, ["olga cancel 2"]),
    ({"q": "denied"}, ["olga cancel 2"]),
    ({"job": "1"}, ["olga hold 1", "alice hold 1"]),
    ({"owner": "bob", "action": "hold"}, ["olga hold 2"]),
    ({"outcome": "refused"}, ["olga cancel 2"]),
    ({"operators": 1, "job": "1"}, ["olga hold 1"]),
    ({"until": "2001-01-01"}, []),
]


def test_the_log_is_searched_and_exported(history, monkeypatch):
    monkeypatch.setattr(audit, "_EXPORT_BATCH", 2)
    for query, found in SEARCHES:
        rows = exported(history, **query)
        assert ["{who} {action} {job}".format(**row) for row in rows] == found, query
        shown = re.findall(r'href="/console/audit/(\d+)/', history.get("/console/audit/", query).text)
        assert shown == list(dict.fromkeys(row["command"] for row in rows)), query


def test_an_entry_tells_who_what_why_and_the_schedulers_answer(history):
    [row] = exported(history, action="cancel")
    wanted = {"acting_as": "operator", "reason": "Runaway", "owner": "bob", "answer": "Access denied", "name": "'=1+1"}
    assert wanted.items() <= row.items()
    page = history.get(f"/console/audit/{row['command']}/").text
    assert all(words in page for words in ("olga, as operator", "Runaway", "Refused", "Access denied"))


def test_the_log_and_an_entry_are_paged(history, monkeypatch):
    monkeypatch.setattr(audit, "PAGE_SIZE", 2)
    monkeypatch.setattr(audit, "ITEMS_SHOWN", 1)
    for path, rows in (("/console/audit/", [2, 1]), (f"/console/audit/{Command.objects.latest('pk').pk}/", [1, 1])):
        first = history.get(path).text
        second = history.get(path + re.search(r'href="(\?after=\d+)"', first)[1]).text
        assert [page.partition('class="audit"')[2].count("<tr>") - 1 for page in (first, second)] == rows
        assert "?after=" not in second


def test_the_log_never_shows_a_script_or_an_answer_that_may_quote_one(site, scheduler):
    site.command("jobs", {"script": f"echo {SECRET}", "environment": {"KEY": SECRET}})
    scheduler.before["submit"] = Refused(f"Cannot parse the line: echo {SECRET}")
    site.command("jobs", {"script": f"echo {SECRET}"})
    CommandItem.objects.update(changes={"args": [SECRET]})
    client = site.log_in("olga", "operator")
    assert len(exported(client)) == 2
    assert SECRET not in str(exported(client))
    for page in ("", *(f"{command.pk}/" for command in Command.objects.all())):
        assert SECRET not in client.get(f"/console/audit/{page}").text
    assert exported(client, q=SECRET) == []


def test_a_move_leaves_alone_the_jobs_that_could_never_start_there(site, scheduler, olga):
    fits, too_long = (site.synced(request={"queue": "long", "walltime": time}) for time in (60, 2 * DAY))
    warned = confirm(site, on_all(site, "move"), value="short", reason="Its node is dead")
    assert "It could never start in queue short. It asks for 2 days, and queue short allows 4 hours." in warned.text
    confirm(site, warned, value="short", reason="Its node is dead")
    assert [site.job(job.native_id).queue for job in (fits, too_long)] == ["short", "long"]


def test_a_large_action_shows_its_progress_and_stops_once_the_scheduler_fails(site, scheduler, olga, monkeypatch):
    def second_call():
        pages.append(olga.get("/console/jobs/").text)
        raise TimedOut("No answer.")

    monkeypatch.setattr("jobs.services.execution._LEAST_STEP", 2)
    pages, _ = [], [scheduler.add() for _ in range(5)]
    site.sync()
    scheduler.after["act"] = lambda: scheduler.before.update(act=second_call)
    confirm(site, on_all(site, "hold"), reason="Too many")
    assert "4 of 5 jobs" in pages[0]
    assert (Command.objects.get().tally(), scheduler.count("act")) == ({"done": 2, "sent": 2, "failed": 1}, 2)
