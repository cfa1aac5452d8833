from threading import BoundedSemaphore

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from jobs.domain.causes import Cause, Diagnosis, NativeReason
from jobs.domain.info import Progress, TaskGroup
from jobs.domain.request import Dependency
from jobs.models import Cluster, Command, CommandItem, Job, JobEvent, JobTemplate, Node, Queue, Reservation
from jobs.models.job import SORT_COLUMNS
from jobsite import gate
from tests.portal.scheduler import ADMIN_HELD, FAILED, FINISHED, HELD, PREEMPTED, RUNNING, WAITING

MARKUP = '"><script>alert(1)</script>'
LISTS = ["/jobs/", "/jobs/?group=name", "/jobs/?q=job&sort=name", "/attention/", "/commands/", "/api/v1/jobs"]


def fill(portal, copies=1, text="plain"):
    texts = {"request": {"name": text, "working_directory": text}, "comment": text, "reason": NativeReason(text)}
    for _ in range(copies):
        for status in (WAITING, HELD, ADMIN_HELD, RUNNING, PREEMPTED, FAILED, FINISHED):
            portal.scheduler.add(status, **texts)
        portal.scheduler.add(groups=(TaskGroup(tasks="1-9", status=WAITING),), **texts)
        portal.scheduler.add(RUNNING, engine="DAGMan", progress=Progress(total=5, done=2, unsubmitted=3), **texts)
    portal.sync()


def test_users_text_stays_text_on_every_page(portal):
    fill(portal, text=MARKUP)
    command = portal.command("jobs", {"name": MARKUP, "script": MARKUP})
    others = ["/jobs/?group=comment", f"/jobs/?name={MARKUP}&q={MARKUP}", f"/commands/{command['id']}/?record"]
    for path in [*LISTS[:-1], *others, *(job.get_absolute_url() for job in Job.objects.all())]:
        reply = portal.client.get(path)
        assert reply.status_code == 200
        assert "<script>alert" not in reply.text, path
        assert "script-src" not in reply["Content-Security-Policy"]


def test_a_page_makes_no_more_queries_for_a_longer_queue_and_calls_no_scheduler(portal, scheduler):
    def queries(path):
        with CaptureQueriesContext(connection) as made:
            assert portal.client.get(path).status_code == 200
        return len(made)

    def counts(copies):
        fill(portal, copies)
        scheduler.calls.clear()
        paths = [*LISTS, portal.job("1").get_absolute_url(), "/jobs/new/", f"/clusters/{portal.cluster.pk}/"]
        found = {path: queries(path) for path in paths}
        assert scheduler.calls == []
        return found

    counts(1)
    few, many = counts(1), counts(20)
    assert {path: (few[path], count) for path, count in many.items() if count > min(few[path], 16)} == {}


def test_a_poll_that_finds_nothing_new_is_one_query_and_no_body(portal, django_assert_num_queries, monkeypatch):
    monkeypatch.setattr("jobs.views.live._minute", lambda offset: 0)
    job = portal.synced(HELD)
    poll = {"HX-Request": "true", "X-Version": portal.client.get("/jobs/")["X-Version"]}
    with django_assert_num_queries(1):
        assert portal.client.get("/jobs/", headers=poll).status_code == 204
    portal.command(f"jobs/{job.pk}/release")
    fragment = portal.client.get("/jobs/", headers=poll).text
    assert "Waiting" in fragment
    assert "<html" not in fragment


@pytest.mark.parametrize("sort", [sign + column for column in SORT_COLUMNS for sign in ("", "-")])
def test_paging_gives_each_job_once_in_order(portal, scheduler, sort):
    for n in range(23):
        scheduler.add((WAITING, RUNNING)[n % 2], cores=n % 3, request={"name": f"é{n % 4}"}, submitted_at=10**9 + n % 5)
    portal.sync()
    seen, page = [], {"next": ""}
    while page["next"] is not None:
        page = portal.get("jobs", sort=sort, limit=5, after=page["next"])
        seen += [job["id"] for job in page["items"]]
    assert seen == list(Job.objects.order_by(sort, "-pk" if sort[0] == "-" else "pk").values_list("pk", flat=True))


@pytest.mark.parametrize("query", ["phase=asleep", "sort=owner", "after=x", "cluster=1e99", "q=%00", "array=-1"])
def test_a_filter_that_makes_no_sense_is_named(portal, query):
    assert query.partition("=")[0] in portal.client.get(f"/jobs/?{query}").text
    assert portal.client.get(f"/api/v1/jobs?{query}").status_code == 422


def test_a_long_chain_of_dependencies_is_drawn_from_its_root(portal, scheduler):
    before = scheduler.add(ADMIN_HELD, request={"name": "the-root"})
    for _ in range(30):
        before = scheduler.add(
            request={"depends_on": (Dependency(before),)}, diagnosis=Diagnosis(Cause.DEPENDENCY_WAITING)
        )
    portal.sync()
    page = portal.client.get(portal.job(before).get_absolute_url()).text
    assert all(words in page for words in ("the-root", "22 more jobs", "Waiting will not help"))


def test_an_admins_hold_offers_a_help_request_with_the_facts(portal):
    page = portal.client.get(portal.synced(ADMIN_HELD, "4711").get_absolute_url())
    assert "4711" in page.context["help_request"]


@pytest.mark.parametrize(
    ("field", "typed", "words"),
    [
        ("walltime", "10", "Give units"),
        ("memory_per_node", "lots", "is not a size"),
        ("nodes", "0", "between 1 and"),
        ("array", "9-1", "9-1"),
        ("environment", "A B", "has no ="),
    ],
)
def test_an_impossible_value_is_named_and_the_form_keeps_what_was_typed(portal, field, typed, words):
    reply = portal.client.post("/jobs/new/", {"script": "echo kept", field: typed})
    assert reply.status_code == 400
    assert words in reply.context["form"].errors[field][0]
    assert "echo kept" in reply.text
    assert reply.context["form"][field].value() == typed


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "script"),
        ({"command": "x", "memroy": 1}, "memroy"),
        ({"command": "x", "walltime": -1}, "walltime"),
        ({"command": "x", "name": "a\0"}, "name"),
        ({"command": "x", "cluster": "nowhere"}, "cluster"),
        ({"script": "#" * (4 * 2**20 + 1)}, "script"),
        ({"command": "x", "transfer_input": ["a"]}, "transfer_input"),
    ],
)
def test_the_api_names_the_field_of_a_bad_request(portal, body, field):
    reply = portal.post("jobs", body)
    assert (reply.status_code, reply.json()["field"]) == (422, field)


def test_a_pasted_reason_is_explained(portal):
    assert (
        "impossible_request"
        in portal.client.post("/explain/", {"scheduler": "slurm", "text": "PartitionTimeLimit"}).text
    )
    assert not portal.post("explain", {"scheduler": "lsf", "text": "gibberish"}).json()["recognised"]


def test_every_model_opens_in_django_admin(portal):
    JobTemplate.objects.create(owner=gate.owner(), name="t", request='{"command": "true"}')
    fill(portal)
    portal.command(f"jobs/{portal.job('2').pk}/release")
    for model in (Cluster, Queue, Node, Reservation, Job, JobEvent, Command, CommandItem, JobTemplate):
        base = f"/admin/jobs/{model._meta.model_name}/"
        assert portal.client.get(base, {"q": "1"}).status_code == 200
        for row in model.objects.all()[:1]:
            assert portal.client.get(f"{base}{row.pk}/change/").status_code == 200


def test_django_admins_job_actions_obey_the_same_rules(portal):
    mine, admins = portal.synced(HELD), portal.synced(ADMIN_HELD)
    portal.client.post("/admin/jobs/job/", {"action": "release", "_selected_action": [mine.pk, admins.pk]})
    portal.work()
    assert [portal.job(job.native_id).phase for job in (mine, admins)] == ["waiting", "held"]


def test_everyones_counts_follow_the_rows_only_where_a_script_will_ask_for_them(site):
    site.synced()
    client = site.log_in("olga", "operator")
    client.cookies["zone"] = "Europe/Paris"
    page = client.get("/jobs/")
    assert (page["X-Version"], "job-1" in page.text, "All <b>…</b>" in page.text) == ("provisional", True, True)
    assert "All <b>1</b>" in client.get("/jobs/", headers={"HX-Request": "true", "X-Version": ""}).text
    del client.cookies["zone"]
    assert "All <b>1</b>" in client.get("/jobs/").text


def test_a_poll_tells_nothing_to_one_who_has_logged_out(site):
    poll = {"HX-Request": "true", "X-Version": site.client.get("/jobs/")["X-Version"]}
    assert [site.log_in(None).get(path, headers=poll).get("X-Synced") for path in ("/jobs/", "/login/")] == [None, None]


def test_a_users_list_at_a_site_is_drawn_again_only_for_what_it_shows(site, scheduler, later, monkeypatch):
    def redrawn():
        reply = site.client.get("/jobs/", headers={"HX-Request": "true", "X-Version": versions[-1]})
        versions.append(reply["X-Version"])
        return reply.status_code == 200

    monkeypatch.setattr("jobs.views.live._STAMP_MINUTES", 10**12)
    versions = [site.client.get("/jobs/")["X-Version"]]
    site.sync()
    assert redrawn()  # it no longer says that the queue has not been read
    job = site.synced()
    assert redrawn()
    later(minutes=2)
    site.synced(owner="bob")
    assert not redrawn()
    site.command(f"jobs/{job.pk}/hold")
    assert redrawn()
    later(minutes=1)
    site.sync()
    assert redrawn()  # without the news of that command
    later(minutes=5)
    assert redrawn()  # with a warning that its data is stale


def test_a_version_spares_the_login_only_for_its_own_session_and_minute(site, later, monkeypatch):
    def status(client, version):
        return client.get("/jobs/", headers={"HX-Request": "true", "X-Version": version}).status_code

    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)
    alice = site.client
    version = alice.get("/jobs/")["X-Version"]
    User.objects.update(is_active=False)
    assert [status(alice, given) for given in (version, f"1{version}", "0.0.0~", "0.é.é~")] == [204, 401, 401, 401]
    assert status(site.log_in(None), version) == 401
    later(seconds=60)
    assert status(alice, version) == 401


def test_a_routine_poll_waits_for_its_turn_and_one_that_a_user_caused_does_not(site, monkeypatch):
    def poll(version):
        return site.client.get("/jobs/", headers={"HX-Request": "true", "X-Version": version})

    monkeypatch.setattr("jobs.views.middleware._REDRAWS", turns := BoundedSemaphore(1))
    version = poll("")["X-Version"]
    site.synced()
    with turns:
        put_off = poll(version)
        assert (put_off.status_code, put_off.get("X-Version"), put_off.get("X-Synced")) == (204, None, None)
        assert "job-1" in poll("").text
        assert site.client.get("/api/v1/jobs", headers={"X-Version": version}).status_code == 200
    assert ["job-1" in poll(version).text for _ in range(2)] == [True, True]
