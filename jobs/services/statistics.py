"""Keeps the console's counts and charts. It is called after each good sync, perhaps by two workers at once."""

import time
from datetime import datetime, timedelta

from django.db.models import F
from django.utils import timezone

from jobs.domain.units import DAY
from jobs.models import Cluster
from jobs.models.statistics import DAYS_KEPT, SAMPLE_SECONDS, Census, Counts, LoadSample, Machines
from jobs.queries.clusters import view_of
from jobs.queries.console_counts import count_jobs, count_machines, median_wait
from jobs.queries.console_load import count_load
from jobs.queries.console_nodes import failing_nodes

# After that, a count is taken to have been killed.
_CLAIM = timedelta(minutes=2)
# Counting rests this many times as long as it took, so that it never burdens the database.
_REST = 20


def record(cluster: Cluster) -> None:
    now = timezone.now()
    census, _ = Census.objects.get_or_create(cluster=cluster, defaults={"due_at": now})
    new_period = census.counted_at is None or _period(census.counted_at) != _period(now)
    # One that is due far ahead dates from before the clock was set back.
    if now < census.due_at <= now + _CLAIM or (census.revision == cluster.revision and not new_period):
        return
    if not Census.objects.filter(pk=cluster.pk, due_at=census.due_at).update(due_at=now + _CLAIM):
        return
    began = time.monotonic()
    counts, machines = count_jobs(cluster, now), count_machines(view_of(cluster).inventory.nodes)
    found = {"counts": counts, "machines": machines, "load": count_load(cluster), "failing_nodes": census.failing_nodes}
    rest = min(timedelta(seconds=_REST * (time.monotonic() - began)), _CLAIM)
    if new_period:
        _sample(cluster, now, counts, machines)
        found["failing_nodes"] = failing_nodes(cluster, now)
    mine = Census.objects.filter(pk=cluster.pk, due_at=now + _CLAIM)
    mine.update(**found, due_at=now + rest, counted_at=now, revision=cluster.revision)
    if any(getattr(census, name) != value for name, value in found.items()):
        Cluster.objects.filter(pk=cluster.pk).update(revision=F("revision") + 1)


def _period(moment: datetime) -> int:
    return int(moment.timestamp()) // SAMPLE_SECONDS * SAMPLE_SECONDS


def _sample(cluster: Cluster, now: datetime, counts: Counts, machines: Machines) -> None:
    sample = LoadSample(
        cluster=cluster,
        at=_period(now),
        waiting=counts.waiting,
        median_wait=median_wait(cluster, now - timedelta(seconds=SAMPLE_SECONDS), now),
        **machines.percents,
    )
    LoadSample.objects.bulk_create([sample], ignore_conflicts=True)
    LoadSample.objects.filter(cluster=cluster, at__lt=sample.at - DAYS_KEPT * DAY).delete()
