"""Ends a job at its ceiling of CPU time, where the scheduler has no such limit."""

from datetime import datetime, timedelta

from django.db.models import QuerySet

from jobs.domain.actions import Action
from jobs.domain.causes import Cause, Diagnosis
from jobs.domain.cpu_time import is_past, total_bounds
from jobs.domain.states import State
from jobs.domain.units import say_duration
from jobs.explain.hosts import expand
from jobs.models import Cluster, CommandItem, Drift, Job
from jobs.models.command import OPEN_OUTCOMES
from jobs.queries.standing import portals_standing
from jobs.services import commands

# Seconds between samples: short near a ceiling, and never longer than this.
SOONEST, LATEST = 3, 30


def guarded_jobs(cluster: Cluster) -> QuerySet[Job]:
    guarded = Job.objects.filter(cluster=cluster, guarded=True).values("pk")
    # A union, since for an OR of two subqueries PostgreSQL reads the whole table.
    with_tasks = guarded.union(Job.objects.filter(parent__in=guarded).values("pk"), all=True)
    return Job.objects.filter(pk__in=with_tasks, ended_at=None)


def enforce(cluster: Cluster, now: datetime) -> datetime | None:
    """Call it on fresh samples. Returns when to take the next."""
    if not (jobs := guarded_jobs(cluster)).exists():
        return None
    pause = float(LATEST)
    running = jobs.filter(state=State.RUNNING, array=None, awaited_since=None).select_related("parent")
    drifts = Drift.objects.filter(job__in=running).in_bulk()
    for job in running:
        job.cluster = cluster
        machines = expand(job.info.machines or "")
        request = (job.parent or job).requested
        assert request
        ceiling = total_bounds(request, len(machines) if machines else None).ceiling or 0
        series = drifts[job.pk].series if job.pk in drifts else None
        samples = series.samples if series and series.run == job.info.started_at else ()
        used = (samples[-1].cpu_time or 0) if samples else 0
        if ceiling and is_past(ceiling, samples, int(now.timestamp()), first_run=not job.info.restarts):
            _end(job, ceiling, used)
        pause = min(pause, (ceiling - used) / max(job.cores, 1))
    return now + timedelta(seconds=max(pause, SOONEST))


def _end(job: Job, ceiling: int, used: int) -> None:
    """As its owner, who asked for the ceiling."""
    job.cluster.standing = portals_standing(job.cluster, job.owner)
    if job.actor.barred or job.command_items.filter(action=Action.CANCEL, outcome__in=OPEN_OUTCOMES).exists():
        return
    verdict = Diagnosis(Cause.TIME_EXCEEDED, "cpu_ceiling", {"limit": ceiling, "usage": used})
    reason = f"It used {say_duration(used)} of CPU time, past its ceiling of {say_duration(ceiling)}."
    item = CommandItem(job=job, seen=job.seen, action=Action.CANCEL, verdict=verdict)
    commands.enqueue(job.cluster, Action.CANCEL, job.pk, lambda: [item], commands.PORTAL, reason, actor=job.actor)
