import time
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from jobs.domain.causes import Cause, Diagnosis, NativeReason
from jobs.domain.info import Eviction, TaskGroup
from jobs.domain.units import DAY, GIB
from jobs.models import Cluster, Job
from jobs.schedulers.errors import SchedulerError, TimedOut, UnreadableOutput
from jobs.services import schedule, sync
from tests.portal.scheduler import FAILED, FINISHED, HELD, RUNNING, WAITING, node


@pytest.mark.parametrize(
    "error", [TimedOut("no answer"), UnreadableOutput("squeue", "cut off", "7|PEN"), KeyError("x")]
)
def test_a_failed_query_changes_no_job_and_marks_the_data_stale(portal, scheduler, error):
    job = portal.synced(RUNNING)
    scheduler.queue.clear()
    scheduler.before["list_jobs"] = error
    portal.sync()
    assert (portal.job(job.native_id).phase, portal.job(job.native_id).leaving) == ("running", False)
    assert portal.cluster.stale
    assert "Stale data" in portal.client.get("/jobs/").text
    portal.sync()
    assert not portal.cluster.stale


def test_one_unreadable_record_hides_no_other_and_changes_its_own_job_not_at_all(portal, scheduler):
    odd = portal.synced(RUNNING)
    scheduler.queue[odd.native_id] = b'{"broken'
    assert portal.synced().phase == "waiting"
    assert portal.job(odd.native_id).phase == "running"
    assert "squeue" in portal.cluster.warning
    assert "broken" in portal.cluster.warning


def test_a_value_too_large_to_store_costs_only_its_own_job(portal, scheduler):
    scheduler.add(submitted_at=10**15)
    assert portal.synced().phase == "waiting"
    assert "Could not store job 1" in portal.cluster.warning


def test_no_job_is_taken_to_have_left_while_part_of_the_reply_is_in_doubt(portal, scheduler):
    job = portal.synced(RUNNING)
    scheduler.queue.clear()
    scheduler.problems = ["a row with no id"]
    portal.sync()
    assert not portal.job(job.native_id).leaving


def test_only_changed_jobs_are_written(portal, scheduler):
    ids = [scheduler.add() for _ in range(30)]
    portal.sync()
    scheduler.set(ids[3], RUNNING)
    before = dict(Job.objects.values_list("native_id", "observed"))
    portal.sync()
    assert [key for key, seen in Job.objects.values_list("native_id", "observed") if seen != before[key]] == [ids[3]]
    revision = portal.cluster.revision
    portal.sync()
    assert portal.cluster.revision == revision


def test_the_calls_and_queries_of_a_sync_do_not_grow_with_the_queue(portal, scheduler):
    def cost(jobs):
        for _ in range(jobs):
            scheduler.add()
        scheduler.calls.clear()
        with CaptureQueriesContext(connection) as queries:
            portal.sync()
        return len(scheduler.calls), len(queries)

    cost(1)
    assert cost(2) == cost(200)


def test_a_job_that_leaves_without_a_record_is_unknown_but_only_after_several_good_lookups(portal, scheduler, later):
    job = portal.synced(RUNNING)
    scheduler.queue.clear()
    portal.sync()
    later(minutes=2)
    for _ in range(5):
        scheduler.before["history"] = SchedulerError("accounting is down")
        portal.sync()
    assert portal.job(job.native_id).leaving
    assert "accounting is down" in portal.cluster.warning
    for _ in range(3):
        portal.sync()
    assert portal.job(job.native_id).state == "Unknown"


def test_a_record_that_comes_late_still_gives_the_true_end(portal, scheduler, later):
    job = portal.synced(RUNNING)
    scheduler.end(job.native_id, FAILED, exit_code=3)
    record = scheduler.records.pop(job.native_id)
    for _ in range(5):
        portal.sync()
        later(minutes=1)
    scheduler.records[job.native_id] = record
    portal.sync()
    assert (Job.objects.get().state, Job.objects.get().info.exit_code) == ("Failed", 3)


def test_a_job_that_began_and_ended_between_polls_is_found(portal, scheduler):
    scheduler.end(scheduler.add())
    portal.sync()
    assert Job.objects.get().state == "Finished"


def test_a_reused_id_is_a_new_job_and_a_requeue_is_not(portal, scheduler):
    now = int(time.time())
    first = portal.synced(RUNNING, "7", submitted_at=now - 500)
    scheduler.set("7", WAITING, submitted_at=now - 100, restarts=1)
    portal.sync()
    assert portal.job("7").pk == first.pk
    second = portal.synced(WAITING, "7", submitted_at=now)
    assert second.pk != first.pk
    assert Job.objects.get(pk=first.pk).state == "Unknown"


def test_an_older_observation_never_overwrites_a_newer_one(portal, scheduler):
    job = portal.synced(HELD)

    def a_click_overtakes():
        scheduler.set(job.native_id, HELD)
        sync.refresh(portal.cluster, [job.pk])

    scheduler.set(job.native_id, WAITING)
    scheduler.after["list_jobs"] = a_click_overtakes
    portal.sync()
    assert portal.job(job.native_id).phase == "held"


def test_a_second_poller_does_nothing_while_the_first_works(portal, scheduler):
    scheduler.before["list_jobs"] = lambda: sync.sync(Cluster.objects.get())
    portal.sync()
    assert scheduler.count("list_jobs") == 1


def test_an_array_stays_one_line_as_its_tasks_start_and_end(portal, scheduler):
    array = portal.synced(WAITING, "9", groups=(TaskGroup(tasks="1-1000000", status=WAITING),))
    scheduler.set("9", WAITING, groups=(TaskGroup(tasks="3-1000000", status=WAITING),))
    for task in (1, 2):
        scheduler.add(RUNNING, f"9_{task}", array_id="9", task_id=task)
    portal.sync()
    scheduler.end("9_1", FAILED, exit_code=1)
    portal.sync()
    [listed] = portal.get("jobs")["items"]
    assert (listed["id"], listed["needs_attention"]) == (array.pk, True)
    assert listed["tasks"] == {"running": 1, "waiting": 999_998, "failed": 1}


def test_a_run_between_two_polls_gets_its_files_and_one_that_was_seen_keeps_them(portal, scheduler):
    patterns = {"working_directory": "/work", "stdout": "%x-%a.out"}
    scheduler.add(WAITING, "9", groups=(TaskGroup(tasks="2", status=WAITING),), file_patterns=patterns)
    ran = {"array_id": "9", "started_at": int(time.time())}
    portal.synced(RUNNING, "9_1", task_id=1, request={"stdout": "/work/old-1.out"}, file_patterns=patterns, **ran)
    del scheduler.queue["9"]
    for task in (1, 2):
        scheduler.end(
            scheduler.add(RUNNING, f"9_{task}", task_id=task, **ran), file_symbols={"x": "new", "a": f"{task}"}
        )
    portal.sync()
    assert [portal.job(f"9_{task}").info.effective.stdout for task in (1, 2)] == ["/work/old-1.out", "/work/new-2.out"]


def test_evictions_between_two_polls_are_counted_and_keep_their_reason(portal, scheduler):
    job = portal.synced(RUNNING, restarts=0)
    eviction = Eviction(machine="n1", at=int(time.time()), reason=NativeReason("Virtual memory exhausted.", subcode=1))
    scheduler.set(job.native_id, WAITING, restarts=3, eviction=eviction)
    portal.sync()
    scheduler.set(job.native_id, WAITING, eviction=replace(eviction, reason=NativeReason()))
    portal.sync()
    assert list(job.events.values_list("kind", flat=True)) == ["requeued", "requeued", "evicted"]
    assert portal.job(job.native_id).info.eviction == eviction


def test_a_count_of_restarts_that_dips_as_a_run_begins_adds_no_requeue(portal, scheduler):
    job = portal.synced(RUNNING, restarts=0)
    for status, restarts in ((WAITING, 1), (RUNNING, 0), (RUNNING, 1)):
        scheduler.set(job.native_id, status, restarts=restarts)
        portal.sync()
        assert portal.job(job.native_id).info.restarts == 1
    assert job.events.filter(kind="requeued").count() == 1


def test_the_cause_is_worked_out_again_when_the_nodes_change(portal, scheduler):
    job = portal.synced(request={"memory_per_node": 100 * GIB}, diagnosis=Diagnosis(Cause.PRIORITY))
    assert (job.cause, job.attention) == ("impossible_request", True)
    scheduler.cluster = replace(scheduler.cluster, nodes=(node("new", "short", 200 * GIB),))
    portal.sync()
    assert (portal.job(job.native_id).cause, portal.job(job.native_id).attention) == ("priority", False)


def test_another_cluster_at_the_same_address_is_not_mistaken_for_this_one(portal, scheduler):
    job = portal.synced(RUNNING)
    scheduler.site_name = "other"
    scheduler.set(job.native_id, FINISHED)
    portal.sync()
    assert portal.job(job.native_id).phase == "running"
    assert "other" in portal.cluster.problem


def test_ended_jobs_leave_the_list_after_a_day_and_stay_in_the_history(portal, scheduler, later):
    portal.synced(FAILED, ended_at=int(time.time()), exit_code=1)
    later(seconds=DAY + 60)
    portal.sync()
    assert portal.get("jobs")["items"] == []
    assert [job["needs_attention"] for job in portal.get("jobs", older=True)["items"]] == [False]


@pytest.mark.parametrize(
    ("ago", "fields", "due"),
    [
        (20, {"viewed_at": 5}, False),
        (40, {"viewed_at": 5}, True),
        (100, {}, False),
        (240, {}, True),
        (3, {"acted_at": 4.5}, True),
        (0.3, {"acted_at": 4.5}, False),
        (40, {"viewed_at": 5, "query_seconds": 10}, False),
        (999, {"disconnected": True}, False),
        (-999, {}, True),
    ],
)
def test_when_a_poll_is_due(ago, fields, due):
    now = timezone.now()
    values = {k: now - timedelta(seconds=v) if k.endswith("_at") else v for k, v in fields.items()}
    cluster = Cluster(scheduler="slurm", attempted_at=now - timedelta(seconds=ago), **values)
    assert schedule.sync_due(cluster, now) is due


def test_a_job_that_is_edited_and_ends_between_two_polls_has_its_last_request(portal, scheduler):
    job = portal.synced(request={"memory_per_node": 900 * GIB})
    scheduler.end(job.native_id, effective=replace(job.info.effective, memory_per_node=None, memory_per_cpu=GIB))
    portal.sync()
    effective = portal.job(job.native_id).info.effective
    assert (effective.memory_per_node, effective.memory_per_cpu) == (None, GIB)


def test_a_job_that_failed_while_the_portal_was_off_needs_attention_for_a_day_after(portal, scheduler, later):
    scheduler.end(portal.synced(RUNNING).native_id, FAILED, exit_code=1)
    for hours, listed in ((60, [True]), (23, [True]), (2, [])):
        later(hours=hours)
        portal.sync()
        assert [job["needs_attention"] for job in portal.get("jobs")["items"]] == listed


@pytest.mark.parametrize("still_listed", [True, False])
def test_a_failed_job_that_fails_again_unseen_has_its_last_end(portal, scheduler, still_listed):
    now = int(time.time())
    job = portal.synced(FAILED, started_at=now, ended_at=now, exit_code=1, restarts=0)
    scheduler.records["1"] = scheduler.queue["1"]
    portal.sync()
    Job.objects.update(log_diagnosis=Diagnosis(Cause.MEMORY_EXCEEDED))
    scheduler.set("1", FAILED, started_at=now + 9, ended_at=now + 10, exit_code=5, restarts=1)
    scheduler.records["1"] = scheduler.queue["1"] if still_listed else scheduler.queue.pop("1")
    portal.sync()
    job.refresh_from_db()
    assert (job.info.exit_code, job.cause, job.ended_at.timestamp()) == (5, "exit_error", now + 10)
    assert [event.kind for event in job.events.order_by("pk")] == ["requeued", "started", "ended"]


def test_a_job_that_has_not_run_shows_no_older_file_of_its_outputs_name(portal, scheduler):
    job = portal.synced(HELD, request={"stdout": "/work/log"})
    scheduler.transport.answer("read", stdout="3\nold")
    assert "It has not run" in portal.get(f"jobs/{job.pk}/output")["detail"]
