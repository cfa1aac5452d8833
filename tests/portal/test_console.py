"""The overview, and what it is counted from."""

import re
import time
from dataclasses import replace
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from jobs.domain.causes import UNRECOGNISED, Cause, Diagnosis, NativeReason
from jobs.domain.inventory import Access, NodeState, QueueInfo
from jobs.domain.states import Phase
from jobs.domain.units import DAY, HOUR
from jobs.models import Cluster
from jobs.models.statistics import LoadSample, Use
from jobs.queries.console_charts import charts
from jobs.services import statistics
from jobs.views.filter_words import cause_words
from tests.portal.scheduler import ADMIN_HELD, FAILED, FINISHED, HELD, RUNNING, WAITING
from tests.portal.test_pages import MARKUP, fill


def listed(site, link):
    return sorted(re.findall(r'<td class="id" title="([^"]*)"', site.client.get(unescape(link)).text))


def link(page, pattern):
    return re.search(rf'href="([^"]*{pattern})"', page)[1]


def test_stuck_jobs_are_counted_by_cause_user_and_queue_and_each_count_leads_to_its_jobs(site, scheduler, count):
    held = [scheduler.add(ADMIN_HELD, owner=owner) for owner in ("bob", "bob", "alice")]
    too_long = scheduler.add(owner="bob", request={"queue": "long", "walltime": 30 * DAY})
    for status in (WAITING, HELD, RUNNING):
        scheduler.add(status)
    failed = scheduler.add(FAILED, exit_code=1)
    counts = count().counts
    assert (counts.stuck, counts.failed, counts.running, counts.waiting, counts.held) == (4, 1, 1, 2, 4)
    assert [(each.cause, each.phase, each.count) for each in counts.causes] == [
        (Cause.ADMIN_HOLD, Phase.HELD, 3),
        (Cause.IMPOSSIBLE_REQUEST, Phase.WAITING, 1),
        (Cause.EXIT_ERROR, Phase.FAILED, 1),
    ]
    assert [(each.name, each.live, each.ended) for each in counts.owners.largest] == [("bob", 3, 0), ("alice", 1, 1)]
    page = site.client.get("/console/").text
    assert "4 jobs stuck on lab; 1 failed in the last day" in page
    assert listed(site, link(page, "cause=admin_hold&amp;phase=held")) == held
    assert listed(site, link(page, "stuck=1&amp;owner=alice")) == [held[2], failed]
    assert listed(site, link(page, "queue=long")) == listed(site, link(page, "trouble=never")) == [too_long]


def test_a_stale_qos_is_told_from_other_faults_of_qos_and_account(site, scheduler, count):
    queues = (*scheduler.cluster.queues[:1], QueueInfo(name="long", qos=Access(allowed=("slow",))))
    scheduler.cluster = replace(scheduler.cluster, queues=queues)
    moved = scheduler.add(request={"queue": "long", "qos": "fast"})
    scheduler.add(diagnosis=Diagnosis(Cause.QOS_OR_ACCOUNT_INVALID, facts={"account": '"wording":"stale_qos"'}))
    counts = count().counts
    assert (counts.never, counts.stale_qos) == (2, 1)
    assert listed(site, link(site.client.get("/console/").text, "trouble=stale_qos")) == [moved]


def test_unrecognised_reasons_that_differ_only_in_numbers_are_one(site, scheduler, count):
    for text in ("Scratch quota 17 exceeded", "Scratch quota 4 exceeded", "Moon phase"):
        scheduler.add(reason=NativeReason(text), diagnosis=UNRECOGNISED)
    scheduler.add(reason=NativeReason("Known"), diagnosis=Diagnosis(Cause.UNKNOWN, "a_wording"))
    counts = count().counts
    assert counts.unrecognised == 3
    assert [(each.text[:7], each.count) for each in counts.strange_reasons] == [("Scratch", 2), ("Moon ph", 1)]
    assert "Moon phase" in site.client.get("/console/").text


@pytest.mark.parametrize(
    ("runs", "blamed"),
    [
        ([("alice", "n1", 9, 1), ("bob", "n1", 3, 0), ("alice", "n2", 1, 30), ("bob", "n3", 0, 9)], [("n1", 12, 2)]),
        ([("alice", "slot1@N1.lab", 9, 0), ("bob", "n[2-3]", 0, 20)], [("n1", 9, 1)]),
        # Her jobs fail wherever they run.
        ([("alice", "n1", 30, 0), ("alice", "n2", 4, 0), ("bob", "n2", 0, 40), ("bob", "n3", 0, 40)], []),
        ([("alice", "n1", 4, 0), ("alice", "n2", 0, 40)], []),
        ([("alice", "n1", 20, 0)], []),
    ],
)
def test_a_node_is_blamed_only_for_far_more_failures_than_its_users_have_elsewhere(
    site, scheduler, count, runs, blamed
):
    for owner, machines, failed, finished in runs:
        for status in [FAILED] * failed + [FINISHED] * finished:
            scheduler.add(status, owner=owner, machines=machines)
    assert [(node.name, node.failed, node.owners) for node in count().failing_nodes] == blamed
    assert ("far more than their share" in site.client.get("/console/").text) == bool(blamed)


def test_a_hold_lifted_outside_is_shown_and_an_advisory_hold_is_called_so(site, scheduler, count):
    job = site.synced()
    site.command(f"jobs/{job.pk}/hold", {"reason": "Too many"})
    assert "advisory" not in site.client.get("/console/").text
    scheduler.set(job.native_id, WAITING)
    assert [(each.text, each.count, each.example) for each in count().counts.lifted] == [("alice", 1, job.pk)]
    Cluster.objects.update(site_capabilities=replace(scheduler.capabilities, advisory_holds=True))
    page = site.client.get("/console/").text
    assert "holds lifted outside the portal" in page
    assert "only advisory" in page


def test_use_is_of_the_nodes_in_service_and_what_is_not_told_is_not_zero(scheduler, count):
    first, second = scheduler.cluster.nodes
    nodes = (replace(first, cores_used=6, memory_used=None), replace(second, state=NodeState.DOWN))
    scheduler.cluster = replace(scheduler.cluster, nodes=nodes)
    machines = count().machines
    assert (machines.cores, machines.memory, machines.gpus, machines.out_of_service) == (Use(6, 8), None, None, 1)


def test_one_sample_is_kept_for_each_period_of_a_week_and_a_silence_is_a_gap(site, scheduler, count):
    now = int(time.time())
    scheduler.add()
    for wait in (60, HOUR, DAY):
        scheduler.add(RUNNING, submitted_at=now - wait, started_at=now)
    count()
    statistics.record(Cluster.objects.get())
    assert list(LoadSample.objects.values_list("waiting", "median_wait")) == [(1, HOUR)]
    scheduler.add()
    count(10)
    waiting, wait, *_ = charts(count(120), timezone.now())
    assert (waiting.latest, re.sub("[^ML]", "", waiting.path), wait.peak, wait.latest) == ("2", "MLML", "1h", "")
    count(8 * 24 * 60)
    assert LoadSample.objects.count() == 1


def test_nothing_is_counted_while_nothing_changes_and_a_killed_count_is_taken_up(
    site, scheduler, count, later, monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr(statistics, "_period", lambda moment: 0)
    count()
    count()
    later(minutes=3)
    cluster = Cluster.objects.get()
    with django_assert_num_queries(1):
        statistics.record(cluster)
    scheduler.add(ADMIN_HELD)
    with monkeypatch.context() as patch:
        patch.setattr(statistics, "count_jobs", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            count()
    assert count(0).counts.stuck == 0
    assert count().counts.stuck == 1


@pytest.mark.parametrize("cause", Cause)
def test_every_cause_has_words_that_need_no_job(cause):
    assert cause_words(cause)


@pytest.mark.parametrize(
    ("role", "status"),
    [(None, 403), ({"role": "lead", "account": "a"}, 403), ({"role": "help_desk"}, 200), ({"role": "operator"}, 200)],
)
def test_the_console_is_for_operators_and_the_help_desk(site, role, status):
    job = site.synced()
    command = site.command(f"jobs/{job.pk}/hold")
    pages = ["", "jobs/", f"jobs/{job.pk}/as-owner/", "audit/", f"audit/{command['id']}/", "audit/export.csv"]
    site.log_in("carol", **role or {})
    assert {site.client.get(f"/console/{page}").status_code for page in pages} == {status}
    assert {site.log_in(None).get(f"/console/{page}").status_code for page in pages} == {302}


def test_a_role_on_one_cluster_shows_nothing_of_another(site):
    job = site.synced(owner="carol")
    site.log_in("carol")
    command = site.command(f"jobs/{job.pk}/hold", {"reason": "On the lab"})
    other = Cluster.objects.create(name="other", scheduler="slurm", username="portal")
    client = site.log_in("carol", "operator", cluster=other)
    for page in (f"?cluster={site.cluster.pk}", f"jobs/{job.pk}/as-owner/", f"audit/{command['id']}/"):
        assert client.get(f"/console/{page}").status_code == 404
    assert "On the lab" not in client.get("/console/audit/").text
    assert "Not counted yet" in client.get("/console/").text


def test_the_help_desk_is_offered_no_action(site, scheduler, count):
    scheduler.add(ADMIN_HELD)
    count()
    pages = ("/console/", "/console/jobs/")
    assert all("/jobs/bulk/" in site.client.get(page).text for page in pages)
    assert not any("/jobs/bulk/" in site.log_in("helen", "help_desk").get(page).text for page in pages)


def test_a_personal_console_shows_the_users_own_jobs_and_acts_as_them(portal, scheduler):
    job = portal.synced(ADMIN_HELD)
    portal.work()
    assert "1 job stuck on lab" in portal.client.get("/console/").text
    asked = {"action": "release", "all": 1, "console": 1, "filter": f"native_id={job.native_id}"}
    assert "only an admin can release it" in portal.client.post("/jobs/bulk/", asked).text


def test_a_page_keeps_text_as_text_and_makes_no_more_queries_for_more_jobs(site, scheduler, count):
    def queries(page):
        with CaptureQueriesContext(connection) as made:
            text = site.client.get(f"/console/{page}").text
        assert "&lt;script&gt;alert" in text, page
        assert "<script>alert" not in text, page
        return len(made)

    def counts(copies):
        fill(site, copies, MARKUP)
        for _ in range(copies):
            job = site.synced(owner=MARKUP, reason=NativeReason(MARKUP), diagnosis=UNRECOGNISED)
            site.command(f"jobs/{job.pk}/hold", {"reason": MARKUP})
        scheduler.add(reason=NativeReason(MARKUP), diagnosis=UNRECOGNISED)
        count()
        return {page: queries(page) for page in ("", "jobs/", "audit/")}

    few, many = counts(1), counts(6)
    assert {page: (few[page], made) for page, made in many.items() if made > min(few[page], 20)} == {}


@pytest.mark.parametrize("query", ["jobs/?trouble=x", "audit/?q=%00", "audit/?since=x", f"audit/?after={10**30}"])
def test_a_senseless_filter_is_named(site, query):
    assert site.log_in("olga", "operator").get(f"/console/{query}").status_code == 400
