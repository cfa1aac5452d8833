"""An operator's three troubles: a full queue, a dead node and a runaway user."""

import time
from dataclasses import replace

from django.utils import timezone

from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.info import Eviction, TaskGroup
from jobs.domain.inventory import NodeState
from jobs.domain.units import DAY
from jobs.queries.console_charts import charts
from jobs.queries.timeline import timeline
from tests.portal.scheduler import FAILED, HELD, RUNNING, WAITING
from tests.portal.test_console import link, listed

IN_LINE = Diagnosis(Cause.PRIORITY)


def kill(scheduler, name):
    dead = {"state": NodeState.DOWN, "reason": "Not responding"}
    nodes = tuple(replace(node, **dead) if node.name == name else node for node in scheduler.cluster.nodes)
    scheduler.cluster = replace(scheduler.cluster, nodes=nodes)


def test_users_and_queues_are_counted_in_tasks(scheduler, count):
    scheduler.add(RUNNING, cores=6, request={"queue": "long"})
    scheduler.add(diagnosis=IN_LINE)
    groups = (TaskGroup(tasks="2-30", status=WAITING), TaskGroup(tasks="31-35", status=HELD))
    array = scheduler.add(owner="bob", cores=2, groups=groups)
    scheduler.add(RUNNING, f"{array}_1", owner="bob", cores=2, array_id=array, task_id=1)
    scheduler.add(FAILED, owner="carol")
    load = count().load
    assert [(u.name, u.running, u.cores, u.waiting, u.held) for u in load.users] == [
        ("bob", 1, 2, 29, 5),
        ("alice", 1, 6, 1, 0),
    ]
    assert [(q.work.name, q.work.waiting, q.cores) for q in load.queues] == [("short", 30, 8), ("long", 0, 8)]
    assert load.flooder is None


def test_whoever_floods_the_queue_is_named_once_others_wait_behind(site, scheduler, count):
    flood = scheduler.add(owner="bob", groups=(TaskGroup(tasks="1-500", status=WAITING),))
    assert count().load.flooder is None
    scheduler.add(diagnosis=IN_LINE)
    count()
    page = site.client.get("/console/").text
    assert "<b>bob</b> has 500 of the 501 waiting jobs" in page
    assert listed(site, link(page, r"console/jobs/\?cluster=\d+&amp;owner=bob")) == [flood]


def test_who_fills_the_machines_is_listed_however_many_wait(scheduler, count):
    for number in range(12):
        scheduler.add(owner=f"user{number}")
    scheduler.add(RUNNING, owner="zed", cores=8)
    users = count().load.users
    assert (len(users), users[-1].name) == (10, "zed")


def test_a_dead_node_shows_with_its_queue_and_the_jobs_that_wait_for_it(site, scheduler, count):
    waiting = scheduler.add(diagnosis=IN_LINE, request={"queue": "long"})
    lost = scheduler.add(FAILED, machines="n2", request={"queue": "long"})
    scheduler.add(diagnosis=IN_LINE)
    scheduler.add(request={"walltime": 30 * DAY}, diagnosis=IN_LINE)
    kill(scheduler, "n2")
    assert {each.cause for each in count().load.causes} == {Cause.NODES_UNAVAILABLE, Cause.PRIORITY}
    page = site.client.get("/console/").text
    assert "Queue <b>long</b> has no node in service" in page
    assert "Not responding" in page
    assert listed(site, link(page, "cause=nodes_unavailable&amp;phase=waiting")) == [waiting]
    assert listed(site, link(page, "node=n2")) == [lost]


def test_a_chart_ends_with_the_latest_count(scheduler, count, monkeypatch):
    monkeypatch.setattr("jobs.services.statistics._period", lambda moment: 0)
    count()
    scheduler.add()
    assert charts(count(), timezone.now())[0].latest == "1"


def test_a_nodes_jobs_are_those_that_run_or_last_ran_on_it(site, scheduler):
    now = int(time.time())
    wide = scheduler.add(RUNNING, machines="n[1-3]")
    scheduler.add(RUNNING, machines="n10,gn1")
    evicted = scheduler.add(eviction=Eviction(machine="slot1@N1.lab"))
    old = scheduler.add(FAILED, machines="n1", submitted_at=now - 4 * DAY, ended_at=now - 3 * DAY)
    requeued = scheduler.add(RUNNING, machines="n1", started_at=now, restarts=0)
    array = scheduler.add(groups=(TaskGroup(tasks="2-3", status=WAITING),))
    task = scheduler.add(RUNNING, f"{array}_1", array_id=array, task_id=1, machines="n1")
    bobs = scheduler.add(RUNNING, machines="n1", owner="bob")
    site.sync()
    scheduler.set(requeued, WAITING, machines=None, started_at=None, restarts=1)
    site.sync()
    assert listed(site, "/jobs/?node=N1") == [wide, evicted, requeued, task]
    assert old in listed(site, "/jobs/?node=n1&older=1")
    assert [job["native_id"] for job in site.get("jobs", node="n[2-9]")["items"]] == [wide]
    assert [step.text for step in timeline(site.job(requeued))][1:] == ["Started on n1", "Went back to the queue"]
    assert listed(site, "/jobs/?node=n%25") == []
    assert all("at most 64 nodes" in site.client.get(f"/jobs/?node=n[1-{last}]").text for last in (65, 10**9))
    site.log_in("olga", "operator")
    assert bobs in listed(site, "/jobs/?node=n1")


def test_jobs_of_one_second_are_listed_newest_first_whatever_order_the_scheduler_gave(site, scheduler):
    for native_id in ("100", "98", "101", "99"):
        scheduler.add(native_id=native_id, submitted_at=1_800_000_000)
    site.sync()
    assert [job["native_id"] for job in site.get("jobs")["items"]] == ["101", "100", "99", "98"]
